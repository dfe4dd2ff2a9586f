import subprocess
import sys

from project import ROOT
from typer.testing import CliRunner

from ecgflow import __version__
from ecgflow.cli.main import app

HELP = "from ecgflow.cli.main import main; main()"


def test_help_lists_every_command_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-c", HELP, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    listed = {line.split()[0] for line in done.stdout.partition("Commands:")[2].splitlines()[1:]}
    assert listed == {file.stem for file in ROOT.glob("src/ecgflow/cli/commands/[!_]*.py")}
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "torch", "pydantic", "yaml", "mlflow", "dvc"}


def test_version():
    done = CliRunner().invoke(app, ["--version"])
    assert (done.exit_code, done.output) == (0, f"ecgflow {__version__}\n")
