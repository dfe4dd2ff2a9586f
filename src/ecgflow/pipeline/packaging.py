"""Put a trained model into the package, with its model card."""

import shutil
from pathlib import Path

import pandas as pd

from ecgflow.errors import EcgflowError
from ecgflow.learning import runs
from ecgflow.models.classifiers import SPEC, WEIGHTS
from ecgflow.pipeline.plan import Study
from ecgflow.report.plots import interval_text
from ecgflow.report.summary import SCORES
from ecgflow.report.templates import render
from ecgflow.storage import read_json, replacing

EXPERIMENT, METHOD = "extended-ds2", "best"


def package_model(study: Study, folder: Path) -> None:
    """It is always the first seed's, so that no test score chooses it."""
    run = next((r for r in study.runs if (r.experiment, r.method) == (EXPERIMENT, METHOD)), None)
    if run is None:
        raise EcgflowError(
            f"This config has no run of {METHOD} in {EXPERIMENT}: use preset=standard."
        )
    about = read_json(run.folder / runs.ABOUT)
    if about["simulated"] or not about["redistributable"]:
        raise EcgflowError("A model of simulated or restricted data is not packaged.")
    scores = pd.read_csv(study.folder / SCORES, dtype={"seed": str})
    own = scores[(scores["method"] == METHOD) & (scores["seed"] == str(run.seed))]
    card = render(
        __package__,
        "model_card.md",
        about=about,
        tests=list(run.tests),
        patients=read_json(run.folder / runs.RESULT)["patients"]["train"],
        scores={
            (row.experiment, row.variant, row.metric): interval_text(row)
            for row in own.itertuples()
        },
    )
    for name in (SPEC, WEIGHTS):
        with replacing(folder / name) as draft:
            shutil.copyfile(run.folder / name, draft)
    with replacing(folder / "README.md") as draft:
        draft.write_text(card, encoding="utf-8")
