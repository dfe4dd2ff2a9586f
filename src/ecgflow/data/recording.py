"""What every reader gives back, whatever the file's format."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path

import numpy as np

from ecgflow.errors import EcgflowError

LOWEST_RATE, HIGHEST_RATE = 100, 20_000
LONGEST_DAYS = 14
# Device clocks stray from their nominal rates, so rates this close count as the same.
RATE_TOLERANCE = 0.01

ReadStretch = Callable[[int, int], np.ndarray]


class RecordError(EcgflowError):
    """A record that cannot be read as it stands."""


class EmptySignal(RecordError):
    """The chosen signals hold no sample, though others may."""


@dataclass(frozen=True)
class Channel:
    index: int
    name: str
    to_millivolts: float | None
    """None if the unit is unknown, or is no voltage."""
    fs: float | None = None
    label: str = ""
    """The name as the file has it, where that may be personal and so is never shown."""


@dataclass(frozen=True)
class Recording:
    """The chosen leads of a file, read a stretch at a time."""

    path: Path
    fs: float
    length: int
    channels: list[Channel]
    notes: list[str]
    read_stored: ReadStretch
    """Gives a new array each time, in the file's own units."""
    skips: dict[int, int] = field(default_factory=dict)
    """Where a long gap has been shortened, and by how many samples."""
    start: time | None = None
    """The time of day at the first sample, if the file tells. Its date is never kept."""

    @property
    def lead_names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def in_millivolts(self) -> bool:
        return all(channel.to_millivolts for channel in self.channels)

    def on_clock(self, samples: np.ndarray) -> np.ndarray:
        """Positions as the file's clock has them, with every gap at its full length."""
        skipped = np.cumsum([0, *self.skips.values()])
        return np.asarray(samples + skipped[np.searchsorted(list(self.skips), samples, "right")])

    def clock_seconds(self, seconds: float) -> float:
        """As `on_clock`, for a time."""
        return seconds + sum(n for at, n in self.skips.items() if at <= seconds * self.fs) / self.fs

    @property
    def clock_length(self) -> int:
        return self.length + sum(self.skips.values())

    def off_clock(self, samples: np.ndarray) -> np.ndarray:
        """The reverse of `on_clock`."""
        for at, skipped in self.skips.items():
            samples = samples - np.clip(samples - at, 0, skipped)
        return samples

    def placed(self, labels: "Annotations") -> "Annotations":
        """Labels that count by the file's clock, at the positions of `read`."""
        beats, changes = map(self.off_clock, (labels.beat_samples, labels.rhythm_samples))
        return replace(labels, beat_samples=beats, rhythm_samples=changes)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples by leads, in mV if the unit is known; NaN where missing. Thread-safe."""
        start, stop = max(start, 0), min(stop, self.length)
        if start >= stop:
            return np.empty((0, len(self.channels)))
        with reading("signal"):
            values = np.asarray(self.read_stored(start, stop), dtype=float)
        values *= [channel.to_millivolts or 1.0 for channel in self.channels]
        return values


@dataclass(frozen=True)
class Annotations:
    """Reference labels, with positions in samples: WFDB's beat symbols, and each new rhythm."""

    beat_samples: np.ndarray
    beat_symbols: np.ndarray
    rhythm_samples: np.ndarray
    rhythms: np.ndarray

    def rhythm_at(self, samples: np.ndarray) -> np.ndarray:
        """The rhythm in force at each sample; empty before the first label."""
        changes_so_far = np.searchsorted(self.rhythm_samples, samples, "right")
        return np.asarray(np.concatenate([[""], self.rhythms])[changes_so_far])


@dataclass(frozen=True)
class Source:
    """A file whose header has been read, and whose leads are yet to be chosen."""

    channels: list[Channel]
    load: Callable[[list[Channel]], Recording]
    noun: str = "signal"
    """What a channel without a standard name is called, before its number."""


def known_start(start: time | None) -> time | None:
    """Midnight to the second is what recorders and anonymisers write for an unknown time."""
    whole = start and time(start.hour, start.minute, start.second)
    return None if whole == time() else whole


def same_rate(first: float, second: float) -> bool:
    return abs(first - second) <= RATE_TOLERANCE * second


def rate_is_supported(fs: float) -> bool:
    return same_rate(fs, min(max(fs, LOWEST_RATE), HIGHEST_RATE))


def check_limits(fs: float, length: int = 0) -> None:
    if not rate_is_supported(fs):
        raise RecordError(
            f"a rate of {fs:g} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE:,} Hz; "
            "check the rate, or export the ECG at one in that range"
        )
    days = length / fs / 86_400
    if days > LONGEST_DAYS:
        raise RecordError(
            f"it spans {days:,.1f} days, and the limit is {LONGEST_DAYS} days; split it into parts"
        )


def check_given_rate(given: float | None, own: float) -> None:
    if given is not None and not same_rate(given, own):
        raise RecordError(
            f"--fs {given:g} contradicts the file's own rate of {own:g} Hz; "
            "leave out --fs, or correct the file"
        )


def unread_format(name: str) -> RecordError:
    return RecordError(
        f"it is {name}, which ecgflow does not read; export or unpack the ECG as CSV, EDF or WFDB"
    )


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Turn a library's failure into a `RecordError`, without its text, which may quote the file."""
    try:
        yield
    except (MemoryError, RecordError):
        raise
    except Exception as error:  # The libraries raise many kinds on a malformed file.
        if isinstance(error, OSError) and error.errno:
            raise RecordError(f"cannot read its {part} ({os.strerror(error.errno)})") from None
        raise RecordError(
            f"cannot read its {part}, which is malformed or cut short; copy or export it again"
        ) from None
