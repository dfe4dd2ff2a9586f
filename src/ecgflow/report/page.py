"""What a user opens under `results/NAME`: the report, scores, figures, and DVC's views of them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ecgflow.config.root import STUDIES
from ecgflow.report import summary
from ecgflow.report.figure_data import spreadsheet_csv
from ecgflow.report.sections import Results, Section, section
from ecgflow.report.style import SIMULATED
from ecgflow.report.templates import render
from ecgflow.report.verdicts import VERDICTS
from ecgflow.seals import seal, sealed_files
from ecgflow.storage import replacing, write_json


def write_results(
    folder: Path,
    summaries: list[Path],
    left_out: Mapping[str, str],
    current: Mapping[str, Any],
    config: Mapping[str, Any],
) -> None:
    """Lay the studies' summaries out at fixed paths, sealed with `current` as `current.json`.

    `config` has the sections that made them, which decide what is comparable with the papers.
    """
    studies = {one.about["study"]: one for one in map(Results.read, summaries)}
    sections = [section(name, studies.get(name), config) for name in STUDIES]
    abouts = [study.about for study in studies.values()]
    earlier, written = sealed_files(folder), []
    # Until all is in place, nothing here may pass for the results of any config.
    (folder / "current.json").unlink(missing_ok=True)

    def write(name: str, content: bytes) -> None:
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
        written.append(folder / name)

    scores = pd.concat(study.scores for study in studies.values())
    write(summary.SCORES, scores.to_csv(index=False).encode())
    write("verdicts.csv", spreadsheet_csv(_verdict_table(sections)))
    for one in summaries:
        for name in sealed_files(one).keys() - {summary.ABOUT, summary.SCORES}:
            write(name, (one / name).read_bytes())

    simulated = any(about["simulated"] for about in abouts)
    page = render(
        __package__,
        "report.html",
        name=folder.name,
        sections=sections,
        abouts=abouts,
        sources=_sources(abouts),
        libraries=_libraries(abouts),
        verdicts=VERDICTS,
        left_out=left_out,
        warning=SIMULATED if simulated else "",
    )
    write("report.html", page.encode())

    headline = pd.DataFrame([row for about in abouts for row in about["headline"]]).round(6)
    names = headline[["study", "experiment", "method", "metric"]].agg(".".join, axis=1)
    headline = headline[["value", "ci_low", "ci_high"]].set_axis(names.rename("score"))
    write("headline.csv", headline.assign(simulated=simulated).to_csv().encode())
    metrics = {"simulated": simulated} | headline["value"].to_dict()
    for name, value in (("metrics.json", metrics), ("current.json", current)):
        write_json(folder / name, value)
        written.append(folder / name)
    for name in earlier:
        if folder / name not in written and re.fullmatch(r"\w+/[^/]+", name):
            (folder / name).unlink(missing_ok=True)
    seal(folder, written)


def _verdict_table(sections: list[Section]) -> pd.DataFrame:
    """A row for each check of each claim."""
    rows = [
        {
            "study": one.study,
            "claim": assessed.claim,
            "verdict": assessed.verdict,
            "why_not_comparable": " ".join(assessed.reasons),
            "remarks": " ".join(assessed.remarks),
            "check": result.check.title,
            "must": result.check.must,
            "bound": result.bound,
            "passes": result.passes if assessed.holds_as_run is not None else None,
            "published": result.published,
            **(result.ours._asdict() if result.ours else {}),
        }
        for one in sections
        for assessed in one.assessments
        for result in assessed.checks
    ]
    columns = dict.fromkeys([*rows[0], "value", "ci_low", "ci_high", "simulated"])
    return pd.DataFrame(rows, columns=list(columns))


def _sources(abouts: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each source once, with how many of its records each study used."""
    sources: dict[str, dict[str, Any]] = {}
    for about in abouts:
        for name, source in about["data"].items():
            uses = sources.setdefault(name, source | {"uses": {}})["uses"]
            uses[about["study"]] = source["records"]
    return sources


def _libraries(abouts: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Each library's versions: several, if it changed between two studies."""
    versions: dict[str, set[str]] = {}
    for about in abouts:
        for name, version in about["libraries"].items():
            versions.setdefault(name, set()).add(version)
    return {name: sorted(found) for name, found in versions.items()}
