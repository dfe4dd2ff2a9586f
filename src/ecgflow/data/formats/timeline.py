"""Find the rate and the gaps in a column of times, which may be rounded, batched or jittered.

Samples are taken to be evenly spaced. A time's lateness is how far it is behind that even
spacing: rounding and jitter make lateness wobble, and only a gap raises it for good.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ecgflow.data.recording import Channel, ReadStretch, RecordError, Recording

_CHUNK_ROWS, _MARGIN_ROWS = 1 << 18, 1 << 14
_FITTED_PER_CHUNK = 4096
# Rounding to the millisecond makes jumps of up to this size.
_ROUNDING_SECONDS = 0.0011
_LASTING_SECONDS, _LASTING_STAMPS = 4.0, 8
_BACKWARD_SECONDS = 2.0
# Gaps keep their length up to an hour in all, or four times the length of the samples.
KEPT_GAP_SECONDS, _KEPT_GAPS_A_SAMPLE, _SHORTENED_SECONDS = 3600, 4, 10


class UnusableTimes(RecordError):
    """The times describe no even sampling. The message completes "its time column ..."."""


@dataclass(frozen=True)
class Runs:
    """Where each unbroken run of stored samples lies in the recording."""

    bounds: np.ndarray
    """The first stored sample of each run, then the number stored."""
    shifts: np.ndarray
    """How many samples are left out before each run, in all."""

    @classmethod
    def unbroken(cls, stored: int) -> "Runs":
        return cls(np.array([0, stored]), np.array([0]))

    @property
    def length(self) -> int:
        return int(self.bounds[-1] + self.shifts[-1])

    def recording(
        self, path: Path, fs: float, chosen: list[Channel], notes: list[str], read: ReadStretch
    ) -> Recording:
        """The longest gaps are shortened, if time and memory would otherwise go mostly on them."""
        gaps, least = np.diff(self.shifts, prepend=0), round(_SHORTENED_SECONDS * fs)
        most = max(KEPT_GAP_SECONDS * fs, _KEPT_GAPS_A_SAMPLE * self.bounds[-1])
        order = np.argsort(gaps, kind="stable")
        cut = np.sort(order[(np.cumsum(gaps[order]) > most) & (gaps[order] > least)])
        skipped, gaps[cut] = gaps[cut] - least, least
        runs = Runs(self.bounds, gaps.cumsum())
        middles = runs.bounds[cut] + runs.shifts[cut] - least // 2
        if count := len(gaps) - 1:
            notes = [
                *notes,
                f"The file's times leave {count:,} gap{'s' * (count > 1)} of "
                f"{self.shifts[-1] / fs:,.3f} s in all, starting at {self.bounds[1] / fs:,.3f} s; "
                "the samples there count as missing.",
            ]
        if len(cut):
            notes.append(f"The longest gaps are shortened to {_SHORTENED_SECONDS} s where drawn.")
        skips = dict(zip(middles.tolist(), skipped.tolist(), strict=True))
        return Recording(
            path, fs, runs.length, chosen, notes, runs.with_gaps(read, len(chosen)), skips
        )

    def with_gaps(self, read_stored: ReadStretch, leads: int) -> ReadStretch:
        """A reader that puts back, as NaN, the samples that the file leaves out."""
        if len(self.shifts) == 1:
            return read_stored
        starts, stops = self.bounds[:-1] + self.shifts, self.bounds[1:] + self.shifts

        def read(start: int, stop: int) -> np.ndarray:
            values = np.full((stop - start, leads), np.nan)
            inside = slice(np.searchsorted(stops, start, "right"), np.searchsorted(starts, stop))
            shifts = self.shifts[inside]
            if len(shifts):
                firsts, ends = np.maximum(starts[inside], start), np.minimum(stops[inside], stop)
                first, end = int(firsts[0] - shifts[0]), int(ends[-1] - shifts[-1])
                places = np.arange(first, end) + np.repeat(shifts - start, ends - firsts)
                values[places] = read_stored(first, end)
            return values

        return read


def typical_step(times: np.ndarray) -> float:
    """The time from one row to the next, whatever gaps there are; 0 if time stands still."""
    rows = np.flatnonzero(np.isfinite(times))
    times = times[rows]
    if len(rows) < 2:
        return 0.0
    steps = np.diff(times) / np.diff(rows)
    early = steps[:20_000]
    low, usual, high = np.quantile(early, [0.001, 0.5, 0.999], method="nearest")
    # Rows that arrive in a burst have even steps too, but tiny ones.
    within_batch = abs(np.clip(early, low, high).mean()) / 20
    if low > 0.98 * usual > within_batch:
        return float(usual)
    changes = np.flatnonzero(np.abs(steps) > within_batch) + 1
    if len(changes) < 2:
        return 0.0
    rows, times, lag = rows[changes], times[changes], max(1, len(changes) // 16)
    stride = len(changes) // _FITTED_PER_CHUNK + 1
    return float(np.median(((times[lag:] - times[:-lag]) / (rows[lag:] - rows[:-lag]))[::stride]))


def fit_timeline(read_times: ReadStretch, count: int) -> tuple[float, Runs]:
    """The rate, and where the runs between gaps lie, from `count` times in seconds."""
    fitted, cuts, jitter = [], [np.array([0])], 0.0
    for start in range(0, count, _CHUNK_ROWS):
        first = max(0, start - _MARGIN_ROWS)
        chunk = read_times(first, min(count, start + _CHUNK_ROWS + _MARGIN_ROWS))
        rows, jumps, chunk_jitter = _stamps_and_jumps(chunk, first)
        kept = np.union1d(rows[:: len(rows) // _FITTED_PER_CHUNK + 1], jumps)
        kept, jumps = (
            r[(r + first >= start) & (r + first < start + _CHUNK_ROWS)] for r in (kept, jumps)
        )
        fitted.append((kept + first, chunk[kept]))
        cuts.append(jumps + first)
        jitter = max(jitter, chunk_jitter)
    rows, times = map(np.concatenate, zip(*fitted, strict=True))
    bounds = np.r_[np.concatenate(cuts), count]
    # A last row far from the rest is a row of totals.
    if len(bounds) > 2 and bounds[-2] == count - 1:
        rows, times, bounds = rows[:-1], times[:-1], bounds[:-1]
    return _fit(rows, times, bounds, jitter)


def _stamps_and_jumps(times: np.ndarray, first_row: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows that have a time of their own, those that follow a gap, and the jitter."""
    steps, no_jumps = np.diff(times), np.empty(0, int)
    if len(steps) and steps.min() > 0 and np.ptp(steps) <= _ROUNDING_SECONDS:
        return np.arange(len(times)), no_jumps, float(np.ptp(steps))
    rows = np.flatnonzero(np.isfinite(times))
    steps = np.diff(times[rows])
    period = typical_step(times)
    backward = np.flatnonzero(steps < -_BACKWARD_SECONDS)
    if len(backward) or period < 0:
        row = first_row + rows[backward[0] + 1 if len(backward) else 1]
        raise UnusableTimes(f"runs backward at row {row + 1:,} of the table")
    # The rows of a batch share a time, or nearly. The first batch may have lost its start.
    fresh = np.abs(steps) > period / 4
    if not period or fresh.sum() < 2:
        return no_jumps, no_jumps, 0.0
    rows = rows[np.r_[fresh[0], fresh]]
    lateness = times[rows] - times[rows[0]] - rows * period
    rises = np.diff(lateness)
    # A gap only ever raises lateness, so its falls measure the jitter alone.
    # The largest fall counts, unless it is a stray far beyond the others.
    jitter = max(0.0, min(-float(rises.min()), -4 * float(np.quantile(rises, 0.001))))
    least = max(0.6 * period, _ROUNDING_SECONDS, jitter / 2)
    jumps = np.flatnonzero(rises > least) + 1
    if len(jumps):
        from scipy.ndimage import maximum_filter1d, minimum_filter1d

        per_second = len(rows) / (period * (rows[-1] - rows[0]))
        half = max(_LASTING_STAMPS, int(_LASTING_SECONDS * per_second)) // 2
        before = maximum_filter1d(lateness, 2 * half + 1, origin=half, mode="nearest")
        after = minimum_filter1d(lateness, 2 * half + 1, origin=-half, mode="nearest")
        # Near either end too few times show that a rise lasts, so it must dwarf the jitter.
        to_an_end = np.minimum(rows[jumps] - rows[0], rows[-1] - rows[jumps]) * period
        needed = np.where(to_an_end < _LASTING_SECONDS, max(least, 2 * jitter), least)
        jumps = jumps[after[jumps] - before[jumps - 1] > needed]
    return rows, rows[jumps], jitter


def _fit(
    rows: np.ndarray, times: np.ndarray, bounds: np.ndarray, jitter: float
) -> tuple[float, Runs]:
    """Least squares, with one slope for the file and an offset for each run."""
    run = np.searchsorted(bounds, rows, "right") - 1
    if len(rows) <= len(bounds) - 1:
        raise UnusableTimes("changes too seldom to give a rate")

    def run_means(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(run, values) / np.maximum(np.bincount(run), 1))

    times = times - times[0]
    across, along = rows - run_means(rows)[run], times - run_means(times)[run]
    period = float(np.sum(across * along) / np.sum(across * across))
    if period <= 0:
        raise UnusableTimes("runs backward")
    span = period * int(bounds[-1])
    strays = np.abs(along - period * across).max() > max(0.15, 0.002 * span, 4 * jitter)
    # A stretch at a lower rate shows as a gap after every row.
    if strays or np.count_nonzero(np.diff(bounds) == 1) > max(10, bounds[-1] / 100):
        raise UnusableTimes("does not advance at one steady rate")
    fs = 1 / period
    if abs(round(fs) * period - 1) * span < max(period / 10, jitter / 2):
        fs = float(round(fs)) or fs
    offsets = run_means(times * fs - rows)
    # However short a gap is, it leaves one missing sample, so that no interval spans it.
    gaps_before = np.arange(len(offsets))
    shifts = np.maximum.accumulate(np.rint(offsets - offsets[0]) - gaps_before) + gaps_before
    return fs, Runs(bounds, np.minimum(shifts, 2**60).astype(np.int64))
