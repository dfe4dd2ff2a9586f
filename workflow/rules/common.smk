"""The config, and what every rule shares."""

import atexit
import gc
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path

from snakemake.settings.types import RerunTrigger

# Sweeping the plan's many objects, as they are made and at exit, would slow an idle rerun.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

# A checkout runs its own source, even a copy that `dvc exp run --temp` made of it.
SOURCE = Path(workflow.basedir) / "src"
if SOURCE.is_dir():
    sys.path.insert(0, str(SOURCE))
    paths = [str(SOURCE), os.environ.get("PYTHONPATH")]
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, paths)))

from ecgflow.config.load import gather_overrides, load_config
from ecgflow.config.root import STUDIES
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.gpus import local_cards
from ecgflow.pipeline.plan import Plan
from ecgflow.pipeline.state import Started, take_turn
from ecgflow.tracking.receipts import RECEIPTS


def plainly(function):
    """End with the message alone when the user can put it right."""

    @wraps(function)
    def call(*arguments):
        try:
            return function(*arguments)
        except EcgflowError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(1)

    return call


settings = workflow.config_settings
OVERRIDES = plainly(gather_overrides)(settings.configfiles, settings.config)
PLAN = plainly(Plan)(plainly(load_config)(OVERRIDES))
STARTED = Started(config=PLAN.config, overrides=OVERRIDES)
NAME, COMPUTE = PLAN.config.name, PLAN.config.compute
RESULTS, LOGS = PLAN.results, Path("logs", NAME)
REPORT, RECEIPT = RESULTS / "report.html", RECEIPTS / NAME

STEPS = [sys.executable, "-m", "ecgflow.cli.steps", NAME]
LOGGED = "2>&1 | tee -a {log:q}"


wildcard_constraints:
    key=r"[0-9a-f]{12}|pending",
    source=r"(restricted/)?[^/]+",
    study="|".join(STUDIES),


def step(rule):
    return lambda wildcards, output: [*STEPS, rule, *output[:1]]


def growing(first):
    return lambda wildcards, attempt: first * 2 ** (attempt - 1)


def is_executing():
    """Not so for `-n`, `--dag`, `--summary` and the like, which fetch nothing and wait for nobody."""
    return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)


@cache
def begin():
    """What must wait until Snakemake knows its executor, and come before anything is planned."""
    for name in workflow.resource_settings.overwrite_resources:
        if not workflow.is_rule(name):
            raise EcgflowError(f"Resources are set for {name}, which is no rule; see --list-rules.")
    # Keys stand in for Snakemake's records, which do not travel with DVC. Under any profile, those
    # must not delete a result.
    workflow.dag_settings.rerun_triggers = {RerunTrigger.MTIME}
    # A figure and the report write to the same files.
    workflow.register_resource("results_folder", 1)
    if not is_executing():
        return None
    STARTED.keep_going = workflow.execution_settings.keep_going
    if workflow.local_exec and COMPUTE.device != "cpu":
        STARTED.cards = local_cards()
    if STARTED.cards and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(STARTED.cards))
    return take_turn(NAME)


def planned(function):
    """An input function. On a compute node its job has been decided on already."""

    @plainly
    def inputs(wildcards):
        if not workflow.is_main_process:
            return []
        begin()
        return function(wildcards)

    return inputs


def tell_steps():
    STARTED.pending = PLAN.pending
    STARTED.save()
