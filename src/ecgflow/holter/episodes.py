"""Stretches of one rhythm, and the share of readable time that atrial ones take."""

import numpy as np
import pandas as pd

from ecgflow.holter.rhythms import ATRIAL, PAUSE_SECONDS, RHYTHMS, in_a_row
from ecgflow.signal.stretches import touched

BRIEF_BREAK_SECONDS = 60
"""A lasting rhythm on both sides of an unreadable stretch no longer than this is taken to go on."""
_LASTING = (*ATRIAL, "VFL", "P")
_RUNS = ("VT", "IVR", "SVTA", "P")


def beat_spans(times: np.ndarray, breaks: np.ndarray, seconds: float) -> np.ndarray:
    """Rows of the time that each beat stands for: halfway to its neighbours, or up to a break."""
    starts, ends = np.r_[0, breaks[:, 1]], np.r_[breaks[:, 0], seconds]
    part = np.searchsorted(breaks[:, 1], times, "right")
    spans = np.column_stack([starts[part], ends[part]])
    neighbours = ~touched(breaks, times[:-1], times[1:])
    halfway = ((times[:-1] + times[1:]) / 2)[neighbours]
    spans[1:, 0][neighbours] = spans[:-1, 1][neighbours] = halfway
    return spans.clip(times[:, None] - PAUSE_SECONDS, times[:, None] + PAUSE_SECONDS)


def find_episodes(
    beats: pd.DataFrame,
    spans: np.ndarray,
    sustained: np.ndarray | None,
    flutter: np.ndarray,
    unreadable: np.ndarray,
) -> pd.DataFrame:
    """A row for each stretch of a rhythm other than N, by its start. None spans a NaN in `rr_s`.

    The atria go on fibrillating through a ventricular run or pacing, so those lie inside an atrial
    episode and do not end it. No other episodes overlap.
    """
    rhythms, intervals = beats["rhythm"].to_numpy("U4"), beats["rr_s"].to_numpy()
    times = beats["time_s"].to_numpy()
    tables, read_times = [], times[rhythms != ""]
    for name in RHYTHMS:
        if name == "VFL":
            edges, count, rate = flutter, 0, np.nan
        else:
            marked = rhythms == name
            if name in ATRIAL and sustained is not None:
                marked = (sustained == name) & ~np.isin(rhythms, ("", "VFL"))
            linked = intervals < (PAUSE_SECONDS if name in _RUNS else np.inf)
            first, last = in_a_row(marked, linked).T
            edges, count = np.column_stack([spans[first, 0], spans[last, 1]]), last - first + 1
            elapsed = times[last] - times[first]
            rate = 60 * (count - 1) / np.where(elapsed > 0, elapsed, np.nan)
        columns = {
            "rhythm": np.full(len(edges), name),
            "start_s": edges[:, 0],
            "end_s": edges[:, 1],
            "seconds": edges[:, 1] - edges[:, 0],
            "beats": np.full(len(edges), count),
            "rate": np.full(len(edges), rate),
            "resumes": _resumes(edges, unreadable, read_times) & (name in _LASTING),
        }
        tables.append(columns)
    whole = {column: np.concatenate([table[column] for table in tables]) for column in tables[0]}
    order = whole["start_s"].argsort(kind="stable")
    return pd.DataFrame({column: values[order] for column, values in whole.items()})


def _resumes(edges: np.ndarray, unreadable: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether only a brief unreadable stretch, and no readable beat, parts each from the last."""
    ended, begun = edges[:-1, 1], edges[1:, 0]
    resumes = np.zeros(len(edges), bool)
    resumes[1:] = (
        touched(unreadable, ended, begun)
        & (begun - ended <= BRIEF_BREAK_SECONDS)
        & (np.searchsorted(times, ended, "right") >= np.searchsorted(times, begun))
    )
    return resumes


def joined(episodes: pd.DataFrame) -> pd.DataFrame:
    """As a reader counts them: each with those that resume it. `seconds` is the readable time."""
    if not episodes["resumes"].any():
        return episodes
    number = (~episodes["resumes"]).groupby(episodes["rhythm"]).cumsum().rename("number")
    intervals = (episodes["beats"] - 1).clip(lower=0)
    parts = episodes.assign(intervals=intervals, minutes=intervals / episodes["rate"])
    sums = dict.fromkeys(("seconds", "beats", "intervals", "minutes"), "sum")
    whole = parts.groupby(["rhythm", number]).agg({"start_s": "min", "end_s": "max"} | sums)
    whole["rate"] = whole.pop("intervals") / whole.pop("minutes")
    return whole.reset_index("rhythm").sort_values("start_s", ignore_index=True)


def atrial_burden(episodes: pd.DataFrame, readable_seconds: float) -> dict[str, float]:
    """The percentage of readable time in atrial fibrillation, and in atrial flutter."""
    rhythms, seconds = (episodes[name].to_numpy() for name in ("rhythm", "seconds"))
    return {
        key: round(100 * float(seconds[rhythms == name].sum()) / readable_seconds, 6)
        for key, name in (("AF", "AFIB"), ("AFL", "AFL"))
    }
