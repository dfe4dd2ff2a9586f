"""One run for each page. Light enough to import while planning."""

from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.explorer import Digits, Explorer, Heartbeats
from ecgflow.errors import EcgflowError
from ecgflow.explorer import web_files
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Planning, Run


def sources_used(explorer: Explorer) -> list[str]:
    return [explorer.digits.source] if explorer.digits else []


def studies_used(explorer: Explorer) -> list[str]:
    return ["beats"] if explorer.heartbeats else []


def summary_settings(explorer: Explorer) -> dict[str, Any]:
    return {"voters": explorer.voters}


def plan_runs(explorer: Explorer, planning: Planning) -> list[Run]:
    def page(
        name: str, section: Digits | Heartbeats, entries: list[CacheEntry], *needs: Run
    ) -> Run:
        settings = {"page": section, "voters": explorer.voters}
        module = f"{__package__}.train.{name}"
        inputs = [entry.key for entry in entries], [run.key for run in needs]
        return Run(
            study="explorer",
            experiment=name,
            method="maps",
            split=0,
            seed=section.layout.seed,
            settings=settings,
            entries=entries,
            tests={},
            trainer=f"{module}:explore",
            uses_torch=False,
            key=digest(settings, inputs, code_digest(module), web_files()),
            root=planning.root,
            needs=needs,
        )

    runs = []
    if digits := explorer.digits:
        entries = planning.select([digits.source])
        if not entries[0].reader:
            raise EcgflowError(f"explorer.digits needs images, and {digits.source} holds ECGs.")
        runs.append(page("digits", digits, entries))
    if heartbeats := explorer.heartbeats:
        model = _model_run(heartbeats, planning.runs_of("beats"))
        tested = model.tests.get(model.experiment)
        entries = [entry for entry in model.entries if not tested or entry.id in tested]
        runs.append(page("beats", heartbeats, entries, model))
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
