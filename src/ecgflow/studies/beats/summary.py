"""From the study's runs to its scores and figures."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from ecgflow.cache.load import BeatSet
from ecgflow.config.schema import Scoring
from ecgflow.learning.runs import Run
from ecgflow.report.summary import Summary
from ecgflow.studies.beats import score_figures, shape_figures
from ecgflow.studies.beats.scores import ALL, HEADLINE, score, tally


def summarise(runs: list[Run], settings: Mapping[str, Any], summary: Summary) -> None:
    scoring: Scoring = settings["scoring"]
    experiments = [list(group) for _, group in groupby(runs, lambda run: run.experiment)]
    tallies = [tally(group, scoring) for group in experiments]
    scores = pd.concat(score(one, scoring) for one in tallies).assign(study="beats")
    means = scores[(scores["seed"] == ALL) & (scores["partition"] == "test")]
    main = means[means["variant"] == "main"]
    headline = pd.concat(
        main[(main["experiment"] == one.experiment) & (main["metric"] == metric)]
        for one in tallies
        for metric in HEADLINE[one.task]
    )
    summary.add_scores(scores, headline, {g[0].experiment: g[0].entries for g in experiments})

    for first, *_ in experiments:
        trained = {e.patient for e in first.entries if e.id not in first.test_records}
        for entry in first.entries:
            if entry.id in first.test_records and entry.patient in trained:
                summary.notes.append(
                    f"{first.experiment} follows a published protocol that tests {entry.id} "
                    f"and trains on the same person, {entry.patient}."
                )

    # A figure of a beat is a copy of it, so only records that may be passed on are drawn.
    drawable = {e.folder for g in experiments for e in g[0].entries if summary.may_show(e)}
    if drawable:
        beats = BeatSet(sorted(drawable))
        summary.add_figure(
            "beats-filtration",
            shape_figures.filtration_figure(beats),
            "A window, its components at one level, its barcode and its two Betti curves.",
        )
        summary.add_figure(
            "beats-mean-curves",
            shape_figures.mean_curves_figure(beats),
            "Mean Betti curves by AAMI class. Bands hold the middle half of the patients.",
        )
    if set(scoring.compare) <= set(headline["method"]):
        summary.add_figure(
            "beats-topology-table",
            score_figures.topology_table(headline, scoring),
            "The same splits, seeds and budget, with and without the Betti curves.",
        )
        summary.add_figure(
            "beats-heart-rate",
            score_figures.heart_rate_figure(means, tallies, scoring),
            "Whether topology withstands slow and fast hearts, with 95% intervals. The stretched "
            "beats are a sample from each patient and class, so compare them with factor 1.",
        )
    for one in tallies:
        summary.add_figure(
            f"beats-confusion-{one.experiment}",
            score_figures.confusion_figure(one),
            f"Confusion matrices for {one.experiment}.",
        )
        summary.add_figure(
            f"beats-patients-{one.experiment}",
            score_figures.patient_figure(one, scoring),
            f"Each test patient's accuracy in {one.experiment}.",
        )
