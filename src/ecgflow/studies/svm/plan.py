"""The runs that the config asks of this study. Light enough to import while planning."""

from typing import Any

from ecgflow.config.svm import Svm
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Planning, Run

METHODS = ("grid", "anneal", "strikes", "best")
COMPARISONS, SIGNIFICANCE = "comparisons", "significance"
PARTS = (*METHODS, COMPARISONS, SIGNIFICANCE)


def sources_used(svm: Svm) -> list[str]:
    groups = [group for experiment in svm.experiments.values() for group in experiment.records]
    return sorted({group.partition(":")[0] for group in groups})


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
        shared = digest(
            experiment.model_dump(exclude={"seeds"}),
            svm.protocol,
            [(entry.id, entry.key) for entry in entries],
            code_digest(f"{__package__}.train"),
        )
        runs += [
            Run(
                study="svm",
                experiment=name,
                method=part,
                split=0,
                seed=seed,
                settings={"experiment": experiment, "protocol": svm.protocol},
                entries=entries,
                tests={},
                trainer=f"{__package__}.train:train",
                uses_torch=False,
                key=digest(shared, name, part, seed),
                root=planning.root,
                weight=0.1,
            )
            for part in PARTS
            for seed in (experiment.seeds if part in METHODS else experiment.seeds[:1])
        ]
    return runs
