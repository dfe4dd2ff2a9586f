"""What MLflow gets of a finished run beyond numbers: figures and the model."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model

from ecgflow.evaluation.metrics import confusion
from ecgflow.learning import runs
from ecgflow.models.saving import ADAPTER, ESTIMATOR, SPEC, WEIGHTS
from ecgflow.report.plots import draw_confusion
from ecgflow.report.style import new_figure, save_figure
from ecgflow.tracking.store import moving_artifacts


def log_files(
    client: MlflowClient,
    run_id: str,
    folder: Path,
    about: dict[str, Any],
    classes: list[str] | None,
) -> None:
    with TemporaryDirectory() as scratch:
        if classes:
            _draw_confusion(folder, about, classes, Path(scratch, "confusion.png"))
        for name in (runs.ABOUT, runs.RESULT):
            shutil.copyfile(folder / name, Path(scratch, name))
        for name in (runs.FIGURES, runs.MODEL):
            if (folder / name).is_dir():
                shutil.copytree(folder / name, Path(scratch, name))
        with moving_artifacts():
            client.log_artifacts(run_id, scratch)


def _draw_confusion(folder: Path, about: dict[str, Any], classes: list[str], file: Path) -> None:
    tested = pd.read_parquet(
        folder / runs.PREDICTIONS,
        columns=["label", "predicted"],
        filters=[
            ("variant", "==", "main"),
            ("partition", "==", "test"),
            ("experiment", "==", about["experiment"]),
        ],
    )
    side = max(4.0, 0.45 * len(classes))
    figure = new_figure(side + 0.6, side)
    draw_confusion(figure.subplots(), confusion(tested, classes), classes, "Test beats, percent")
    save_figure(figure, file, simulated=about["simulated"])


def log_model(client: MlflowClient, run_id: str, folder: Path, about: dict[str, Any]) -> str | None:
    """Log the run's model, or finish an interrupted attempt, and return its id."""
    if not (folder / SPEC).exists():
        return None
    run = client.get_run(run_id)
    experiment = run.info.experiment_id
    found = client.search_logged_models([experiment], f"tags.run_id = '{run_id}'")
    if found:
        model = found[0]
    else:
        name = f"{about['experiment']}-{about['method']}".replace(".", "_")
        model = client.create_logged_model(experiment, name, run_id, tags={"run_id": run_id})
    with TemporaryDirectory() as scratch:
        files, packed = Path(scratch, "model"), Path(scratch, "packed")
        files.mkdir()
        for name in (SPEC, WEIGHTS, ADAPTER, ESTIMATOR):
            if (folder / name).exists():
                shutil.copyfile(folder / name, files / name)
        mlflow.pyfunc.save_model(
            str(packed),
            python_model=str(Path(__file__).with_name("model_code.py")),
            artifacts={"model": str(files)},
            mlflow_model=Model(run_id=run_id, model_id=model.model_id),
            # Not ecgflow itself: MLflow would ask a package index for that name.
            pip_requirements=[
                f"{name}=={version.partition('+')[0]}"
                for name, version in about["libraries"].items()
                if name != "python"
            ],
        )
        with moving_artifacts():
            client.log_model_artifacts(model.model_id, str(packed))
    client.finalize_logged_model(model.model_id, "READY")
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
    return str(model.model_id)
