"""Put a trained model into the package, with its model card."""

import shutil
from pathlib import Path

import pandas as pd

from ecgflow.errors import EcgflowError
from ecgflow.evaluation.scores import select
from ecgflow.learning import runs
from ecgflow.models.saving import SPEC, WEIGHTS
from ecgflow.pipeline.plan import Study
from ecgflow.report.plots import interval_text
from ecgflow.report.summary import SCORES
from ecgflow.report.templates import render
from ecgflow.storage import read_json, replacing


def package_model(study: Study, folder: Path) -> None:
    run = _first_run(study, "large-ds2", "best", "large")
    _package(study, run, "ecgflow.holter", [run.folder / SPEC, run.folder / WEIGHTS], folder)


def package_monitor(study: Study, folder: Path) -> None:
    run = _first_run(study, "vfdb", "monitor", "large")
    _package(study, run, "ecgflow.monitor", list((run.folder / runs.MODEL).iterdir()), folder)


def package_autoencoder(study: Study, folder: Path) -> None:
    run = _first_run(study, "svdb", "best", "large")
    files = list((run.folder / runs.MODEL).iterdir())
    _package(study, run, "ecgflow.monitor", files, folder, "autoencoder_card.md")


def _first_run(study: Study, experiment: str, method: str, preset: str) -> runs.Run:
    """It is always the first seed's, so that no test score chooses it."""
    run = next((r for r in study.runs if (r.experiment, r.method) == (experiment, method)), None)
    if run is None:
        raise EcgflowError(
            f"This config has no run of {method} in {experiment}: use preset={preset}."
        )
    return run


def _package(
    study: Study,
    run: runs.Run,
    package: str,
    files: list[Path],
    folder: Path,
    template: str = "model_card.md",
) -> None:
    about = read_json(run.folder / runs.ABOUT)
    if about["simulated"] or not about["redistributable"]:
        raise EcgflowError("A model of simulated or restricted data is not packaged.")
    scores = pd.read_csv(study.folder / SCORES, dtype={"seed": str})
    own = select(scores, method=run.method, seed=str(run.seed), partition="test")
    people = read_json(run.folder / runs.RESULT)["patients"]
    card = render(
        package,
        template,
        about=about,
        tests=list(run.tests),
        patients=people["train"],
        scores={
            (row.experiment, row.variant, row.metric): interval_text(row)
            for row in own.itertuples()
        },
    )
    for file in files:
        with replacing(folder / file.name) as draft:
            shutil.copyfile(file, draft)
    with replacing(folder / "README.md") as draft:
        draft.write_text(card, encoding="utf-8")
