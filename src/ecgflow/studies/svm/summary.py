"""From the study's runs to its scores and figures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ecgflow.evaluation.predictions import group_runs, read_predictions
from ecgflow.evaluation.scores import ALL, MAIN, select
from ecgflow.learning.runs import RESULT, Run
from ecgflow.models.confidence import LEAST_ASSURANCE
from ecgflow.report.published import Paper, load_paper
from ecgflow.report.summary import Summary
from ecgflow.storage import read_json
from ecgflow.studies.svm import figures
from ecgflow.studies.svm.metrics import HEADLINE, Outcome, score
from ecgflow.studies.svm.train import load_waves


def summarise(runs: list[Run], settings: Mapping[str, Any], summary: Summary) -> None:
    experiments = group_runs(runs, "experiment")
    used = {name: group[0].entries for name, group in experiments.items()}
    outcomes = [_outcome(group) for group in experiments.values()]
    scores = pd.concat(score(outcome, settings["resamples"]) for outcome in outcomes)
    headline = select(scores, seed=ALL, variant=MAIN, metric=HEADLINE)
    summary.add_scores(scores, headline, used)
    summary.notes.append(
        "accuracy_unnested is Boardman's protocol: the validation that chose the setting also "
        "scores it, and one person's waves may lie on both sides. accuracy and auc are nested, "
        "and grouped by person."
    )
    if any(entry.source == "perg-ioba" for entries in used.values() for entry in entries):
        summary.notes.append(
            "Boardman's retinal recordings are private. PERG-IOBA stands in for them, so his "
            "retinal accuracies are not comparable with ours."
        )
    paper = load_paper("svm")
    published = {name: _published(paper, group[0]) for name, group in experiments.items()}
    summary.add_figure(
        "svm-table",
        figures.table_figure(headline, published),
        "Boardman's accuracies beside ours: by his protocol, then nested and grouped by person.",
    )
    shown = [one for one in outcomes if all(map(summary.may_show, used[one.name]))]
    waves = [one for one in shown if one.dataset.positions is not None]
    for name, figure, caption in illustrations(outcomes, waves, scores):
        summary.add_figure(f"svm-{name}", figure, caption)


def illustrations(
    outcomes: Sequence[Outcome], with_waves: Sequence[Outcome], scores: pd.DataFrame
) -> Iterator[tuple[str, Figure, str]]:
    """Each figure's name and caption. Only `with_waves` have their mean waves drawn."""
    for outcome in with_waves:
        yield (
            f"significance-{outcome.name}",
            figures.significance_figure(outcome),
            "Where the two classes differ. Dashes are permutation thresholds at 5%, "
            "corrected for the number of points, and squares mark the points above them.",
        )
    yield (
        "search",
        figures.search_figure(outcomes),
        "Validation accuracy (%) of the Gaussian SVM over the grid, and each search's choice. "
        "Annealing also rewards having few support vectors.",
    )
    yield (
        "comparisons",
        figures.comparison_figure(outcomes, select(scores, seed=ALL)),
        "Other kernels, balancing and other representations, against a Gaussian kernel on the raw "
        "values: nested, on the same folds, with paired 95% intervals. Each p is from a paired "
        "permutation test of whether any kernel, or any view, differs in accuracy.",
    )
    densities, confidence = figures.density_figures(outcomes)
    yield (
        "densities",
        densities,
        "Three estimates of each class's held-out decisions, folds pooled.",
    )
    yield (
        "confidence",
        confidence,
        "On unseen people: each wave's support and confidence, from densities fitted without its "
        "fold; accuracy as fewer calls are answered (a dot marks abstaining below an assurance of "
        f"{LEAST_ASSURANCE}); and calibration in fifths of the calls.",
    )


def _published(paper: Paper, run: Run) -> str:
    """Boardman's accuracies in percent on this run's data, whatever its experiment is called."""
    texts = []
    for row in (row for row in paper.tables[0].rows if row.where):
        experiments = {row.where["experiment"]: run.settings["experiment"].model_dump()}
        if not paper.differences(row.needs, {"svm": {"experiments": experiments}}):
            spread = f" ± {100 * row.spread:g}" if row.spread else ""
            texts += [f"{100 * value:g}{spread}" for value in row.published]
    return ", ".join(texts) or "none on these data"


def _outcome(runs: list[Run]) -> Outcome:
    parts = group_runs(runs, "method")
    tables = {
        part: {run.seed: read_predictions(run.folder) for run in group}
        for part, group in parts.items()
    }
    searches = {part: read_json(group[0].folder / RESULT) for part, group in parts.items()}
    return Outcome(runs[0].experiment, load_waves(runs[0]), tables, searches)
