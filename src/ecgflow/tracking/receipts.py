"""Where the local store lies, and notes of what reached a store. Needs no MLflow."""

import os
from pathlib import Path

DATABASE, ARTIFACTS = Path("mlflow.db"), Path("mlruns")
RECEIPTS = ARTIFACTS / ".receipts"


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def has_receipt(receipt: str) -> bool:
    file = RECEIPTS / receipt
    # A store that has moved needs a publication to mend its paths.
    is_here = file.exists() and file.read_bytes() == bytes(Path.cwd())
    return is_here and (server_uri() is not None or DATABASE.exists())


def write_receipt(receipt: str) -> None:
    RECEIPTS.mkdir(parents=True, exist_ok=True)
    (RECEIPTS / receipt).write_bytes(bytes(Path.cwd()))
