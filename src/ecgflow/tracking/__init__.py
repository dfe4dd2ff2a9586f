"""Publication of run folders to MLflow."""
