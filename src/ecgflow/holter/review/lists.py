"""What a reviewer steps through: a group's beats, the least sure beats, and events."""

from typing import Any

import numpy as np
import pandas as pd

from ecgflow.holter.episodes import joined
from ecgflow.holter.findings import RATE_INTERVALS
from ecgflow.holter.review.apply import same_beat
from ecgflow.holter.rhythms import RHYTHMS
from ecgflow.holter.timeline import Timeline

_PAGE = 24
_MARGIN_SECONDS = 0.1


def event_table(timeline: Timeline) -> pd.DataFrame:
    """Couplets, runs, pauses, episodes, the extreme rates and unreadable stretches."""
    events = timeline.findings.events
    # An event's stretch holds the beats at both of its ends.
    events = events.assign(
        end_s=events["start_s"] + events["seconds"] + _MARGIN_SECONDS,
        start_s=(events["start_s"] - _MARGIN_SECONDS).clip(lower=0),
    )
    episodes = joined(timeline.episodes).assign(kind=lambda rows: rows["rhythm"].map(RHYTHMS))
    unreadable = timeline.unreadable_table[["start_s", "end_s"]]
    unreadable = unreadable.assign(kind="unreadable", seconds=np.diff(timeline.unreadable)[:, 0])
    rates, extremes = timeline.findings.heart_rate.dropna(), []
    if len(rates):
        for kind, at in (("highest rate", rates.idxmax()), ("lowest rate", rates.idxmin())):
            start = at - RATE_INTERVALS * 60 / (rate := rates.loc[[at]].iloc[0])
            extremes.append((kind, max(0, start - _MARGIN_SECONDS), at + _MARGIN_SECONDS, rate))
    rated = pd.DataFrame(extremes, columns=["kind", "start_s", "end_s", "rate"])
    table = pd.concat([events, episodes, rated, unreadable], ignore_index=True)
    numbers = dict.fromkeys(("start_s", "end_s", "seconds", "beats", "rate"), float)
    table = table[["kind", *numbers]].astype(numbers)
    inside = np.searchsorted(timeline.times, table[["start_s", "end_s"]].to_numpy())
    done = np.r_[0, np.cumsum(timeline.reviewed)][inside]
    reviewed = (np.diff(done) == np.diff(inside)) & (np.diff(inside) > 0)
    # Events that start together still need keys of their own.
    keys = table["start_s"] + 1e-6 * pd.factorize(table["kind"], sort=True)[0]
    return table.assign(reviewed=reviewed[:, 0], key=keys)


def beat_table(timeline: Timeline, model: Timeline) -> pd.DataFrame:
    """The beats by time, with `doubt`: the model's least sure beat has 0, whatever was edited."""
    ranks = np.empty(len(model.samples) + 1)
    ranks[model.called["confidence"].argsort(kind="stable")] = np.arange(len(model.samples))
    origins = same_beat(model.samples, timeline.samples, model.fs)
    doubt = np.where(origins < 0, len(ranks) + timeline.samples, ranks[origins])
    columns = ["time_s", "label", "confidence", "rr_s", "rhythm", "group", "reviewed"]
    return timeline.beats[columns].assign(doubt=doubt)


def page_of(items: pd.DataFrame, key: float | None, step: int) -> dict[str, Any]:
    """The page that holds the item `step` places from `key`, or else the first unreviewed one.

    An edit does not change the `key` by which `items` are ordered, so nobody loses their place.
    """
    order = items["key"].to_numpy().argsort()
    keys = items["key"].to_numpy()[order]
    if key is None:
        index = int(items["reviewed"].to_numpy()[order].argmin()) if len(items) else 0
    elif step > 0:
        index = int(np.searchsorted(keys, key, "right")) + step - 1
    else:
        index = int(np.searchsorted(keys, key)) + step
    ended = not 0 <= index < len(items)
    index = max(0, min(index, len(items) - 1))
    first = index - index % _PAGE
    shown = items.iloc[order[first : first + _PAGE]].to_dict("records")
    return {"total": len(items), "index": index, "first": first, "ended": ended, "items": shown}
