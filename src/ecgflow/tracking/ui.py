"""MLflow's UI on loopback, kept up with the run folders while it is open."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from mlflow.exceptions import MlflowException

from ecgflow.errors import EcgflowError
from ecgflow.tracking.publish import folders_under, publish
from ecgflow.tracking.receipts import ARTIFACTS, server_uri
from ecgflow.tracking.store import ArtifactStoreError, local_uri

log = logging.getLogger(__name__)
WATCH_SECONDS = 3


def try_publish(folders: list[Path]) -> int | None:
    """As `publish`, but a server that fails gives a warning and None."""
    try:
        return publish(folders)
    except MlflowException as error:
        if not server_uri():
            raise
        cause = "no connection" if "Max retries" in error.message else error.error_code
        log.warning(
            "Not published: the server at MLFLOW_TRACKING_URI failed (%s). The results are safe; "
            "`ecgflow publish` or the next run of the workflow catches up.",
            error.message if isinstance(error, ArtifactStoreError) else cause,
        )
        return None


def watch(results: Path, server: subprocess.Popen[bytes] | None = None) -> None:
    """Publish whatever changes, until interrupted or until `server` ends."""
    published: set[tuple[Path, float]] = set()
    while server is None or server.poll() is None:
        states = {(folder, _last_change(folder)) for folder in folders_under(results)}
        changed = sorted(folder for folder, _ in states - published)
        if changed and try_publish(changed) is not None:
            published = states
        time.sleep(WATCH_SECONDS)


def serve(results: Path, port: int) -> None:
    # The UI is of this project's own store, even where runs also go to a server.
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise EcgflowError(
            f"Cannot serve on port {port} ({error.strerror}); try --port."
        ) from error
    publish(folders_under(results))
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)),
        *("--workers", "1", "--backend-store-uri", local_uri(), "--no-serve-artifacts"),
        *("--default-artifact-root", ARTIFACTS.absolute().as_uri()),
        *("--uvicorn-opts", "--log-level warning"),
    ]
    # Background jobs would take fifteen more processes, and outlive the server.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(command, env=environment) as server:
        # Without the query, MLflow opens on its views for language models.
        address = f"http://127.0.0.1:{port}/#/experiments?workflowType=machine_learning"
        print(f"MLflow's UI: {address}  (Ctrl-C stops it)", flush=True)
        try:
            watch(results, server)
            raise EcgflowError(f"MLflow's server ended with status {server.returncode}.")
        except KeyboardInterrupt:
            pass
        finally:
            server.terminate()


def _last_change(folder: Path) -> float:
    try:
        return folder.stat().st_mtime  # A new epoch or a failure renames or adds a file in it.
    except FileNotFoundError:
        return 0.0
