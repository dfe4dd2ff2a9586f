"""The jobs as Snakemake sees them: each is one empty marker file.

Snakemake deletes a job's outputs before running it and judges them by their times. Results would
survive neither that nor a `dvc pull`, so they are no rule's outputs. Instead a job's marker is made
to exist exactly when its results are whole, before Snakemake looks.
"""

import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES, Config
from ecgflow.errors import EcgflowError
from ecgflow.keys import digest
from ecgflow.pipeline import figures
from ecgflow.pipeline.jobs import Job, Jobs, in_order
from ecgflow.pipeline.plan import Plan
from ecgflow.storage import is_whole, lock, read_json, write_json

STATE = Path(".snakemake/ecgflow")
_PACKAGED = {"packaged_model": "beats", "packaged_monitor": "anomaly"}


def started_with(name: str) -> tuple[Config, dict[str, Any]]:
    """The config and overrides of the running workflow, whatever was edited since."""
    stored = read_json(STATE / name / "started.json")
    return Config.model_validate(stored["config"]), stored["overrides"]


class Schedule:
    def __init__(self, overrides: Mapping[str, Any]) -> None:
        self.overrides = overrides
        self.config = load_config(overrides)
        self.plan = Plan(self.config)
        self._study_jobs: list[Job] = []
        self._fetched: set[str] = set()
        self.folder = STATE / self.config.name
        self._jobs = Jobs(self.plan)
        self._known: dict[tuple[str, str], Job] = {}
        self._done: dict[Job, bool] = {}
        self._lock = lock(self.folder)

    def marker(self, rule: str, name: str = "{job}") -> str:
        return str(self.folder / rule / name)

    def fetch_job(self, source: str) -> str:
        local = self.plan.local_copies[source]
        return f"{source}-{digest(local.folder, local.patterns, sorted(local.exclude))}"

    def check_downloads(self) -> None:
        for source, local in self.plan.local_copies.items():
            if local.is_fetched():
                self._fetched.add(source)
            self._mark("fetch_source", self.fetch_job(source), source in self._fetched)

    def features(self) -> list[str]:
        return self._markers(job for name in self.plan.sources for job in self._jobs.shards(name))

    def wanted(self, targets: Collection[str]) -> list[str]:
        named = {_PACKAGED.get(target, target) for target in targets}
        asked = [name for name in STUDIES if name in named]
        return self.plan.study_names if not asked or {"all", "report"} & set(targets) else asked

    def studies(self, wanted: list[str]) -> list[str]:
        """The wanted studies' markers. Any other stays in the report if its results are current."""

        def is_current(name: str) -> bool:
            # A mistake in a study that was not asked for must not stop the one that was.
            with suppress(EcgflowError):
                return self._is_fetched(name) and all(map(is_whole, self.plan.study(name).folders))
            return False

        if not self._study_jobs:
            shown = [name for name in self.plan.study_names if name in wanted or is_current(name)]
            if not shown:
                raise EcgflowError("The config turns every study off.")
            self._study_jobs = self._jobs.for_studies(shown)
        return self._markers(self._study_jobs)

    def figure_request(self, figure: str) -> list[str]:
        """A marker that is newer than the figure, unless the figure is current."""
        if self._is_fetched(figures.study_of(figure)) and figures.is_current(self.plan, figure):
            return []
        self._mark("figure", figure, False)
        self._mark("figure", figure, True)
        return [self.marker("figure", figure)]

    def figure_needs(self, figure: str) -> list[str]:
        """Its study's summary, unless that is whole."""
        summary = self._jobs.summary(figures.study_of(figure))
        marker = self._markers(in_order([summary]))[-1]
        return [] if self._done[summary] else [marker]

    def inputs(self, rule: str, name: str) -> list[str]:
        """A job that is done does not wait for, or run again after, one that is not."""
        job = self._known[rule, name]
        needs = [need for need in job.needs if self._done[need] or not self._done[job]]
        return [self.marker(need.rule, need.name) for need in needs]

    def start(self) -> None:
        """Take this name's results for as long as the process lives, and fix its config."""
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            print(f"Waiting for another workflow on {self.plan.results}", file=sys.stderr)
            self._lock.acquire()
        started = {"config": self.config, "overrides": self.overrides}
        write_json(self.folder / "started.json", started)

    def _is_fetched(self, study: str) -> bool:
        return self._fetched.issuperset(self.plan.sources_of([study]))

    def _markers(self, jobs: Iterable[Job]) -> list[str]:
        markers = []
        for job in jobs:
            if job not in self._done:
                self._known[job.rule, job.name] = job
                self._done[job] = job.is_done()
                self._mark(job.rule, job.name, self._done[job])
            markers.append(self.marker(job.rule, job.name))
        return markers

    def _mark(self, rule: str, name: str, done: bool) -> None:
        marker = Path(self.marker(rule, name))
        if not done:
            marker.unlink(missing_ok=True)
        elif not marker.exists():
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
