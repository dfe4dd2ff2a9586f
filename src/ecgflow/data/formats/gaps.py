"""Put back, as NaN, the samples that a file leaves out."""

from dataclasses import dataclass

import numpy as np

from ecgflow.data.recording import ReadStretch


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

    def notes(self, fs: float) -> list[str]:
        if len(self.shifts) == 1:
            return []
        count = len(self.shifts) - 1
        return [
            f"The file's times leave {count:,} gap{'s' * (count > 1)} of "
            f"{self.shifts[-1] / fs:,.3f} s in all, starting at {self.bounds[1] / fs:,.3f} s; "
            "the samples there count as missing."
        ]

    def with_gaps(self, read_stored: ReadStretch, leads: int) -> ReadStretch:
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
