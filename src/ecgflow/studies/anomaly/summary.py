"""From the study's runs to its scores and figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import RecordCache
from ecgflow.evaluation.predictions import group_runs, read_predictions
from ecgflow.evaluation.scores import ALL, MAIN, select
from ecgflow.learning.runs import CURVES, RESULT, Run
from ecgflow.report.summary import Summary
from ecgflow.storage import read_json
from ecgflow.studies.anomaly import figures
from ecgflow.studies.anomaly.metrics import are_alarms, rows_tested, score, score_notices
from ecgflow.studies.anomaly.plan import EXAMPLES, NOTICES

_HEADLINE = [
    "auc",
    "balanced_accuracy",
    "episode_sensitivity",
    "false_urgent_per_hour",
    "challenge_score",
    "unusual_shape_per_hour",
]


def summarise(runs: list[Run], settings: Mapping[str, Any], summary: Summary) -> None:
    tables = []
    used: dict[str, list[CacheEntry]] = {}
    for name, own in group_runs(runs, "experiment").items():
        rows = rows_tested(own)
        tables.append(score(own, rows, settings["resamples"]))
        used |= dict.fromkeys(set(rows["experiment"]), own[0].entries)
        main = select(rows, variant=MAIN)
        if "hit" in rows:
            _describe_monitor(name, select(main, seed=own[0].seed), summary)
        else:
            _describe_beats(own, main, tables[-1], summary)
        if watched := [run for run in own if (run.folder / NOTICES).exists()]:
            notices = [
                pd.read_parquet(r.folder / NOTICES).assign(method=r.method, split=0, seed=r.seed)
                for r in watched
            ]
            tables.append(score_notices(pd.concat(notices), settings["resamples"]))
            used |= dict.fromkeys(own[0].tests, own[0].entries)
            _describe_notices(watched[0], notices[0], summary)
    scores = pd.concat(tables)
    headline = select(scores, seed=ALL, variant=MAIN, metric=_HEADLINE)
    summary.add_scores(scores, headline[~headline["method"].str.contains("-minus-")], used)


def _describe_notices(run: Run, rows: pd.DataFrame, summary: Summary) -> None:
    changed = set(select(rows, row="event")["record"])
    recordings = {
        entry.id: RecordCache(entry.folder).recording()
        for entry in run.entries
        if entry.id in changed and summary.may_show(entry)
    }
    if recordings:
        summary.add_figure(
            f"anomaly-unusual-shape-{run.experiment}",
            figures.notice_figure(rows, recordings),
            f"{run.experiment}: the notice unusual_shape, from {run.method}'s error, in the test "
            "records whose conduction changes; and the seconds around each one's first change.",
        )


def _describe_monitor(name: str, rows: pd.DataFrame, summary: Summary) -> None:
    summary.notes.append(
        f"In {name}, each patient is scored by a network trained without them, and false urgent "
        "alerts are counted in sinus rhythm."
    )
    for experiment, own in rows.groupby("experiment", sort=False):
        if are_alarms(own):
            continue
        summary.add_figure(
            f"anomaly-alerts-{experiment}",
            figures.alert_figure(own),
            f"The monitor's urgent alerts in {experiment}, over the labelled ventricular episodes, "
            "runs and pauses.",
        )


def _describe_beats(
    runs: list[Run], rows: pd.DataFrame, scores: pd.DataFrame, summary: Summary
) -> None:
    name = runs[0].experiment
    firsts = {method: own[0] for method, own in group_runs(runs, "method").items()}

    def add(kind: str, figure: Any, caption: str) -> None:
        summary.add_figure(f"anomaly-{kind}-{name}", figure, f"{name}: {caption}")

    add("roc", figures.roc_figure(rows), "ROC curves, one for each seed.")
    if not runs[0].tests:
        summary.notes.append(
            f"Every beat of {name} is one patient's, so it shows nothing about other people, and "
            "its intervals resample beats."
        )
    elif not runs[0].settings["experiment"]["adapt"]:
        return
    else:
        aucs = select(scores, seed=ALL, metric="auc")
        if len(by_record := aucs[aucs["variant"].str.startswith("record-")]):
            add("records", figures.record_figure(by_record), "AUC in each test record.")
    for patient in runs[0].settings["experiment"]["shared_patients"]:
        summary.notes.append(f"{name} follows a published protocol with {patient} on both sides.")

    first_seeds = rows[rows["seed"] == rows["method"].map({m: r.seed for m, r in firsts.items()})]
    thresholds = {m: read_json(r.folder / RESULT)["thresholds"][MAIN] for m, r in firsts.items()}
    caption = "the first seed's test scores, and the threshold that its validation normals fixed."
    add("errors", figures.density_figure(first_seeds, thresholds), caption)
    curves: dict[str, list[pd.DataFrame]] = {}
    for run in (run for run in runs if run.uses_torch):
        history = read_json(run.folder / CURVES)["autoencoder"]
        curves.setdefault(run.method, []).append(pd.DataFrame(history))
    if curves:
        caption = "each seed's loss. Training inputs may be corrupted; validation inputs are not."
        add("losses", figures.loss_figure(curves), caption)

    examples = {}
    for method, run in firsts.items():
        if (run.folder / EXAMPLES).exists():
            with np.load(run.folder / EXAMPLES) as stored:
                examples[method] = dict(stored)
    if not examples:
        return
    method = next(iter(examples))
    called = read_predictions(firsts[method].folder).iloc[examples[method]["rows"]]
    add("examples", figures.examples_figure(examples[method], called), "test beats of each class.")
    add("epochs", figures.epochs_figure(examples), "a validation beat, rebuilt every fifth epoch.")
    caption = f"test beats as {method} rebuilds them, with their scores."
    add("reconstructions", figures.reconstruction_figure(examples[method], called), caption)
