"""A reproducible ECG machine-learning pipeline. For research: not a medical device."""

import os

__version__ = "0.1.0"

# MLflow and DVC read these on import, and child processes inherit them.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
