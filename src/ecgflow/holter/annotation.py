"""What `ecgflow.annotate` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.findings import Findings
from ecgflow.holter.notes import notes
from ecgflow.holter.periods import periods
from ecgflow.holter.plot import plot_stretch
from ecgflow.holter.results import write_results
from ecgflow.holter.review.overlays import cut_overlays
from ecgflow.holter.review.places import places_of
from ecgflow.holter.rhythms import RHYTHMS
from ecgflow.holter.stored import Facts, Origin, Stored
from ecgflow.holter.timeline import Timeline
from ecgflow.holter.wording import duration, encodable, percent
from ecgflow.learning.labelling import Labelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PACKAGED_MODEL = Path(__file__).with_name("model")


@dataclass(frozen=True)
class Ecg:
    recording: Recording
    labelled: Labelled


@dataclass(frozen=True)
class Annotation:
    """Times and intervals are in seconds."""

    name: str
    path: Path
    timeline: Timeline
    facts: Facts
    source: Callable[[], str]
    """Gives a digest of the input, by which `write` knows its own earlier results."""
    ecg: Ecg | None = None
    """None if the input held beat times alone."""
    given_fs: float | None = None

    @property
    def beats(self) -> pd.DataFrame:
        """A row a beat: `sample` (at the recording's rate), `time_s`, `label` (its AAMI class),
        `confidence` (0 to 1), `rr_s` (NaN after an unreadable stretch), class probabilities,
        `rhythm` (empty in an unreadable stretch), `group`, and `reviewed` (false).
        """
        return self.timeline.beats

    @property
    def episodes(self) -> pd.DataFrame:
        """A row for each stretch of a rhythm other than N: `rhythm`, `start_s`, `end_s`, `seconds`,
        `beats`, `rate`, and whether it `resumes` one that a brief unreadable stretch cut off.
        """
        return self.timeline.episodes

    @property
    def unreadable(self) -> pd.DataFrame:
        """`start_s`, `end_s`, and the `reason`: `missing` or `noise`."""
        return self.timeline.unreadable_table

    @property
    def findings(self) -> Findings:
        return self.timeline.findings

    @property
    def burden_percent(self) -> dict[str, float | None]:
        """`S` and `V`, of the beats; `AF` and `AFL`, of readable time, or None if not assessed."""
        return self.timeline.burden_percent

    @property
    def seconds(self) -> float:
        return self.timeline.seconds

    @property
    def recording(self) -> Recording:
        return self._needed_ecg().recording

    @property
    def labelled(self) -> Labelled:
        return self._needed_ecg().labelled

    @property
    def is_ecg(self) -> bool:
        """False for a signal that is something else. A flat one is only empty."""
        return self.facts.is_ecg

    @property
    def start(self) -> time | None:
        """The time of day at 0 s, if the file tells."""
        return self.facts.start

    @property
    def headline(self) -> str:
        """The beats by label, and any fibrillation or flutter, in one line."""
        counts, flutter = self.findings.counts, float(np.diff(self.timeline.flutter).sum())
        by_label = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        parts = [f"{sum(counts.values()):,} beats ({by_label})"]
        for key, name in (("AF", "AF"), ("AFL", "atrial flutter")):
            if burden := self.burden_percent[key]:
                parts.append(f"{name} for {percent(burden)} of readable time")
        if flutter:
            parts.append(f"{RHYTHMS['VFL']} for {duration(flutter)}")
        return "; ".join(parts)

    @cached_property
    def notes(self) -> list[str]:
        """Warnings for whoever reads the labels."""
        return notes(self.facts, self.timeline)

    @cached_property
    def periods(self) -> dict[str, Any]:
        """Rate, burden and HRV: `overall`, `hourly`, and with a start time `day` and `night`."""
        return periods(self.timeline, self.start)

    def plot(
        self, start: float = 0, seconds: float | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a stretch with its beats' labels; episodes and unreadable parts are shaded.

        Args:
            start: In seconds.
            seconds: By default, 10 of an ECG, or 300 of the RR intervals of beat times alone.
            ax: matplotlib axes to draw on. By default, those of a new pyplot figure.

        Example::

            result.plot(start=result.episodes["start_s"].iloc[0]).figure.savefig("onset.png")
        """
        recording = self.ecg.recording if self.ecg else None
        if seconds is None:
            seconds = 10 if recording else 300
        mark = " (by a model trained on simulated data)" if self.facts.simulated_model else ""
        tables = self.beats, self.episodes, self.unreadable
        return plot_stretch(self.name + mark, recording, self.seconds, start, seconds, ax, *tables)

    def __repr__(self) -> str:
        return f"<Annotation {encodable(self.name)}, {duration(self.seconds)}: {self.headline}>"

    def write(self, folder: Path | str, recipe: str = "") -> Path:
        """Write `NAME.beats.csv`, `NAME.ecgflow`, `NAME.summary.json`; return `NAME.html`.

        They follow any `NAME.edits.json` there. By `recipe`, a cohort knows what is done.

        Raises:
            EcgflowError: If one is there already, unless this input gave it and it is unedited.
        """
        line, ecg, overlays = self.timeline, None, None
        if self.ecg:
            ecg = recording, signal = self.recording, self.labelled.signal
            times = self.labelled.samples / recording.fs
            overlays = cut_overlays(signal.samples, signal.rate, times, line.called["group"])
        paths = places_of(self.path, Path(folder)) if self.path.name else []
        origin = Origin(self.source(), paths, self.given_fs, recipe)
        page = Path(folder, f"{self.name}.html")
        write_results(page, Stored(line, self.facts, origin, overlays), ecg)
        return page

    def _needed_ecg(self) -> Ecg:
        if self.ecg is None:
            raise EcgflowError(f"{self.name} holds beat times alone, and this needs an ECG.")
        return self.ecg
