"""The `ecgflow` command: one subcommand for each module in `commands`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from ecgflow import __version__
from ecgflow.cli import commands
from ecgflow.cli.process import process_setup

app = typer.Typer(
    help="An ECG machine-learning pipeline. For research: not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for name in (found.name for found in iter_modules(commands.__path__)):
    module = import_module(f"{commands.__name__}.{name}")
    app.command(name, context_settings=getattr(module, "CONTEXT", None))(module.command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"ecgflow {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    with process_setup():
        app()
