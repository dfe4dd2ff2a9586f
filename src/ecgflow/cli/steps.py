"""What the workflow's rules run: `python -m ecgflow.cli.steps NAME RULE JOB [GPUS]`.

A step plans again from the config that the workflow started with. If code or data has changed
since, its job is no longer in that plan, and it stops rather than write under the old key.
"""

import logging
import sys
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from ecgflow.cli.process import lazy_collection, plain_errors
from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.errors import EcgflowError
from ecgflow.learning.runs import Run
from ecgflow.pipeline import figures
from ecgflow.pipeline.jobs import Jobs
from ecgflow.pipeline.plan import Plan, Study
from ecgflow.pipeline.schedule import started_with
from ecgflow.storage import build_folder

log = logging.getLogger("ecgflow")


def fetch_source(plan: Plan, source: str) -> None:
    local, workers = plan.local_copies[source], plan.config.compute.downloads
    if isinstance(local, CohortCopy):
        from ecgflow.data.cohort.convert import convert_cohort

        convert_cohort(local, plan.config.data.cohorts)
        return
    from ecgflow.data.download import fetch

    if local.source.reader or not local.source.simulated:
        fetch(local, local.origin, workers)
        return
    from ecgflow.data.simulate import write_cohort

    with TemporaryDirectory() as publisher:
        write_cohort(Path(publisher), plan.config.data.simulation)
        fetch(local, Path(publisher), workers)


def cache_records(plan: Plan, entries: list[Any]) -> None:
    if entries[0].reader:
        from ecgflow.cache.collection import build_collection

        build_collection(*entries)
        return
    from ecgflow.cache.build import build_cache
    from ecgflow.data.annotations import RecordError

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
    from ecgflow.learning.recorder import record_run

    trainers = {run.trainer: resolve_name(run.trainer) for run in runs}
    for run in runs:
        record_run(run, trainers[run.trainer], plan.sources, plan.config.compute, gpus)
        log.info("Finished %s", run.title)


def summarise(plan: Plan, study: Study) -> None:
    from ecgflow.learning.provenance import provenance
    from ecgflow.report.summary import Summary

    def fill(draft: Path) -> None:
        origin = provenance(study.entries, plan.sources)
        summary = Summary(draft, plan.sources, origin["simulated"])
        summarise_study = resolve_name(f"ecgflow.studies.{study.name}.summary:summarise")
        summarise_study(study.runs, study.settings, summary)
        summary.finish(study=study.name, key=study.key, **origin)

    build_folder(study.folder, fill)


def write_report(plan: Plan, names: list[str], overrides: dict[str, Any]) -> None:
    from ecgflow.report.page import write_results

    studies = [plan.study(name) for name in names]
    folders = [folder.relative_to(plan.results) for study in studies for folder in study.folders]
    # Results are shared, and a mirror's address may hold a password.
    settings = {name: value for name, value in overrides.items() if name != "mirror"}
    key, left_out = plan.report_key(names), plan.left_out(names)
    current = {"format": 1, "key": key, "overrides": settings, "folders": folders}
    summaries = [study.folder for study in studies]
    write_results(plan.results, summaries, left_out, current, plan.report_settings(names))
    log.info("The report is %s", plan.results / "report.html")


def publish(folders: list[Path], receipt: str) -> None:
    from ecgflow.tracking.receipts import write_receipt
    from ecgflow.tracking.ui import try_publish

    if try_publish(folders) is not None:
        write_receipt(receipt)


def packaged_model(plan: Plan) -> None:
    from ecgflow.holter.annotation import PACKAGED_MODEL
    from ecgflow.pipeline.packaging import package_model

    package_model(plan.study("beats"), PACKAGED_MODEL)
    log.info("Wrote the model and its card to %s", PACKAGED_MODEL)


def packaged_monitor(plan: Plan) -> None:
    from ecgflow.monitor.api import PACKAGED_MONITOR
    from ecgflow.pipeline.packaging import package_monitor

    package_monitor(plan.study("anomaly"), PACKAGED_MONITOR)
    log.info("Wrote the model and its card to %s", PACKAGED_MONITOR)


def run_step(name: str, rule: str, job_name: str = "", gpus: str = "0") -> None:
    config, overrides = started_with(name)
    plan, label = Plan(config), job_name.rpartition("-")[0]
    match rule:
        case "fetch_source":
            fetch_source(plan, label)
        case "figure":
            figures.place(plan, job_name)
        case "packaged_model":
            packaged_model(plan)
        case "packaged_monitor":
            packaged_monitor(plan)
        case _:
            run_job(plan, rule, job_name, gpus, overrides)


def run_job(plan: Plan, rule: str, job_name: str, gpus: str, overrides: dict[str, Any]) -> None:
    job = Jobs(plan).find(rule, job_name)
    if job is None:
        raise EcgflowError("Code, data or config changed after this job was planned; run again.")
    match rule:
        case "cache_records":
            cache_records(plan, job.items)
        case "train_networks" | "fit_baselines":
            train(plan, job.items, int(gpus))
        case "summarise":
            summarise(plan, job.items[0])
        case "write_report":
            write_report(plan, job.items, overrides)
        case "publish":
            publish(job.items, job.name)


if __name__ == "__main__":
    with plain_errors(), lazy_collection():
        run_step(*sys.argv[1:])
