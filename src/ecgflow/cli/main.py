"""The `ecgflow` command: one subcommand for each module in `commands`."""

from importlib import import_module
from pkgutil import iter_modules

import typer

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


def main() -> None:
    with process_setup():
        app()
