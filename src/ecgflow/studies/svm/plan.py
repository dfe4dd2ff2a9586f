"""The runs that the config asks of this study. Light enough to import while planning."""

from itertools import product
from typing import Any

from ecgflow.config.svm import Svm
from ecgflow.errors import EcgflowError
from ecgflow.learning.planning import Planning
from ecgflow.learning.runs import Run

METHODS = ("grid", "anneal", "strikes", "best")
COMPARISONS, SIGNIFICANCE = "comparisons", "significance"
PARTS = (*METHODS, COMPARISONS, SIGNIFICANCE)


def records_used(svm: Svm) -> dict[str, list[str]]:
    return {name: experiment.records for name, experiment in svm.experiments.items()}


def summary_settings(svm: Svm) -> dict[str, Any]:
    return {"resamples": svm.resamples}


def plan_runs(svm: Svm, planning: Planning) -> list[Run]:
    runs = []
    for name, experiment in svm.experiments.items():
        entries = planning.select(experiment.records)
        if len(entries) > 1 and any(entry.reader for entry in entries):
            raise EcgflowError(f"Experiment {name} may name one table of waves, or ECG records.")
        if unlabelled := [entry.source for entry in entries if not entry.beat_labels]:
            raise EcgflowError(f"Experiment {name} needs beat labels; {unlabelled[0]} has none.")
        for part in PARTS:
            runs += planning.runs(
                name,
                part,
                product([0], experiment.seeds if part in METHODS else experiment.seeds[:1]),
                trainer="train.train",
                entries=entries,
                settings={"experiment": experiment, "protocol": svm.protocol},
                counts=["experiment.seeds"],
                reads=["signal"],
                per_job=24,
            )
    return runs
