"""What labelled beats add up to: heart rate, burden, couplets, runs and pauses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecgflow.holter.rhythms import PAUSE_SECONDS, in_a_row

LABELS = {
    "N": "normal or bundle-branch block",
    "S": "supraventricular ectopic",
    "V": "ventricular ectopic",
    "F": "fusion",
    "Q": "paced or unclassified",
}
RATE_INTERVALS = 8


@dataclass(frozen=True)
class Findings:
    counts: dict[str, int]
    """Beats by label, without those in unreadable stretches, which may be no beats at all."""
    heart_rate: pd.Series
    """Beats a minute over the last few intervals, by time; NaN where one is unknown."""
    mean_rate: float
    """Beats a minute."""
    events: pd.DataFrame
    """`kind`, `start_s`, `seconds`, `beats` and `rate` of each couplet, run and pause."""

    @property
    def burden_percent(self) -> dict[str, float]:
        total = max(1, sum(self.counts.values()))
        return {name: 100 * self.counts[name] / total for name in "SV"}


def findings(beats: pd.DataFrame) -> Findings:
    """No event or rate spans an unreadable stretch or flutter, where `rr_s` is NaN."""
    labels, times, intervals = (beats[name].to_numpy() for name in ("label", "time_s", "rr_s"))
    events = []
    for label in "VS":
        for first, last in in_a_row(labels == label, intervals < PAUSE_SECONDS, 2).tolist():
            count, seconds = last - first + 1, times[last] - times[first]
            kind = f"{label} {'couplet' if count == 2 else 'run'}"
            events.append(
                (kind, times[first], seconds, count, 60 * (count - 1) / max(seconds, 0.1))
            )
    for beat in np.flatnonzero(intervals >= PAUSE_SECONDS):
        events.append(("pause", times[beat - 1], intervals[beat], 0, np.nan))
    events.sort(key=lambda event: event[1])
    known = pd.Series(intervals.astype(float).clip(min=0.1), times)
    counted = labels[beats["confidence"].to_numpy() > 0]
    return Findings(
        counts={name: int(np.sum(counted == name)) for name in LABELS},
        heart_rate=60 / known.rolling(RATE_INTERVALS).mean(),
        mean_rate=60 / known.mean(),
        events=pd.DataFrame(events, columns=["kind", "start_s", "seconds", "beats", "rate"]),
    )
