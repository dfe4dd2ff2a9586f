"""Open the MLflow store: the user's server, or SQLite in the project's folder."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ecgflow.storage import commit, draft_of, lock
from ecgflow.tracking.receipts import ARTIFACTS, DATABASE, RECEIPTS, server_uri

_HOME_TAG = "ecgflow.artifact_root"
_PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def local_uri(database: Path = DATABASE) -> str:
    """Absolute, since MLflow keeps one store for each URI, whatever the working folder.

    Only SQLite's own `file:` form can escape a `?`. Slashes are escaped too, or MLflow would
    take the text for a relative path and make its folders.
    """
    return f"sqlite:///file:{quote(bytes(database.absolute()), safe='')}?uri=true"


@contextmanager
def open_store() -> Iterator[MlflowClient]:
    """Yield a client. One process of a project publishes at a time."""
    # MLflow's defaults keep trying a dead server for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    with lock(RECEIPTS):
        if not server_uri():
            if not DATABASE.exists():
                _create()
            _follow_move()
        yield MlflowClient(server_uri() or local_uri())


class ArtifactStoreError(MlflowException):
    pass


@contextmanager
def moving_artifacts() -> Iterator[None]:
    """A server's artifacts go through S3's or another's client, whose errors share no class."""
    try:
        yield
    except Exception as error:
        if not server_uri() or isinstance(error, MlflowException):
            raise
        # The error's own text may hold a signed address.
        cause = f"{error.name} is not installed" if isinstance(error, ModuleNotFoundError) else ""
        raise ArtifactStoreError(f"its artifact store: {cause or type(error).__name__}") from error


def experiment_id(client: MlflowClient, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        if server_uri():
            return str(client.create_experiment(name, tags=tags))
        root = ARTIFACTS.absolute().as_uri()
        return str(client.create_experiment(name, f"{root}/{name}", tags | {_HOME_TAG: root}))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _create() -> None:
    """MLflow builds its tables in many steps and cannot go on from a part of them."""
    draft = draft_of(DATABASE)
    for leftover in Path().glob(f"{draft.name}*"):
        leftover.unlink()
    shutil.rmtree(RECEIPTS, ignore_errors=True)
    MlflowClient(local_uri(draft)).search_experiments()
    commit(draft, DATABASE)


def _follow_move() -> None:
    """MLflow stores absolute paths, and has no call that changes them."""
    root = ARTIFACTS.absolute().as_uri()
    with closing(sqlite3.connect(DATABASE, timeout=60)) as database, database:
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old,) in database.execute(query, (_HOME_TAG, root)).fetchall():
            for table, column in _PATH_COLUMNS.items():
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": root},
                )
            database.execute(
                "UPDATE experiment_tags SET value = ? WHERE key = ?", (root, _HOME_TAG)
            )
