"""What the reference annotations say that a monitor should find, and how its alerts compare."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ecgflow.config.anomaly import Rules
from ecgflow.data.annotations import AAMI
from ecgflow.data.recording import Annotations
from ecgflow.monitor.alerts import (
    ABNORMAL,
    ATRIAL_FIBRILLATION,
    BRADYCARDIA,
    PAUSE,
    RATE_BEATS,
    RUN_BEATS,
    RUN_INTERVAL,
    TACHYCARDIA,
    VENTRICULAR_FIBRILLATION,
    VENTRICULAR_TACHYCARDIA,
    Alert,
)

COLUMNS = ["row", "kind", "start_s", "end_s", "hit", "sinus", "delay_s"]
GRACE_SECONDS, LONG_SECONDS = 10.0, 10.0
_ATRIAL_SECONDS = 60.0
# A pause this near the alert's limit makes the alert true.
_NEAR_PAUSE_SECONDS = 2.8
# Without beat labels, only these say that an alert of a rate is true.
_RHYTHMS_OF_RATE = {BRADYCARDIA: ("SBR",), TACHYCARDIA: ("SVTA",)}
_KIND_OF_RHYTHM = {
    "VT": VENTRICULAR_TACHYCARDIA,
    "VF": VENTRICULAR_FIBRILLATION,
    "VFL": VENTRICULAR_FIBRILLATION,
    "ASYS": PAUSE,
}


@dataclass(frozen=True)
class Reference:
    """Times are in seconds."""

    beat_times: np.ndarray
    beat_classes: np.ndarray
    rhythm_edges: np.ndarray
    """Each rhythm's start, then the recording's end."""
    rhythms: np.ndarray
    artefacts: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """Rows of start and end, where augmentation has put an artefact in place of every lead."""

    @classmethod
    def of(cls, labels: Annotations, length: int, fs: float) -> Self:
        classes = np.array([AAMI[symbol] for symbol in labels.beat_symbols], str)
        edges = np.r_[labels.rhythm_samples, length] / fs
        return cls(labels.beat_samples / fs, classes, edges, labels.rhythms)

    def spans(self, *rhythms: str) -> np.ndarray:
        """Rows of start and end."""
        edges = self.rhythm_edges
        return np.c_[edges[:-1], edges[1:]][np.isin(self.rhythms, rhythms)]

    def labelled(self, kind: str) -> np.ndarray:
        return self.spans(*(rhythm for rhythm, own in _KIND_OF_RHYTHM.items() if own == kind))

    def runs(self) -> np.ndarray:
        """Three or more ventricular beats in a row, at over 100 a minute."""
        times, reach = self.beat_times, RUN_BEATS - 1
        counts = np.r_[0, np.cumsum(self.beat_classes == "V")]
        fast = times[reach:] - times[:-reach] < reach * RUN_INTERVAL
        firsts = np.flatnonzero(fast & (counts[RUN_BEATS:] - counts[:-RUN_BEATS] == RUN_BEATS))
        starts = np.diff(firsts, prepend=-np.inf) > reach
        ends = np.diff(firsts, append=np.inf) > reach
        return np.c_[times[firsts[starts]], times[firsts[ends] + reach]]

    def pauses(self) -> np.ndarray:
        times = self.beat_times
        gaps = np.c_[times[:-1], times[1:]][np.diff(times) >= _NEAR_PAUSE_SECONDS]
        # Flutter has no labelled beats either.
        flutter = self.labelled(VENTRICULAR_FIBRILLATION)
        return gaps[np.array([not _near(flutter, gap.mean(), 0) for gap in gaps], bool)]

    def rates(self, kind: str, limit: float) -> np.ndarray:
        """Where the beats are, to within 5%, slow or fast enough for an alert of that kind."""
        times, reach = self.beat_times, RATE_BEATS[kind] - 1
        spans = np.c_[times[:-reach], times[reach:]]
        ratio = 60 * reach / np.ptp(spans, axis=1) / limit
        return spans[ratio < 1.05 if kind == BRADYCARDIA else ratio > 0.95]

    def urgent(self) -> np.ndarray:
        return np.vstack([self.spans(*_KIND_OF_RHYTHM), self.runs(), self.pauses()])


def compare(alerts: list[Alert], reference: Reference, rules: Rules) -> pd.DataFrame:
    """A row for each alert, each event to be found, and the time watched.

    `hit` says that an alert was true or an event was found. `sinus` marks sinus rhythm.
    """
    sinus, urgent = reference.spans("N"), reference.urgent()
    ectopic = reference.beat_times[np.isin(reference.beat_classes, list("SVF"))]
    rates = {
        kind: [reference.rates(kind, getattr(rules, kind)), reference.spans(*rhythms)]
        for kind, rhythms in _RHYTHMS_OF_RATE.items()
    }
    atrial, rows = reference.spans("AFIB", "AFL"), []
    for alert in alerts:
        if alert.level == "urgent":
            hit = _near(
                np.vstack([urgent, *rates.get(alert.kind, ())]), alert.time_s, GRACE_SECONDS
            )
        elif alert.kind == ATRIAL_FIBRILLATION:
            hit = _near(atrial, alert.time_s, GRACE_SECONDS) or _near(atrial, alert.onset_s, 0)
        elif alert.kind == ABNORMAL and len(reference.beat_times):
            hit = _near(np.c_[ectopic, ectopic], alert.onset_s, 1.0)
        else:
            continue
        in_sinus = _near(sinus, alert.time_s, 0)
        rows.append((alert.level, alert.kind, alert.time_s, alert.until_s, hit, in_sinus, np.nan))

    episodes = np.vstack(
        [reference.labelled(VENTRICULAR_TACHYCARDIA), reference.labelled(VENTRICULAR_FIBRILLATION)]
    )
    pauses = np.vstack([reference.labelled(PAUSE), reference.pauses()])
    ventricular = (VENTRICULAR_TACHYCARDIA, VENTRICULAR_FIBRILLATION)
    for kind, spans, kinds in (
        ("episode", episodes[np.ptp(episodes, axis=1) >= LONG_SECONDS], ventricular),
        ("run", reference.runs(), ventricular),
        ("pause", pauses[np.ptp(pauses, axis=1) >= 3], (PAUSE,)),
        (
            "atrial_episode",
            atrial[np.ptp(atrial, axis=1) >= _ATRIAL_SECONDS],
            (ATRIAL_FIBRILLATION,),
        ),
        ("ectopic_beat", np.c_[ectopic, ectopic], (ABNORMAL,)),
    ):
        held = np.array([(a.time_s, a.until_s) for a in alerts if a.kind in kinds]).reshape(-1, 2)
        # Episodes of one kind do not overlap, but those of two may.
        held = held[np.argsort(held[:, 1])]
        earliest = np.r_[np.minimum.accumulate(held[::-1, 0])[::-1], np.inf]
        delays = (earliest[np.searchsorted(held[:, 1], spans[:, 0])] - spans[:, 0]).clip(0)
        limit = {"ectopic_beat": 1.5, "atrial_episode": _ATRIAL_SECONDS}.get(kind, GRACE_SECONDS)
        rows += [
            ("event", kind, start, end, delay <= limit, False, delay)
            for (start, end), delay in zip(spans.tolist(), delays.tolist(), strict=True)
        ]
    total, in_sinus = reference.rhythm_edges[-1], np.ptp(sinus, axis=1).sum()
    rows += [
        ("watched", "", 0.0, in_sinus, False, True, np.nan),
        ("watched", "", 0.0, total - in_sinus, False, False, np.nan),
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _near(spans: np.ndarray, time: float, margin: float) -> bool:
    return bool(np.any((spans[:, 0] - margin <= time) & (time <= spans[:, 1] + margin)))
