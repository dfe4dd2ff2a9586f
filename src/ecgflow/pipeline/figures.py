"""One figure under `results/NAME/figures`, made on its own from its study's summary."""

import filecmp
import shutil
from pathlib import Path

from ecgflow.config.schema import unknown
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import Plan
from ecgflow.storage import CONTENTS, is_whole, read_json, replacing, sealed_files, write_json

KINDS = (".pdf", ".png", ".csv")


def study_of(figure: str) -> str:
    return figure.partition("-")[0]


def is_current(plan: Plan, figure: str) -> bool:
    summary = plan.study(study_of(figure)).folder
    return is_whole(summary) and all(
        (plan.results / name).exists()
        and filecmp.cmp(summary / name, plan.results / name, shallow=False)
        for name in _files(summary, figure)
    )


def place(plan: Plan, figure: str) -> None:
    summary = plan.study(study_of(figure)).folder
    if not is_whole(summary):
        raise EcgflowError("Code, data or config changed after this job was planned; run again.")
    names, current = _files(summary, figure), plan.results / "current.json"
    shown = read_json(current)["folders"] if current.exists() else []
    if summary.relative_to(plan.results).as_posix() not in shown:
        # The report beside it is of other results. No file has this size, so the seal now fails.
        write_json(plan.results / CONTENTS, sealed_files(plan.results) | dict.fromkeys(names, -1))
    for name in names:
        with replacing(plan.results / name) as draft:
            shutil.copyfile(summary / name, draft)


def _files(summary: Path, figure: str) -> list[str]:
    known = [file.stem for file in summary.glob("figures/*.pdf")]
    if figure not in known:
        raise EcgflowError(f"Cannot draw an {unknown('figure', figure, known)}.")
    return [f"figures/{figure}{kind}" for kind in KINDS]
