"""A stretch of a recording with its labels, in matplotlib: the `plot()` of results and records."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.wording import encodable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# As on the pages.
_COLOURS = {"N": "#555555", "S": "#0072b2", "V": "#c44d00", "F": "#00805d", "Q": "#a0508a"}
_RHYTHM, _UNREADABLE = "#6a3d9a", "#8a8a8a"
_MOST_LETTERS = 60
_NARROWEST_NAMED = 0.04
"""The least share of the plot that a rhythm must fill to have room for its name."""


def new_axes(leads: list[int]) -> list["Axes"]:
    """A panel for each count of leads. They are pyplot's, so a notebook or `show()` shows them."""
    from matplotlib import pyplot  # Slow to load, and the commands do without.

    heights = [1.4 + 0.6 * max(count, 2) for count in leads]
    figure = pyplot.figure(figsize=(10, sum(heights)), layout="constrained")
    return list(figure.subplots(len(leads), height_ratios=heights, squeeze=False)[:, 0])


def plot_stretch(
    title: str,
    recording: Recording | None,
    total_seconds: float,
    start: float,
    seconds: float,
    ax: "Axes | None",
    beats: pd.DataFrame | None = None,
    episodes: pd.DataFrame | None = None,
    unreadable: pd.DataFrame | None = None,
) -> "Axes":
    """The leads of `recording`, or without one the RR intervals. Tables are as in `Annotation`."""
    if not (0 <= start < total_seconds and seconds > 0):
        raise EcgflowError(
            f"Give a `start` from 0 to below {total_seconds:g} s, and `seconds` above 0."
        )
    stop = min(start + seconds, total_seconds)
    ax = ax or new_axes([len(recording.channels) if recording else 1])[0]
    if recording:
        _draw_leads(ax, recording, start, stop)
    if beats is not None:
        shown = beats[beats["time_s"].between(start, stop)]
        if recording:
            _draw_labels(ax, shown)
        else:
            _draw_intervals(ax, shown)
    if episodes is not None:
        _shade(ax, episodes, "rhythm", _RHYTHM, start, stop)
    if unreadable is not None:
        _shade(ax, unreadable, "reason", _UNREADABLE, start, stop)
    ax.set(xlim=(start, stop), xlabel="Time (s)")
    ax.ticklabel_format(axis="x", useOffset=False)
    title = textwrap.fill(encodable(title), 110)
    ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_leads(ax: "Axes", recording: Recording, start: float, stop: float) -> None:
    """One below another, on one scale. Times are the file's, with gaps at their full length."""
    ticks = np.arange(math.floor(start * recording.fs), math.ceil(stop * recording.fs))
    ticks = ticks[ticks < recording.clock_length]
    stored = recording.off_clock(ticks)
    values = recording.read(stored[0], stored[-1] + 1)[stored - stored[0]]
    values[recording.on_clock(stored) != ticks] = np.nan
    leads = np.ma.masked_invalid(values)
    leads -= np.ma.median(leads, axis=0)
    above, below = leads.max(axis=0).filled(0), -leads.min(axis=0).filled(0)
    span = (above + below).max() or 1.0
    levels = -np.cumsum([0, *(below[:-1] + above[1:] + span / 4)])
    ax.plot(ticks / recording.fs, leads.filled(np.nan) + levels, color="black", linewidth=0.7)
    ax.set_yticks(levels, recording.lead_names, parse_math=False)
    bottom, top = levels[-1] - below[-1], above[0]
    room = span * min(len(levels), 2) / 5
    ax.set_ylim(bottom - room, top + room)
    if recording.in_millivolts:
        size = 10.0 ** math.floor(math.log10(span))
        beside = ax.get_yaxis_transform()
        ax.vlines(1.005, bottom, bottom + size, "black", transform=beside, clip_on=False)
        ax.text(1.01, bottom + size / 2, f"{size:g} mV", transform=beside, va="center")


def _draw_labels(ax: "Axes", beats: pd.DataFrame) -> None:
    """A letter above each beat; where there is no room for that, a tick and a legend."""
    above = ax.get_xaxis_transform()
    if len(beats) <= _MOST_LETTERS:
        for time, label in zip(beats["time_s"], beats["label"], strict=True):
            ax.text(
                time, 0.99, label, color=_COLOURS[label], transform=above, ha="center", va="top"
            )
        return
    for label, colour in _COLOURS.items():
        if len(times := beats.loc[beats["label"] == label, "time_s"]):
            heights = np.full(len(times), 0.92 if label == "N" else 0.97)
            ax.plot(times, heights, "|", color=colour, label=label, transform=above)
    _legend(ax)


def _draw_intervals(ax: "Axes", beats: pd.DataFrame) -> None:
    ax.plot(beats["time_s"], beats["rr_s"], color="#cccccc", linewidth=0.7)
    for label, colour in _COLOURS.items():
        if len(own := beats[beats["label"] == label]):
            ax.plot(own["time_s"], own["rr_s"], ".", color=colour, label=label)
    ax.set_ylabel("RR interval (s)")
    ax.margins(y=0.2)
    if len(beats):
        _legend(ax)


def _legend(ax: "Axes") -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=0.5)


def _shade(
    ax: "Axes", spans: pd.DataFrame, column: str, colour: str, start: float, stop: float
) -> None:
    shown = spans[(spans["end_s"] > start) & (spans["start_s"] < stop)]
    lefts, rights = shown["start_s"].clip(lower=start), shown["end_s"].clip(upper=stop)
    for left, right, name in zip(lefts, rights, shown[column], strict=True):
        ax.axvspan(left, right, color=colour, alpha=0.12, linewidth=0)
        if right - left >= _NARROWEST_NAMED * (stop - start):
            place = ax.get_xaxis_transform()
            ax.text((left + right) / 2, 0.02, name, color=colour, transform=place, ha="center")
