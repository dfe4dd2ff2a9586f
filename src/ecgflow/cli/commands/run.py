import os
import sys

CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}


def command() -> None:
    """Run the workflow in this folder; takes Snakemake's arguments.

    For example: ecgflow run --cores all beats --config preset=standard
    """
    from ecgflow.config.load import workflow_home

    snakefile = str(workflow_home() / "Snakefile")
    # A later --cores wins.
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "all", "--snakefile", snakefile]
    # Taken as typed: typer would drop the `--` that parts options from targets.
    os.execv(sys.executable, [*snakemake, *sys.argv[2:]])
