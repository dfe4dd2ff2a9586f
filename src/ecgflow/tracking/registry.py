"""MLflow's model registry."""

import re
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ecgflow.errors import EcgflowError
from ecgflow.tracking.receipts import DATABASE, server_uri
from ecgflow.tracking.store import moving_artifacts, open_store


def register(client: MlflowClient, name: str, run_id: str, model_id: str, seed: int) -> None:
    """Make a run's model a version of `name`, unless it is one already."""
    if client.search_model_versions(f"run_id = '{run_id}'"):
        return
    name = re.sub(r"[^\w-]", "_", name)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    client.create_model_version(
        name, f"models:/{model_id}", run_id, {"seed": seed}, model_id=model_id
    )


def download_model(uri: str, folder: Path) -> Path:
    """Fetch a logged model's files, without running its code, and return the run's own."""
    if not server_uri() and not DATABASE.exists():
        raise EcgflowError(f"{uri} needs this folder's {DATABASE}, or MLFLOW_TRACKING_URI.")
    try:
        with open_store() as client, moving_artifacts():
            store = client.tracking_uri
            packed = mlflow.artifacts.download_artifacts(
                uri, dst_path=str(folder), tracking_uri=store, registry_uri=store
            )
    except MlflowException as error:
        raise EcgflowError(f"Cannot fetch {uri}: {error.message}") from error
    return Path(packed, "artifacts", "model")
