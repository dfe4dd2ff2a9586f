"""Labelled beats and the breaks between them, from an ECG or from beat times alone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecgflow.data.recording import Recording
from ecgflow.holter.episodes import atrial_burden, beat_spans, find_episodes
from ecgflow.holter.findings import Findings, findings
from ecgflow.holter.rhythms import beat_rhythms, in_a_row
from ecgflow.signal.stretches import merged, no_stretches, touched, within, without

if TYPE_CHECKING:
    from ecgflow.learning.labelling import Labelled


@dataclass(frozen=True)
class Timeline:
    """Stretches are rows of start and end in seconds. Beats' arrays are as in `Labelled`."""

    fs: float
    seconds: float
    samples: np.ndarray
    intervals: np.ndarray
    called: dict[str, np.ndarray]
    sustained: np.ndarray | None
    unreadable: np.ndarray
    reasons: tuple[str, ...]
    found_flutter: np.ndarray = field(default_factory=no_stretches)

    @classmethod
    def of_recording(cls, recording: Recording, labelled: "Labelled") -> "Timeline":
        return cls(
            recording.fs,
            recording.length / recording.fs,
            labelled.samples,
            labelled.intervals,
            labelled.called,
            labelled.rhythm,
            labelled.found.unreadable,
            labelled.found.reasons,
            labelled.found.flutter,
        )

    def on_clock(self, recording: Recording) -> "Timeline":
        """With each gap that `recording` shortened at its full length."""
        return self._moved(recording.on_clock, recording.clock_length / self.fs)

    def off_clock(self, recording: Recording) -> "Timeline":
        """The reverse: by the recording's samples, as its signal is drawn."""
        return self._moved(recording.off_clock, recording.length / self.fs)

    def _moved(self, move: Callable[[np.ndarray], np.ndarray], seconds: float) -> "Timeline":
        unreadable, flutter = (
            (move(edges * self.fs) / self.fs).clip(max=seconds)
            for edges in (self.unreadable, self.found_flutter)
        )
        samples = move(self.samples)
        return replace(
            self, seconds=seconds, samples=samples, unreadable=unreadable, found_flutter=flutter
        )

    @cached_property
    def times(self) -> np.ndarray:
        return self.samples / self.fs

    @cached_property
    def flutter(self) -> np.ndarray:
        """Ventricular flutter or fibrillation, whether found in the signal or named by a model."""
        if self.sustained is None:
            return self.found_flutter
        spans = beat_spans(self.times, merged(self.unreadable, self.found_flutter), self.seconds)
        first, last = in_a_row(self.sustained == "VFL", np.ones(len(spans), bool)).T
        named = np.column_stack([spans[first, 0], spans[last, 1]])
        return without(merged(self.found_flutter, named), self.unreadable)

    @cached_property
    def spans(self) -> np.ndarray:
        return beat_spans(self.times, merged(self.unreadable, self.flutter), self.seconds)

    @cached_property
    def beats(self) -> pd.DataFrame:
        called, intervals = dict(self.called), self.intervals.copy()
        labels, confidence = called.pop("predicted"), called.pop("confidence")
        unread = confidence == 0
        intervals[1:][touched(self.flutter, self.times[:-1], self.times[1:])] = np.nan
        intervals[1:][unread[1:] | unread[:-1]] = np.nan
        rhythms = beat_rhythms(labels, intervals, self.sustained)
        rhythms[unread] = ""
        rhythms[within(self.flutter, self.times)] = "VFL"
        columns = {
            "sample": self.samples,
            "time_s": self.times,
            "label": labels,
            "confidence": confidence,
            "rr_s": intervals,
        }
        last = {name: called.pop(name) for name in ("group", "reviewed") if name in called}
        return pd.DataFrame(columns | called | {"rhythm": rhythms} | last)

    @cached_property
    def unreadable_table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.unreadable, columns=["start_s", "end_s"])
        return table.assign(reason=self.reasons)

    @property
    def readable_seconds(self) -> float:
        return self.seconds - float(np.diff(self.unreadable).sum())

    @property
    def reviewed(self) -> np.ndarray:
        return self.called.get("reviewed", np.zeros(len(self.samples), bool))

    @property
    def reviewed_percent(self) -> float:
        """Of the beats that are counted."""
        return 100 * int(self.reviewed.sum()) / max(1, sum(self.findings.counts.values()))

    @cached_property
    def findings(self) -> Findings:
        return findings(self.beats)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        return find_episodes(self.beats, self.spans, self.sustained, self.flutter, self.unreadable)

    @cached_property
    def burden_percent(self) -> dict[str, float | None]:
        assessed = self.sustained is not None and any(self.findings.counts.values())
        atrial = atrial_burden(self.episodes, self.readable_seconds) if assessed else {}
        return {**self.findings.burden_percent, "AF": None, "AFL": None, **atrial}

    def as_dict(self) -> dict[str, Any]:
        return {
            "unreadable": _records(self.unreadable_table) if self.reasons else [],
            "beats": self.findings.counts,
            "burden_percent": self.burden_percent,
            "mean_heart_rate": self.findings.mean_rate,
            "events": _records(self.findings.events),
            "episodes": _records(self.episodes),
        }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """pandas takes a millisecond even over an empty table, which most short recordings have."""
    return list(table.round(3).to_dict("records")) if len(table) else []
