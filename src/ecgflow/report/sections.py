"""A study's part of the report: its paper's claims and tables beside its own scores and figures."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ecgflow.report import summary
from ecgflow.report.published import Paper, Table, load_paper
from ecgflow.report.verdicts import Assessment, Estimate, Evidence, assess
from ecgflow.storage import read_versioned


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
    notes: list[int]
    """Numbers of the footnotes that say why it is not comparable."""


@dataclass(frozen=True)
class Comparison:
    table: Table
    lines: list[Line]
    obstacles: list[str]
    """Why none of it is comparable."""
    footnotes: list[str]
    remarks: list[str]

    @property
    def paired(self) -> list[bool]:
        """For each column, whether any row has a published value and a place for ours."""
        columns = zip(*map(self.table.cells, self.table.rows), strict=True)
        return [any(where and value is not None for where, value in one) for one in columns]


@dataclass(frozen=True)
class Section:
    study: str
    paper: Paper
    assessments: list[Assessment]
    results: Results | None = None
    comparisons: list[Comparison] = field(default_factory=list)


def section(study: str, results: Results | None, config: Mapping[str, Any]) -> Section:
    paper = load_paper(study)
    if results is None:
        return Section(study, paper, [assess(paper, claim, None) for claim in paper.claims])
    records = {name: source["records"] for name, source in results.about["data"].items()}
    evidence = Evidence(results.scores, {**config, "records": records}, results.about["simulated"])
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
    footnotes: dict[str, int] = {}
    lines = []
    for row, own, scores in zip(table.rows, cells, found, strict=True):
        reasons = evidence.obstacles(paper, row.needs, scores) if scores else []
        notes = [footnotes.setdefault(r, len(footnotes) + 1) for r in reasons if r not in obstacles]
        lines.append(Line(row.title, row.spread, own, notes))
    remarks = paper.differences(table.remarks, evidence.facts) if not obstacles else []
    return Comparison(table, lines, obstacles, list(footnotes), remarks)
