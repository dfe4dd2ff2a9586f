"""What a user opens under `results/NAME`: the report, scores, figures, and DVC's views of them."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ecgflow.config.root import STUDIES
from ecgflow.report import summary
from ecgflow.report.published import Paper, Table, load_paper
from ecgflow.report.spreadsheets import spreadsheet_csv
from ecgflow.report.style import SIMULATED
from ecgflow.report.templates import render
from ecgflow.report.verdicts import VERDICTS, Assessment, Estimate, Evidence, assess
from ecgflow.seals import seal, sealed_files
from ecgflow.storage import read_versioned, replacing, write_json


@dataclass(frozen=True)
class Results:
    """A summary folder, as read."""

    folder: Path
    about: dict[str, Any]
    scores: pd.DataFrame
    """As text, so that they are passed on digit for digit."""

    @classmethod
    def read(cls, folder: Path) -> "Results":
        about = read_versioned(folder / summary.ABOUT, summary.FORMAT)
        return cls(folder, about, pd.read_csv(folder / summary.SCORES, dtype=str, na_filter=False))

    def image(self, figure: str) -> str:
        return b64encode((self.folder / summary.FIGURES / f"{figure}.png").read_bytes()).decode()

    def headline(self) -> dict[str, tuple[list[str], dict[str, dict[str, Estimate]]]]:
        """For each experiment, its metrics and each method's scores."""
        tables: dict[str, dict[str, dict[str, Estimate]]] = {}
        for row in self.about["headline"]:
            values = pd.Series([row["value"], row["ci_low"], row["ci_high"]], dtype=float)
            cells = tables.setdefault(row["experiment"], {}).setdefault(row["method"], {})
            cells[row["metric"]] = Estimate(*values)
        return {
            name: (list(dict.fromkeys(m for cells in rows.values() for m in cells)), rows)
            for name, rows in tables.items()
        }


@dataclass(frozen=True)
class Line:
    """A row of a paper's table."""

    title: str
    spread: float | None
    cells: list[tuple[float | None, Estimate | None]]


@dataclass(frozen=True)
class Comparison:
    """A paper's table, with those of our scores whose records and protocol are its own."""

    table: Table
    lines: list[Line]
    left_out: dict[str, list[str]]
    """By the reasons, the titles of the rows whose scores are left out; no titles if all are."""
    remarks: list[str]

    @property
    def paired(self) -> bool:
        """Whether any row has both a published value and ours, so that each needs a column."""
        return any(None not in cell for line in self.lines for cell in line.cells)


@dataclass(frozen=True)
class Section:
    """A study's part of the report: its paper's claims and tables, beside its own results."""

    study: str
    paper: Paper
    assessments: list[Assessment]
    results: Results | None = None
    comparisons: list[Comparison] = field(default_factory=list)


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
    sections = [_section(name, studies.get(name), config) for name in STUDIES]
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
    return pd.DataFrame(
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
            **(result.ours._asdict() if result.ours else dict.fromkeys(Estimate._fields)),
        }
        for one in sections
        for assessed in one.assessments
        for result in assessed.checks
    )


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


def _section(study: str, results: Results | None, config: Mapping[str, Any]) -> Section:
    paper = load_paper(study)
    if results is None:
        return Section(study, paper, [assess(paper, claim, None) for claim in paper.claims])
    records = {name: source["records"] for name, source in results.about["data"].items()}
    facts = {**config, "records": records, "records_used": results.about["records_used"]}
    evidence = Evidence(results.scores, facts, results.about["simulated"])
    assessments = [assess(paper, claim, evidence) for claim in paper.claims]
    comparisons = [_compare(paper, table, evidence) for table in paper.tables]
    return Section(study, paper, assessments, results, comparisons)


def _compare(paper: Paper, table: Table, evidence: Evidence) -> Comparison:
    cells = [
        [(value, evidence.score(where) if where else None) for where, value in table.cells(row)]
        for row in table.rows
    ]
    found = [[ours for _, ours in row if ours] for row in cells]
    every = [ours for row in found for ours in row]
    obstacles = ["These results have none of its scores."]
    if every:
        obstacles = evidence.obstacles(paper, table.needs, every)
    lines, left_out = [], {" ".join(obstacles): list[str]()} if obstacles else {}
    for row, own, scores in zip(table.rows, cells, found, strict=True):
        reasons = obstacles or (evidence.obstacles(paper, row.needs, scores) if scores else [])
        if reasons and not obstacles:
            left_out.setdefault(" ".join(reasons), []).append(row.title)
        shown = [(theirs, None if reasons else ours) for theirs, ours in own]
        if any(cell != (None, None) for cell in shown):
            lines.append(Line(row.title, row.spread, shown))
    remarks = paper.differences(table.remarks, evidence.facts) if not obstacles else []
    return Comparison(table, lines, left_out, remarks)
