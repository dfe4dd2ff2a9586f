"""A recording's page: one offline file, drawn as SVG."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from ecgflow.data.recording import Recording
from ecgflow.holter.charts import poincare, trend
from ecgflow.holter.episodes import BRIEF_BREAK_SECONDS
from ecgflow.holter.findings import LABELS
from ecgflow.holter.rhythms import PAUSE_SECONDS, RHYTHMS
from ecgflow.holter.strips import STRIP_SECONDS, TACHOGRAM_SECONDS, ecg_strip, tachogram
from ecgflow.holter.timeline import Timeline
from ecgflow.report.templates import render
from ecgflow.signal.conditioning import Conditioned

LISTED, EPISODES_LISTED = 10, 3
KINDS = ("V run", "V couplet", "S run", "S couplet", "pause")
_WHOLE_STRIPS = 6

Tables = dict[str, pd.DataFrame]


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{second:02d}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else clock(round(seconds))


def percent(value: float) -> str:
    """What is there is never shown as none."""
    return "<0.1%" if 0 < value < 0.1 else f"{value:.1f}%"


def render_page(
    about: Mapping[str, Any],
    timeline: Timeline,
    episodes: pd.DataFrame,
    ecg: tuple[Recording, Conditioned] | None = None,
) -> str:
    """`episodes` are joined across brief breaks. Without an `ecg`, strips show intervals."""
    found, beats = timeline.findings, timeline.beats
    longest = found.events.sort_values(["beats", "seconds"], ascending=False)
    events = {kind: longest[longest["kind"] == kind] for kind in KINDS}
    groups = dict(list(episodes.sort_values("seconds", ascending=False).groupby("rhythm")))
    by_rhythm = {name: groups[name] for name in RHYTHMS if name in groups}

    true_time: Callable[[float], float] = float
    width, draw = TACHOGRAM_SECONDS, partial(tachogram, beats=beats)
    if ecg:
        recording, signal = ecg
        true_time, width = recording.clock_seconds, STRIP_SECONDS
        draw = partial(ecg_strip, beats=beats, signal=signal, in_millivolts=recording.in_millivolts)
    if timeline.seconds <= _WHOLE_STRIPS * width:
        starts = range(0, math.ceil(timeline.seconds - 0.5) or 1, width)
        examples = [("The recording", start + width / 2) for start in starts]
    else:
        examples = [*_episodes(by_rhythm, width), *_examples(timeline, events, width)]
    # One moment is often the example of several things.
    titles: dict[float, list[str]] = {}
    for title, centre in examples:
        shared = next((at for at in titles if abs(at - centre) < width / 10), centre)
        titles.setdefault(shared, []).append(title)
    strips: list[dict[str, Any]] = [
        draw(centre) | {"title": "; ".join(names)} for centre, names in titles.items()
    ]

    def strip_of(seconds: float) -> int | None:
        showing = (n for n, strip in enumerate(strips, 1) if 0 <= seconds - strip["start"] < width)
        return next(showing, None)

    return render(
        __package__,
        "page.html",
        **{**about, "seconds": timeline.seconds},
        beats=found.counts,
        burden_percent=timeline.burden_percent,
        mean_heart_rate=found.mean_rate,
        unreadable=timeline.unreadable_table,
        labels=LABELS,
        rhythms=RHYTHMS,
        rates=found.heart_rate.dropna(),
        by_kind=events,
        by_rhythm=by_rhythm,
        chart=trend(timeline),
        poincare=None if ecg else poincare(beats),
        strips=strips,
        strip_of=strip_of,
        clock=lambda seconds: clock(true_time(seconds)),
        duration=duration,
        percent=percent,
        true_time=true_time,
        listed=LISTED,
        episodes_listed=EPISODES_LISTED,
        pause=PAUSE_SECONDS,
        brief_break=BRIEF_BREAK_SECONDS,
    )


def _from_onset(start: float, seconds: float, width: float) -> float:
    """The centre of a strip that shows how something began, and as much of it as fits."""
    return start + min(seconds / 2, width * 0.35)


def _episodes(by_rhythm: Tables, width: float) -> Iterator[tuple[str, float]]:
    for name, rows in by_rhythm.items():
        start, seconds = rows.iloc[0][["start_s", "seconds"]]
        yield f"Longest {RHYTHMS[name]}", _from_onset(start, seconds, width)


def _examples(timeline: Timeline, events: Tables, width: float) -> Iterator[tuple[str, float]]:
    """Each strip's title, and the time at its centre."""
    beats, rates = timeline.beats, timeline.findings.heart_rate
    groups = dict(list(beats[beats["confidence"] > 0].groupby("label")))
    for label, called in ((label, groups[label]) for label in LABELS if label in groups):
        # The median call, not the best one, shows what the labels are like.
        typical = called.sort_values("confidence").iloc[len(called) // 2]
        yield f"{label} beat of median confidence ({typical['confidence']:.2f})", typical["time_s"]
    for kind, rows in events.items():
        for event in rows[:1].itertuples():
            centre = _from_onset(event.start_s, event.seconds, width)
            yield f"A {kind}" if "couplet" in kind else f"Longest {kind}", centre
    if rates.notna().any():
        yield "Highest heart rate", rates.idxmax() - 2
        yield "Lowest heart rate", rates.idxmin() - 4
    noisy = timeline.unreadable_table.query("reason == 'noise'")
    if len(noisy):
        worst = (noisy["end_s"] - noisy["start_s"]).idxmax()
        yield "Longest stretch taken for noise", noisy["start_s"][worst] + 3
