"""One run for each page. Light enough to import while planning."""

from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.explorer import Digits, Explorer, Heartbeats
from ecgflow.errors import EcgflowError
from ecgflow.explorer import web_files
from ecgflow.keys import digest
from ecgflow.learning.planning import Planning
from ecgflow.learning.runs import Run


def records_used(explorer: Explorer) -> dict[str, list[str]]:
    return {"digits": [explorer.digits.source] if explorer.digits else [], "beats": []}


def methods_used(explorer: Explorer) -> list[tuple[str, str, str]]:
    """The study, experiment and method of each run that it builds on."""
    page = explorer.heartbeats
    return [("beats", page.experiment, page.method)] if page else []


def summary_settings(explorer: Explorer) -> dict[str, Any]:
    return {"voters": explorer.voters}


def plan_runs(explorer: Explorer, planning: Planning) -> list[Run]:
    def page(
        name: str, section: Digits | Heartbeats, entries: list[CacheEntry], *needs: Run
    ) -> list[Run]:
        return planning.runs(
            name,
            "maps",
            [(0, section.layout.seed)],
            trainer=f"train.{name}",
            entries=entries,
            settings={"page": section, "voters": explorer.voters, "web": digest(web_files())},
            reads=["window"],
            needs=needs,
        )

    runs = []
    if digits := explorer.digits:
        entries = planning.select([digits.source])
        if not entries[0].reader:
            raise EcgflowError(f"explorer.digits needs images, and {digits.source} holds ECGs.")
        runs += page("digits", digits, entries)
    if heartbeats := explorer.heartbeats:
        model = _model_run(heartbeats, planning.runs_of("beats"))
        tested = model.tests.get(model.experiment)
        entries = [entry for entry in model.entries if not tested or entry.id in tested]
        runs += page("beats", heartbeats, entries, model)
    return runs


def _model_run(heartbeats: Heartbeats, runs: list[Run]) -> Run:
    for run in runs:
        if (run.experiment, run.method) == (heartbeats.experiment, heartbeats.method):
            return run
    choices = ", ".join(dict.fromkeys(f"{run.method} in {run.experiment}" for run in runs))
    raise EcgflowError(
        f"explorer.heartbeats asks for {heartbeats.method} in {heartbeats.experiment}, which the "
        f"beat study does not run. Set it to null, or name one of these: {choices}."
    )
