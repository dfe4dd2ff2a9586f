from typing import Annotated

from typer import Option

from ecgflow.cli.commands.publish import results_here


def command(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Open this project's runs in MLflow's UI, on loopback, with live curves."""
    results = results_here()
    from ecgflow.tracking.ui import serve

    serve(results, port)
