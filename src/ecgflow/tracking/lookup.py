"""Find published runs again."""

import re

from mlflow.exceptions import MlflowException

from ecgflow.errors import EcgflowError
from ecgflow.tracking.store import open_store


def run_keys(id_or_name: str) -> list[str]:
    """`NAME/KEY` of each run with that id or name."""
    field = "run_id" if re.fullmatch(r"[0-9a-f]{32}", id_or_name) else "run_name"
    # MLflow's filters have no escapes, so a quote is matched as any character, and checked below.
    query = f"attributes.{field} LIKE '{id_or_name.replace(chr(39), '_')}'"
    try:
        with open_store() as client:
            experiments = [one.experiment_id for one in client.search_experiments()]
            runs = client.search_runs(experiments, query)
    except MlflowException as error:
        raise EcgflowError(f"Cannot look for {id_or_name} in MLflow: {error.message}") from error
    named = [run.data.tags for run in runs if getattr(run.info, field) == id_or_name]
    return [tags["run_key"] for tags in named if "run_key" in tags]
