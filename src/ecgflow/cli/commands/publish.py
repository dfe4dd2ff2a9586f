from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ecgflow.errors import EcgflowError


def command(
    watch: Annotated[bool, Option("--watch", help="Keep publishing as jobs run.")] = False,
) -> None:
    """Send this project's runs to MLflow: to MLFLOW_TRACKING_URI, if it is set."""
    results = results_here()
    from ecgflow.tracking import ui
    from ecgflow.tracking.publish import folders_under

    if watch:
        ui.watch(results)
    count = ui.try_publish(folders_under(results))
    if count is None:
        raise Exit(1)
    print(f"Published {count} new runs.")


def results_here() -> Path:
    """Refuses a folder that is no project, before MLflow makes a store in it."""
    from ecgflow.pipeline.plan import RESULTS
    from ecgflow.pipeline.state import STATE

    if not RESULTS.is_dir() and not STATE.is_dir():
        raise EcgflowError(f"There is no {RESULTS}/ here: run the workflow or `dvc pull` first.")
    return RESULTS
