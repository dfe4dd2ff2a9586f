"""Read the signals of a WFDB record."""

import re
import warnings
from bisect import bisect_left
from pathlib import Path

import numpy as np
import wfdb

from ecgflow.data.formats.names import unit_to_millivolts
from ecgflow.data.formats.scratch import Scratch
from ecgflow.data.recording import Channel, RecordError, Recording, Source, known_start, reading

_MOST_FRAMES = 2**33


def open_wfdb(stem: Path) -> Source:
    # wfdb's warnings quote the header, with its date. It reads that again for every stretch.
    warnings.filterwarnings("ignore", category=UserWarning, module=rf"wfdb\.|{__name__}")
    with reading("header"):
        text = Path(f"{stem}.hea").read_bytes()
        lines = [line for line in map(bytes.strip, text.splitlines()) if line[:1] not in b"#"]
        if re.match(rb"[^\s/]*\.[^\s/]*\s", lines[0]):
            return _open_renamed(stem, lines)
        header = wfdb.read_header(stem)
        described = wfdb.read_channel_header(stem)
    signals = described.signals if described else ()
    per_frame = [signal.samples_per_frame or 1 for signal in signals]
    channels = [
        Channel(
            index,
            signal.name or f"signal {index + 1}",
            # A gain of zero marks an uncalibrated signal.
            unit_to_millivolts(signal.units or "mV") if signal.adc_gain != 0 else None,
            float(header.fs * per_frame[index]),
        )
        for index, signal in enumerate(signals)
    ]

    def load(chosen: list[Channel]) -> Recording:
        indices = [channel.index for channel in chosen]
        # Leads at different rates can share only the frame rate, to which wfdb averages them.
        step = per_frame[indices[0]] if len({per_frame[i] for i in indices}) == 1 else 1
        # wfdb converts separate leads twice as fast as a table of them.
        separate = all(per_frame[i] == step for i in indices)

        def read(start: int, stop: int) -> np.ndarray:
            first = start // step
            values = wfdb.read_record(
                stem,
                layout="expanded" if separate else "uniform",
                start=first,
                stop=-(-stop // step),
                channels=indices,
            ).signals.values
            samples = np.stack(values).T if separate else np.array(values)
            return samples[start - first * step : stop - first * step]

        frames = _count_frames(stem) if header.n_frames is None else header.n_frames
        if not frames:
            raise RecordError(
                "it holds 0 samples; if its signal file has some, "
                "remove the length of 0 from the first line of its header"
            )
        fs, start = float(header.fs * step), known_start(header.base_time)
        return Recording(stem, fs, frames * step, chosen, [], read, start=start)

    return Source(channels, load)


def _open_renamed(stem: Path, lines: list[bytes]) -> Source:
    """The 2020 Challenge's headers give a file's name as the record's, which wfdb refuses."""
    scratch = Scratch()
    first = b" ".join([b"record", *lines[0].split()[1:]])
    (scratch.folder / "record.hea").write_bytes(b"\n".join([first, *lines[1:], b""]))
    for name in {Path(line.split()[0].decode()).name for line in lines[1:]}:
        (scratch.folder / name).symlink_to(stem.with_name(name))
    return scratch.serving(open_wfdb(scratch.folder / "record"), stem)


def _count_frames(stem: Path) -> int:
    """Find the end by bisection: wfdb tells it only by reading the whole signal."""

    def is_past_the_end(frame: int) -> bool:
        try:
            wfdb.read_record(stem, layout="uniform", start=frame, stop=frame + 1, channels=[0])
        except ValueError:
            return True
        return False

    with reading("signal"):
        return bisect_left(range(_MOST_FRAMES), True, key=is_past_the_end)
