"""From the study's runs to its scores and figures."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ecgflow.cache.load import BeatSet
from ecgflow.config.beats import Scoring
from ecgflow.evaluation.predictions import group_runs
from ecgflow.evaluation.scores import ALL, MAIN, select
from ecgflow.learning.runs import Run
from ecgflow.report.summary import Summary
from ecgflow.studies.beats import figures
from ecgflow.studies.beats.holter.scores import score_measures
from ecgflow.studies.beats.metrics import (
    HEADLINE,
    count_confusions,
    difference_name,
    score,
)


def summarise(runs: list[Run], settings: Mapping[str, Any], summary: Summary) -> None:
    scoring: Scoring = settings["scoring"]
    experiments = group_runs(runs, "experiment")
    tests = {test: own for name, own in experiments.items() for test in own[0].tests or [name]}
    counted = [count_confusions(name, own, scoring) for name, own in tests.items()]
    measured = [table for own in experiments.values() for table in score_measures(own, scoring)]
    scores = pd.concat([*(score(one, scoring) for one in counted), *measured])
    means = select(scores, seed=ALL, partition="test")
    headline = pd.concat(
        select(means, variant=MAIN, experiment=one.experiment, metric=metric)
        for one in counted
        for metric in HEADLINE[one.task]
    )
    summary.add_scores(scores, headline, {name: g[0].entries for name, g in tests.items()})

    for first, *_ in experiments.values():
        trained = {e.patient for e in first.entries if e.id not in first.test_records}
        for entry in first.entries:
            if entry.id in first.test_records and entry.patient in trained:
                summary.notes.append(
                    f"{first.experiment} follows a published protocol that tests {entry.id} "
                    f"and trains on the same person, {entry.patient}."
                )

    # A figure of a beat is a copy of it, so only records that may be passed on are drawn.
    drawable = {
        e.folder
        for own in tests.values()
        for e in own[0].entries
        if e.has_beats and summary.may_show(e)
    }
    if drawable:
        beats = BeatSet(sorted(drawable))
        caption = "A window, its components at one level, its barcode and its two Betti curves."
        summary.add_figure("beats-filtration", figures.filtration_figure(beats), caption)
        caption = "Mean Betti curves by AAMI class. Bands hold the middle half of the patients."
        summary.add_figure("beats-mean-curves", figures.mean_curves_figure(beats), caption)
    if pairs := [p for p in scoring.compare if difference_name(p) in set(headline["method"])]:
        caption = "The same splits, seeds and budget, with and without the Betti curves."
        summary.add_figure("beats-topology-table", figures.topology_table(headline, pairs), caption)
    stretched = means[means["variant"].str.startswith("stretch")]
    for pair in [p for p in pairs if difference_name(p) in set(stretched["method"])][:1]:
        shown = [one for one in counted if set(pair) <= set(one.methods)]
        summary.add_figure(
            "beats-heart-rate",
            figures.heart_rate_figure(means, shown, pair, scoring),
            "Whether topology withstands slow and fast hearts, with 95% intervals. The stretched "
            "beats are a sample from each patient and class, so compare them with factor 1.",
        )
    for one in counted:
        name = one.experiment
        caption = f"Confusion matrices for {name}."
        summary.add_figure(f"beats-confusion-{name}", figures.confusion_figure(one), caption)
        caption = f"Each test patient's accuracy in {name}."
        summary.add_figure(f"beats-patients-{name}", figures.patient_figure(one), caption)
