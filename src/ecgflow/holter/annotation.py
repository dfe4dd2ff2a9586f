"""What `ecgflow.annotate` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.data.outputs import Outputs
from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.episodes import joined
from ecgflow.holter.files import ANNOTATOR, as_csv, as_wfdb
from ecgflow.holter.findings import Findings
from ecgflow.holter.limits import limits
from ecgflow.holter.page import duration, percent, render_page
from ecgflow.holter.periods import periods
from ecgflow.holter.rhythms import RHYTHMS
from ecgflow.holter.timeline import Timeline
from ecgflow.learning.labelling import Labelled
from ecgflow.storage import as_json

FORMAT = 1
PACKAGED_MODEL = Path(__file__).with_name("model")
SUFFIXES = ("beats.csv", ANNOTATOR, "summary.json", "html")
_FEW_BEATS = 10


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
    reader_notes: list[str]
    simulated_model: bool
    source: Callable[[], str]
    """Gives a digest of the input, by which `write` knows its own earlier results."""
    ecg: Ecg | None = None
    """None if the input held beat times alone."""
    start: time | None = None
    """The time of day at 0 s, if the file tells."""
    packaged_model: bool = False

    @property
    def beats(self) -> pd.DataFrame:
        """A row a beat: `sample` (at the recording's rate), `time_s`, `label` (its AAMI class),
        `confidence` (0 to 1), `rr_s` (NaN after an unreadable stretch), class probabilities, and
        `rhythm` (empty in an unreadable stretch).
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
        if self.ecg is None:
            return True
        return self.ecg.labelled.found.is_ecg or set(self.timeline.reasons) <= {"missing"}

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
        notes, count = list(self.reader_notes), len(self.beats)
        readable = self.timeline.readable_seconds
        if self.simulated_model:
            notes.append("The model was trained on simulated data: its labels support no claim.")
        if self.ecg and (rate := self.labelled.found.racing_rate):
            notes.append(
                f"The signal repeats about {round(rate, -1):.0f} times a minute, too fast for a "
                "human heart. If those are beats, most are missed and no rate or label holds; "
                "check the sampling rate."
            )
        if not self.is_ecg:
            return [*notes, "This signal is no ECG, or too noisy to be recognised as one."]
        if self.ecg is None:
            notes.append(
                "These labels come from timing alone, which cannot tell S from V for sure. "
                "A pause may be a beat that the device missed. Confirm any finding on an ECG."
            )
        if self.timeline.sustained is None:
            notes.append(
                "Atrial fibrillation and flutter were not assessed, since this model does not "
                "name them: the rhythm N does not rule them out."
            )
        if len(self.timeline.unreadable):
            why = "(flat, missing or noisy); beats there are missed, or labelled Q"
            notes.append(
                f"{self.seconds - readable:,.2f} s of {self.seconds:,.1f} s are unreadable "
                f"{why if self.ecg else '(gaps, or intervals that no heart makes)'}."
            )
        if count < _FEW_BEATS:
            notes.append(
                f"The {readable:.1f} s of readable signal hold too few beats ({count}) "
                "to compare with each other, so any labels are uncertain."
            )
        return notes

    @cached_property
    def periods(self) -> dict[str, Any]:
        """Rate, burden and HRV: `overall`, `hourly`, and with a start time `day` and `night`."""
        return periods(self.timeline, self.start)

    def write(self, folder: Path | str, recipe: str = "") -> Path:
        """Write `NAME.beats.csv`, `NAME.ecgflow`, `NAME.summary.json`; return `NAME.html`.

        By `recipe`, a cohort knows what is done; see `Outputs`.

        Raises:
            EcgflowError: If one is there already, unless this input gave it and it is unedited.
        """
        summary = as_json(self._about() | self.timeline.as_dict())
        contents = as_csv(self.beats), as_wfdb(self.timeline), summary, self._page().encode()
        outputs = Outputs(Path(folder, f"{self.name}.html"), self.source(), recipe)
        outputs.write({f"{self.name}.{s}": c for s, c in zip(SUFFIXES, contents, strict=True)})
        return outputs.page

    def _page(self) -> str:
        about, drawn = self._about() | {"name": self.name}, self.timeline
        if self.ecg is None:
            return render_page(about, drawn, joined(self.episodes))
        episodes = self.episodes
        if self.recording.skips:
            # The page draws the signal with any long gaps shortened, but tells the true time.
            drawn = drawn.off_clock(self.recording)
            episodes = drawn.episodes.assign(resumes=episodes["resumes"])
        return render_page(about, drawn, joined(episodes), (self.recording, self.labelled.signal))

    def _about(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "fs": self.timeline.fs,
            "seconds": self.seconds,
            "start_time": self.start,
            "leads": self.recording.lead_names if self.ecg else [],
            "timing_only": self.ecg is None,
            "is_ecg": self.is_ecg,
            "notes": self.notes,
            "limits": limits(self.packaged_model, self.ecg is None),
            **self.periods,
        }

    def _needed_ecg(self) -> Ecg:
        if self.ecg is None:
            raise EcgflowError(f"{self.name} holds beat times alone, and this needs an ECG.")
        return self.ecg
