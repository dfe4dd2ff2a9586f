"""What the workflow's rules run: `python -m ecgflow.cli.steps NAME RULE [OUTPUT [GPUS]]`.

A step plans again from the config that the workflow started with. If code or data has changed
since, its folders are no longer in that plan, and it stops rather than write under the old key.
"""

import logging
import sys
import traceback
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from ecgflow.cache.entry import CacheEntry
from ecgflow.cli.process import process_setup
from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.errors import EcgflowError
from ecgflow.learning.runs import FAILED, Run
from ecgflow.pipeline import current
from ecgflow.pipeline.fetching import fetch_source
from ecgflow.pipeline.gpus import claim_card
from ecgflow.pipeline.plan import Plan, Study
from ecgflow.pipeline.state import Started
from ecgflow.seals import CONTENTS, build_folder, is_whole, verify
from ecgflow.storage import draft_of, replacing, write_json
from ecgflow.tracking.receipts import receipt_text

log = logging.getLogger("ecgflow")
Planned = TypeVar("Planned", CacheEntry, Run, Study)


def fetch_listing(plan: Plan, source: str) -> None:
    """What a source's keys need. A cohort has checksums only once it is converted."""
    from ecgflow.data.download import fetch_index

    local = plan.local_copies[source]
    if isinstance(local, CohortCopy):
        fetch_source(plan, source)
    elif not local.foreseen:
        fetch_index(local, local.origins)


def cache_records(plan: Plan, entries: list[CacheEntry]) -> None:
    if entries[0].reader:
        from ecgflow.cache.collection import build_collection

        build_collection(*entries)
        return
    from ecgflow.cache.build import build_cache
    from ecgflow.data.recording import RecordError

    problems = []
    for entry in entries:
        try:
            build_cache(entry, plan.config.features)
        except RecordError as error:
            problems.append(f"Record {entry.id} is malformed: {error}.")
    if problems:
        advice = "To go on without a record, add `source/record: reason` to `data.exclude`."
        raise EcgflowError("\n".join([*problems, advice]))


def train(plan: Plan, runs: list[Run], gpus: int) -> None:
    """A run that fails is named, and spares the rest of its batch."""
    from ecgflow.learning.recorder import record_run

    trainers, failures = {run.trainer: resolve_name(run.trainer) for run in runs}, []
    for run in (run for run in runs if not is_whole(run.folder)):
        try:
            for needed in run.needs:
                verify(needed.folder)
            record_run(run, trainers[run.trainer], plan.sources, plan.config.compute, gpus)
            log.info("Finished %s", run.title)
        except Exception as error:
            if not isinstance(error, EcgflowError | OSError):
                traceback.print_exc()
            cause = error if isinstance(error, EcgflowError | OSError) else repr(error)
            failures.append(f"The run {run.title} failed: {cause}")
    if failures:
        raise EcgflowError("\n".join(failures))


def summarise(plan: Plan, study: Study) -> None:
    from ecgflow.learning.provenance import provenance
    from ecgflow.report.summary import FIGURES, Summary

    def fill(draft: Path) -> None:
        folders = [run.folder for run in study.runs]
        for folder in folders:
            verify(folder)
        (draft / FIGURES).mkdir()
        origin = provenance(study.entries, plan.sources)
        summary = Summary(draft, plan.sources, origin["simulated"])
        summarise_study = resolve_name(f"ecgflow.studies.{study.name}.summary:summarise")
        summarise_study(study.runs, study.settings, summary)
        runs = current.seals_digest(folders)
        summary.finish(study=study.name, key=study.key, runs=runs, **origin)

    build_folder(study.folder, fill)


def write_report(plan: Plan, names: list[str], overrides: dict[str, Any]) -> None:
    from ecgflow.report.page import write_results

    studies = [plan.study(name) for name in names]
    folders = [folder.relative_to(plan.results) for study in studies for folder in study.folders]
    # Results are shared, and a mirror's address may hold a password.
    settings = {name: value for name, value in overrides.items() if name != "mirror"}
    key, left_out = current.report_key(plan, names), plan.left_out(names)
    about = {"format": 1, "key": key, "overrides": settings, "folders": folders}
    summaries = [study.folder for study in studies]
    for folder in summaries:
        verify(folder)
    write_results(plan.results, summaries, left_out, about, plan.report_settings(names))
    log.info("The report is %s", plan.results / "report.html")


def publish(plan: Plan, names: list[str]) -> str:
    """Give the receipt's text."""
    from ecgflow.tracking.ui import try_publish

    if try_publish([folder for name in names for folder in plan.study(name).folders]) is None:
        return "Not published\n"
    return receipt_text(current.results_digest(plan, names))


def package(plan: Plan, rule: str) -> None:
    from ecgflow.holter.annotation import PACKAGED_MODEL
    from ecgflow.monitor.api import PACKAGED_MONITOR
    from ecgflow.monitor.unusual_shape import PACKAGED_AUTOENCODER
    from ecgflow.pipeline.packaging import package_autoencoder, package_model, package_monitor

    if rule == "packaged_model":
        package_model(plan.study("beats"), folder := PACKAGED_MODEL)
    elif rule == "packaged_autoencoder":
        package_autoencoder(plan.study("anomaly"), folder := PACKAGED_AUTOENCODER)
    else:
        package_monitor(plan.study("anomaly"), folder := PACKAGED_MONITOR)
    log.info("Wrote the model and its card to %s", folder)


def after_failure(plan: Plan, started: Started) -> None:
    """Tell MLflow which runs failed. With `--keep-going`, also show the studies that did not."""
    plan.pending = started.pending
    folders = [folder for some in started.batches.values() for folder in some]
    drafts = [d for d in map(draft_of, folders) if d.is_relative_to(plan.results) and d.exists()]
    for draft in drafts:
        (draft / FAILED).touch()
    spared = current.current_studies(plan, started.shown) if started.keep_going else []
    if spared and not current.report_is_current(plan, spared):
        write_report(plan, spared, started.overrides)
    if drafts or spared:
        from ecgflow.tracking.ui import try_publish

        try_publish([*drafts, *(folder for name in spared for folder in plan.study(name).folders)])


def run_step(name: str, rule: str, output: str = "", gpus: str = "0") -> None:
    started = Started.read(name)
    plan, file = Plan(started.config), Path(output)
    match rule:
        case "fetch_source":
            (local,) = (one for one in plan.local_copies.values() if one.folder == file.parent)
            if file in started.forced or not local.is_fetched():
                fetch_source(plan, local.name)
            _write(file, local.fetched_text())
        case "summarise":
            study = plan.study(file.parent.name.rpartition("-")[0])
            summarise(plan, *_planned([study], [file.parent]))
        case "write_report":
            write_report(plan, started.shown, started.overrides)
        case "publish":
            _write(file, publish(plan, started.shown))
        case "figure":
            current.place(plan, *current.files_of(file))
        case "packaged_model" | "packaged_monitor" | "packaged_autoencoder":
            package(plan, rule)
        case "after_failure":
            after_failure(plan, started)
        case _:
            _build_batch(plan, started, rule, file, int(gpus))


def _build_batch(plan: Plan, started: Started, rule: str, output: Path, gpus: int) -> None:
    folders = started.batches.get(output, [output.parent])
    if rule == "cache_records":
        items: list[Any] = _planned(plan.entries(output.parent.name).values(), folders)
    else:
        items = _planned(plan.study(output.parent.parent.name).runs, folders)
    for folder in folders if output in started.forced else ():
        (folder / CONTENTS).unlink(missing_ok=True)
    if rule == "cache_records":
        cache_records(plan, items)
    elif started.cards:
        # The cards were found, not asked for, so `auto` may still fall back on the CPU.
        with claim_card(started.cards, gpus) or nullcontext():
            train(plan, items, 0)
    else:
        train(plan, items, gpus)
    if output.parent not in folders:
        write_json(output, {"format": 1, "folders": folders})


def _planned(items: Iterable[Planned], folders: list[Path]) -> list[Planned]:
    by_folder = {item.folder: item for item in items}
    if not by_folder.keys() >= set(folders):
        raise EcgflowError("Code, data or config changed after this job was planned; run again.")
    return [by_folder[folder] for folder in folders]


def _write(file: Path, text: str) -> None:
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    with process_setup():
        run_step(*sys.argv[1:])
