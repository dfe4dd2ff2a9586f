"""A study's summary folder: its scores, figures and notes."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ecgflow.cache.entry import META, CacheEntry
from ecgflow.config.schema import Source
from ecgflow.evaluation.scores import COLUMNS
from ecgflow.report.figure_data import figure_data
from ecgflow.report.spreadsheets import spreadsheet_csv
from ecgflow.report.style import save_figure
from ecgflow.storage import read_json, write_json

FORMAT = 1
ABOUT, SCORES, FIGURES = "summary.json", "scores.csv", "figures"
SCORE_COLUMNS = [*COLUMNS, "simulated"]


@dataclass
class Summary:
    folder: Path
    sources: Mapping[str, Source]
    simulated: bool
    notes: list[str] = field(default_factory=list)
    captions: dict[str, str] = field(default_factory=dict)
    headline: list[dict[str, Any]] = field(default_factory=list)
    pages: dict[str, str] = field(default_factory=dict)
    records_used: dict[str, int] = field(default_factory=dict)
    """By experiment."""

    def may_show(self, entry: CacheEntry) -> bool:
        return self.sources[entry.source].redistributable

    def add_scores(
        self, scores: pd.DataFrame, headline: pd.DataFrame, used: Mapping[str, list[CacheEntry]]
    ) -> None:
        """`used` has each experiment's records."""
        simulated = {
            experiment: any(self.sources[entry.source].simulated for entry in entries)
            for experiment, entries in used.items()
        }
        marked = scores.assign(simulated=scores["experiment"].map(simulated))
        marked[SCORE_COLUMNS].to_csv(self.folder / SCORES, index=False, float_format="%.6g")
        self.records_used = {experiment: len(entries) for experiment, entries in used.items()}
        self.headline = headline.to_dict("records")
        for entry in {e.id: e for entries in used.values() for e in entries}.values():
            notes = read_json(entry.folder / META)["notes"]
            self.notes += [f"{entry.id} {note}." for note in notes]

    def add_figure(self, name: str, figure: Figure, caption: str) -> None:
        (self.folder / FIGURES).mkdir(exist_ok=True)
        files = [self.folder / FIGURES / f"{name}.{kind}" for kind in ("png", "pdf")]
        save_figure(figure, *files, simulated=self.simulated)
        data = figure_data(figure).assign(simulated=self.simulated)
        (self.folder / FIGURES / f"{name}.csv").write_bytes(spreadsheet_csv(data))
        self.captions[name] = caption

    def add_page(self, name: str, file: Path, caption: str) -> None:
        """Copy a page that is to lie at `results/NAME/name`, linked from the report."""
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, self.folder / name)
        self.pages[name] = caption

    def finish(self, **about: Any) -> None:
        for name in ("headline", "captions", "notes", "pages", "records_used"):
            about[name] = getattr(self, name)
        write_json(self.folder / ABOUT, {"format": FORMAT, "made": time.time(), **about})
