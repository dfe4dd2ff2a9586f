"""A reproducible ECG machine-learning pipeline. For research: not a medical device."""

import os
from typing import Any

__version__ = "0.1.0"

# MLflow and DVC read these on import, and child processes inherit them.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")


def __getattr__(name: str) -> Any:
    """These load torch or pandas, so they are imported on first use."""
    if name == "load":
        from ecgflow.pipeline.records.loading import load

        return load
    if name == "annotate":
        from ecgflow.api import annotate

        return annotate
    if name == "Monitor":
        from ecgflow.monitor.api import Monitor

        return Monitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    """For a notebook's completion."""
    return ["Monitor", "__version__", "annotate", "load"]
