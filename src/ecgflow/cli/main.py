"""The `ecgflow` command. Imports happen inside each command, so that help is quick."""

import os
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated

import typer

from ecgflow.cli import commands
from ecgflow.cli.process import lazy_collection, plain_errors
from ecgflow.errors import EcgflowError

app = typer.Typer(
    help="An ECG machine-learning pipeline. For research: not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run() -> None:
    """Run the workflow in this folder; takes Snakemake's arguments.

    For example: ecgflow run --cores all beats --config preset=standard
    """
    from ecgflow.config.load import workflow_home

    snakefile = str(workflow_home() / "Snakefile")
    # A later --cores wins.
    command = [sys.executable, "-m", "snakemake", "--cores", "all", "--snakefile", snakefile]
    # Taken as typed: typer would drop the `--` that parts options from targets.
    os.execv(sys.executable, [*command, *sys.argv[2:]])


@app.command()
def annotate(
    files: Annotated[
        list[Path], typer.Argument(help="WFDB, EDF or delimited text.", readable=False)
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    beats: Annotated[
        str | None, typer.Option(help="Use this annotator's beats, such as atr.")
    ] = None,
    fs: Annotated[float | None, typer.Option(help="Samples a second, if a file lacks it.")] = None,
    lead: Annotated[str | None, typer.Option(help="Read this lead alone.")] = None,
    model: Annotated[str | None, typer.Option(help="A run's folder or MLflow model URI.")] = None,
) -> None:
    """Label each beat N, S, V, F or Q, and write a table, WFDB annotations and a page."""
    from ecgflow.cli.annotate import annotate_files

    if not annotate_files(files, out, model, fs, lead, beats):
        raise typer.Exit(1)


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Open this project's runs in MLflow's UI, on loopback, with live curves."""
    results = _results()
    from ecgflow.tracking.ui import serve

    serve(results, port)


@app.command()
def publish(
    watch: Annotated[bool, typer.Option("--watch", help="Keep publishing as jobs run.")] = False,
) -> None:
    """Send this project's runs to MLflow: to MLFLOW_TRACKING_URI, if it is set."""
    results = _results()
    from ecgflow.tracking import ui
    from ecgflow.tracking.publish import folders_under

    if watch:
        ui.watch(results)
    count = ui.try_publish(folders_under(results))
    if count is None:
        raise typer.Exit(1)
    print(f"Published {count} new runs.")


@app.command()
def prune(yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """List results and caches that no current config refers to, and offer to delete them."""
    from ecgflow.pipeline.prune import delete, unused_folders

    folders = unused_folders()
    size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*"))
    print(*folders, f"{len(folders)} unused folders, {size / 1e6:,.1f} MB.", sep="\n")
    if folders and (yes or (sys.stdin.isatty() and typer.confirm("Delete them?"))):
        delete(folders)
        print("Deleted.")
    elif folders:
        print("Nothing was deleted; --yes deletes them.")


for module in iter_modules(commands.__path__):
    app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)


def _results() -> Path:
    from ecgflow.pipeline.plan import RESULTS
    from ecgflow.pipeline.schedule import STATE

    if not RESULTS.is_dir() and not STATE.is_dir():
        raise EcgflowError(f"There is no {RESULTS}/ here: run the workflow or `dvc pull` first.")
    return RESULTS


def main() -> None:
    with plain_errors(), lazy_collection():
        app()
