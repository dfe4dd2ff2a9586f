import os
import sys
from functools import wraps
from pathlib import Path

# A checkout runs its own source, even a copy that `dvc exp run --temp` made of it.
SOURCE = Path(workflow.basedir) / "src"
if SOURCE.is_dir():
    sys.path.insert(0, str(SOURCE))
    paths = [str(SOURCE), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

from ecgflow.config.load import gather_overrides
from ecgflow.config.root import STUDIES
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.figures import KINDS, study_of
from ecgflow.pipeline.schedule import Schedule


def plainly(function):
    """End with the message alone when the user can put it right."""

    @wraps(function)
    def call(*arguments):
        try:
            return function(*arguments)
        except EcgflowError as error:
            # After a checkpoint, Snakemake catches the exit and drops its message.
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(1)

    return call


@plainly
def make_schedule():
    settings = workflow.config_settings
    return Schedule(gather_overrides(settings.configfiles, settings.config))


SCHEDULE = make_schedule()
NAME, COMPUTE = SCHEDULE.config.name, SCHEDULE.config.compute
PYTHON = sys.executable
STEP = "{PYTHON:q} -m ecgflow.cli.steps {NAME:q} {rule} {wildcards.job:q}"
LOGGED = " 2>&1 | tee -a {log:q}"
if workflow.is_main_process:
    plainly(SCHEDULE.check_downloads)()


def marker(rule):
    return touch(SCHEDULE.marker(rule))


def log_file(rule):
    return f"logs/{NAME}/{rule}/{{job}}.log"


def needs(rule):
    def inputs(wildcards):
        # On a compute node the job has been decided on already.
        if not workflow.is_main_process:
            return []
        return [ancient(path) for path in SCHEDULE.inputs(rule, wildcards.job)]

    return inputs


def growing(first):
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


onstart:
    SCHEDULE.start()
