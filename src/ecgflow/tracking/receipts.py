"""Where the local store lies, and notes of what reached a store. Needs no MLflow."""

import os
from pathlib import Path

from ecgflow.keys import digest

DATABASE, ARTIFACTS = Path("mlflow.db"), Path("mlruns")
RECEIPTS = ARTIFACTS / ".receipts"


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def receipt_text(results: str) -> str:
    """What a receipt says once results of that digest are in this store.

    It covers the project's place, since publishing mends the paths of a store that has moved.
    """
    is_there = bool(server_uri()) or DATABASE.exists()
    return f"Published {digest(results, server_uri(), str(Path.cwd()), is_there)}\n"
