"""A model of `ecgflow finetune` in MLflow."""

from pathlib import Path

import pandas as pd
from mlflow.entities import Metric
from mlflow.exceptions import MlflowException

from ecgflow.errors import EcgflowError
from ecgflow.evaluation.scores import ALL
from ecgflow.holter.finetune.report import SCORES
from ecgflow.learning.provenance import library_versions
from ecgflow.tracking.artifacts import log_model
from ecgflow.tracking.registry import register
from ecgflow.tracking.store import experiment_id, open_store


def register_finetuned(folder: Path, name: str) -> str:
    """Log it with its pooled scores, and return its URI. No recording's name is sent."""
    scores = pd.read_csv(folder / SCORES, dtype={"record": str})
    about = {"experiment": "finetune", "method": "model", "libraries": library_versions()}
    try:
        with open_store() as client:
            run = client.create_run(experiment_id(client, "finetune"), run_name=name).info
            metrics = [
                Metric(f"{row.stage}/{row.metric}", row.value, run.start_time, 0)
                for row in scores[scores["record"] == ALL].itertuples()
            ]
            client.log_batch(run.run_id, metrics=metrics)
            model_id = log_model(client, run.run_id, folder, about)
            register(client, name, run.run_id, str(model_id), seed=0)
            client.set_terminated(run.run_id)
            (version,) = client.search_model_versions(f"run_id = '{run.run_id}'")
    except MlflowException as error:
        raise EcgflowError(f"The model is saved, but MLflow failed: {error.error_code}.") from error
    return f"models:/{version.name}/{version.version}"
