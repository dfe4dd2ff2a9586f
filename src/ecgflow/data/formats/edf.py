"""Read the signals of an EDF, EDF+ or BDF file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import edfio
import numpy as np

from ecgflow.data.formats.delimited import encoding_of
from ecgflow.data.formats.names import unit_to_millivolts
from ecgflow.data.formats.timeline import Runs
from ecgflow.data.recording import (
    Channel,
    RecordError,
    Recording,
    Source,
    check_limits,
    known_start,
    reading,
)

_PIECE_BYTES = 8 << 20
# Places in the fixed part of the header.
_KIND, _RECORD_COUNT, _SIGNAL_COUNT = slice(192, 197), slice(236, 244), slice(252, 256)

Signals = Sequence[edfio.EdfSignal | edfio.BdfSignal]


class _File:
    """Hands edfio a few data records at a time, each batch as a file of its own.

    Given the path, edfio would hold every page it had read, and a BDF file whole.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            fixed = file.read(256)
            count = int(fixed[_SIGNAL_COUNT])
            fields = file.read(256 * count)
        self.path, self.header, self.record_bytes = path, fixed + fields, 0
        self.encoding = encoding_of(fields[: 104 * count])  # The labels, sensors and units.
        # Where a data record's annotations are, which begin with its time.
        self.timekeeping: slice | None = None
        sample_bytes = 3 if fixed.startswith(b"\xff") else 2
        for index in range(count):
            start = self.record_bytes
            self.record_bytes += sample_bytes * int(fields[216 * count + 8 * index :][:8])
            if self.timekeeping is None and fields[16 * index :][1:15] == b"DF Annotations":
                self.timekeeping = slice(start, self.record_bytes)

    def pieces(self, first: int, end: int) -> Iterator[bytes]:
        step = max(1, _PIECE_BYTES // self.record_bytes)
        with self.path.open("rb") as file:
            file.seek(len(self.header) + first * self.record_bytes)
            for record in range(first, end, step):
                yield file.read(min(step, end - record) * self.record_bytes)

    def parse(self, piece: bytes) -> edfio.Edf | edfio.Bdf:
        header = bytearray(self.header)
        header[_RECORD_COUNT] = b"%-8d" % (len(piece) // self.record_bytes)
        read = edfio.read_bdf if header.startswith(b"\xff") else edfio.read_edf
        return read(bytes(header) + piece, header_encoding=self.encoding)


def open_edf(path: Path) -> Source:
    with reading("header"):
        file = _File(path)
        declared = int(file.header[_RECORD_COUNT])
        stored = (path.stat().st_size - len(file.header)) // file.record_bytes
        if stored < 1:
            raise RecordError("it has a header but no samples; copy or export it again")
        opening = file.parse(next(file.pieces(0, 1)))
        signals: Signals = opening.signals
        calibrated = [
            signal.digital_min != signal.digital_max and signal.physical_min != signal.physical_max
            for signal in signals
        ]
    channels = [
        Channel(
            index,
            signal.label.strip(" \0") or f"signal {index + 1}",
            unit_to_millivolts(signal.physical_dimension) if calibrated[index] else None,
            signal.sampling_frequency,
        )
        for index, signal in enumerate(signals)
    ]
    # A recorder that was not stopped properly leaves the count at -1.
    records = min(declared, stored) if declared > 0 else stored
    notes, began = [], None
    with suppress(ValueError, LookupError):  # A time that is blanked out costs no signal.
        began = known_start(opening.starttime)
    if stored < declared:
        notes.append(f"The file is cut short: it has {stored:,} of {declared:,} data records.")

    def load(chosen: list[Channel]) -> Recording:
        indices = [channel.index for channel in chosen]
        best = signals[indices[0]]
        fs, step = best.sampling_frequency, best.samples_per_data_record
        check_limits(fs, records * step)

        def decode(piece: bytes) -> np.ndarray:
            parts = file.parse(piece).signals
            return np.column_stack(
                [parts[i].data if calibrated[i] else parts[i].digital for i in indices]
            )

        def read(start: int, stop: int) -> np.ndarray:
            first = start // step
            values = np.concatenate([decode(p) for p in file.pieces(first, -(-stop // step))])
            return values[start - first * step : stop - first * step]

        runs = _runs(file, records, step, fs)
        return replace(runs.recording(path, fs, chosen, notes, read), start=began)

    return Source(channels, load)


def _runs(file: _File, records: int, per_record: int, fs: float) -> Runs:
    if not file.header[_KIND].endswith(b"+D") or file.timekeeping is None:
        return Runs.unbroken(records * per_record)
    start, stop = file.timekeeping.start, file.timekeeping.stop
    with reading("list of times"):
        onsets = np.array(
            [
                float(piece[record + start : record + stop].partition(b"\x14")[0])
                for piece in file.pieces(0, records)
                for record in range(0, len(piece), file.record_bytes)
            ]
        )
    left_out = (onsets - onsets[0]) * fs - np.arange(records) * per_record
    if np.any(np.diff(left_out) < -1):
        raise RecordError("its data records overlap in time or are out of order; export it again")
    firsts = np.flatnonzero(np.r_[True, np.diff(left_out) > 0.75])
    shifts = np.maximum.accumulate(np.rint(left_out[firsts]).astype(np.int64))
    return Runs(np.r_[firsts, records] * per_record, shifts)
