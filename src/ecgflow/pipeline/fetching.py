"""Bring a source's files to its local copy: download, simulate or convert them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.pipeline.plan import Plan


def fetch_source(plan: Plan, source: str) -> None:
    from ecgflow.data.download import fetch

    local, workers = plan.local_copies[source], plan.config.compute.downloads
    if isinstance(local, CohortCopy):
        from ecgflow.data.cohort.convert import convert_cohort

        convert_cohort(local, plan.config.data.cohorts)
    elif local.foreseen:
        from ecgflow.data.simulate import write_cohort

        with TemporaryDirectory() as publisher:
            write_cohort(Path(publisher), plan.config.data.simulation)
            fetch(local, [Path(publisher)], workers)
    else:
        fetch(local, local.origins, workers)
