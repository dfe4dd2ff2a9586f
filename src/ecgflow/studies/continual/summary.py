"""From the study's runs to its scores and figures."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ecgflow.config.continual import Ablations
from ecgflow.evaluation.predictions import group_runs
from ecgflow.evaluation.scores import ALL, MAIN, select
from ecgflow.learning.runs import Run
from ecgflow.report.summary import Summary
from ecgflow.studies.continual import figures
from ecgflow.studies.continual.metrics import PAIR_SCORED, lacking_classes, score
from ecgflow.studies.continual.plan import CLOPS, ORDERS, RULES
from ecgflow.studies.continual.similarity import STORAGE, curriculum


def summarise(runs: list[Run], settings: Mapping[str, Any], summary: Summary) -> None:
    scenarios = group_runs(runs, "experiment")
    scores = pd.concat(score(own, settings["resamples"]) for own in scenarios.values())
    means = select(scores, seed=ALL)
    main = select(means[~means["method"].str.contains(" minus ")], variant=MAIN)
    headline = select(main, partition="test", metric=["average_auc", "bwt"])
    summary.add_scores(scores, headline, {name: own[0].entries for name, own in scenarios.items()})

    for name, own in scenarios.items():
        _add_notes(summary, own, select(means, experiment=name))
        _add_table(summary, own[0], select(main, experiment=name))
        if traced := group_runs((run for run in own if run.settings["traced"]), "method"):
            summary.add_figure(
                f"continual-curves-{name}",
                figures.curves_figure(traced),
                f"{name}: each task's AUC while the tasks are learned in turn, for the first seed "
                "and averaged over splits. A line is dotted before its own shaded block.",
            )
        clops = next((run for run in own if run.method == CLOPS), None)
        if clops and (clops.folder / STORAGE).exists():
            storage = pd.read_parquet(clops.folder / STORAGE)
            _add_storage(summary, clops, storage)
            if (ablations := settings["ablations"]) and ablations.scenario == name:
                tested = select(means, experiment=name, partition="test")
                _add_ablations(summary, ablations, tested, storage)


def _add_notes(summary: Summary, runs: list[Run], means: pd.DataFrame) -> None:
    name, tasks = runs[0].experiment, runs[0].settings["scenario"].tasks
    for run in {run.split: run for run in runs if run.settings["variant"] == MAIN}.values():
        summary.notes += [
            f"{name}, split {run.split}: the {partition} patients of task {tasks[number].name} "
            f"cannot score {', '.join(classes)}, which the averages leave out."
            for partition, number, classes in lacking_classes(run)
        ]
    paired = select(means, variant=PAIR_SCORED, partition="test", metric="average_auc")
    if values := [f"{row.method} {row.value:.3f}" for row in paired.itertuples()]:
        summary.notes.append(
            f"{name}, pair-scored test AUC: {', '.join(values)}. That variant is told each frame's "
            "task, so it cannot be compared with the rest or with the paper."
        )


def _add_table(summary: Summary, run: Run, means: pd.DataFrame) -> None:
    name = run.experiment
    caption = f"{name}: means over splits and seeds, with a 95% interval for the test AUC."
    title = f"{name}: {', '.join(entry.source for entry in run.entries)}"
    figure = figures.table_figure(means, title)
    summary.add_figure(f"continual-table-{name}", figure, caption)


def _add_storage(summary: Summary, run: Run, storage: pd.DataFrame) -> None:
    # A figure of a frame is a copy of it.
    allowed = [number for number, entry in enumerate(run.entries) if summary.may_show(entry)]
    drawable = storage[storage["cache"].isin(allowed)]
    caption = f"{run.experiment}: the storage scores in CLOPS's first run"
    if len(drawable):
        caption += ", with the frames at either end."
    else:
        caption += ". No ECG is drawn, as the source may not be redistributed."
    figure = figures.storage_figure(storage, drawable, run)
    summary.add_figure(f"continual-storage-{run.experiment}", figure, caption)


def _add_ablations(
    summary: Summary, ablations: Ablations, means: pd.DataFrame, storage: pd.DataFrame
) -> None:
    if ablations.storage and ablations.acquisition:
        summary.add_figure(
            "continual-ablations",
            figures.ablation_figure(select(means, method=CLOPS), ablations),
            f"{ablations.scenario}: average test AUC, from one seed on {ablations.grid_splits} of "
            "the splits. Where all is stored or all replayed, the rule for choosing has no effect.",
        )
    changes = select(means, method=f"{CLOPS} minus {CLOPS}", variant=[*RULES, *ORDERS])
    orders = [" → ".join(curriculum(storage, easy_first)) for easy_first in (True, False)]
    summary.add_figure(
        "continual-order",
        figures.order_figure(storage, changes),
        f"{ablations.scenario}: task similarity in the first split, and what another rule or order "
        f"changes on {ablations.splits} of the splits, with 95% intervals. In the first, "
        f"easy-to-hard is {orders[0]}, and hard-to-easy is {orders[1]}.",
    )
