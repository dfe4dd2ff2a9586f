"""Whether what lies at a path without a key of its own was made from today's results."""

import filecmp
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ecgflow.config.schema import unknown
from ecgflow.errors import EcgflowError
from ecgflow.keys import digest
from ecgflow.pipeline.plan import Plan, Study
from ecgflow.seals import is_whole, sealed_files, write_seal
from ecgflow.storage import read_json, replacing

CURRENT, SUMMARY = "current.json", "summary.json"
FIGURE_KINDS = (".pdf", ".png", ".csv")


def seals_digest(folders: Sequence[Path]) -> str:
    """Unlike a key, it changes when a run is forced, which on a GPU may change its scores."""
    return digest([sealed_files(folder) for folder in folders])


def summary_is_current(study: Study) -> bool:
    runs = [run.folder for run in study.runs]
    whole = all(map(is_whole, study.folders))
    return whole and read_json(study.folder / SUMMARY)["runs"] == seals_digest(runs)


def current_studies(plan: Plan, names: Sequence[str]) -> list[str]:
    """Those whose summaries are current. A mistake in one study must not stop another."""
    found = []
    for name in names:
        with suppress(EcgflowError):
            found += [name] * summary_is_current(plan.study(name))
    return found


def results_digest(plan: Plan, studies: Sequence[str]) -> str:
    return seals_digest([plan.study(name).folder for name in studies])


def report_key(plan: Plan, studies: Sequence[str]) -> str:
    return digest(plan.report_recipe(studies), results_digest(plan, studies))


def report_is_current(plan: Plan, studies: Sequence[str]) -> bool:
    whole = is_whole(plan.results)
    return whole and read_json(plan.results / CURRENT)["key"] == report_key(plan, studies)


def files_of(output: Path) -> tuple[str, list[str]]:
    """The study and the files of a figure or a page, from one of its paths."""
    if output.parent.name != "figures":
        return output.parent.name, [f"{output.parent.name}/{output.name}"]
    return output.name.partition("-")[0], [f"figures/{output.stem}{kind}" for kind in FIGURE_KINDS]


def is_placed(plan: Plan, study: str, files: Sequence[str]) -> bool:
    """Whether these files under `results/NAME` are those of the study's summary."""
    summary = plan.study(study).folder
    with suppress(FileNotFoundError):
        return all(filecmp.cmp(summary / n, plan.results / n, shallow=False) for n in files)
    return False


def place(plan: Plan, study: str, files: Sequence[str]) -> None:
    """Copy a figure's files, or a page, out of the study's summary."""
    summary = plan.study(study).folder
    if not (held := sealed_files(summary)):
        raise EcgflowError("Code, data or config changed after this job was planned; run again.")
    if files[0] not in held:
        known = [Path(name).stem for name in held if name.endswith(Path(files[0]).suffix)]
        raise EcgflowError(f"Cannot draw an {unknown('figure', Path(files[0]).stem, known)}.")
    if not set(files) <= (sealed := sealed_files(plan.results)).keys():
        # No file has this checksum, so the next report is written anew, and may remove them.
        write_seal(plan.results, sealed | dict.fromkeys(files, ""))
    for name in files:
        with replacing(plan.results / name) as draft:
            shutil.copyfile(summary / name, draft)
