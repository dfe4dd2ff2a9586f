"""Timing, and the mirrors that benchmarks run on."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import numpy as np
import wfdb

from ecgflow.data.simulate import write_listing

BIN = Path(sys.executable).parent
MITDB = Path("physionet.org/files/mitdb/1.0.0")
missed: list[str] = []


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak of the largest process."""


def real_mirror() -> Path:
    mirror = Path(os.environ.get("ECGFLOW_MIRROR", "")).absolute()
    if not (mirror / MITDB).is_dir():
        sys.exit(f"Set ECGFLOW_MIRROR to a folder that holds {MITDB}.")
    return mirror


def report(
    name: str, value: float, unit: str, most: float | None = None, least: float | None = None
) -> None:
    verdict = ""
    if most is not None or least is not None:
        met = value <= most if most is not None else value >= least
        goal = f"at most {most:g}" if most is not None else f"at least {least:g}"
        verdict = f"  target {goal}: {'met' if met else 'MISSED'}"
        missed.extend([] if met else [name])
    print(f"{name:<62}{value:>10,.2f} {unit:<3}{verdict}", flush=True)


def fastest(action: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def command(folder: Path, program: str, *arguments: object, stdin: IO[str] | None = None) -> Cost:
    """Run one of the environment's programs, with its memory measured apart from this process's."""
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(-1).ru_maxrss / 1024)"
    )
    line = [sys.executable, "-c", watcher, BIN / program, *map(str, arguments)]
    with TemporaryFile() as log:
        done = subprocess.run(line, cwd=folder, stdin=stdin, stdout=subprocess.PIPE, stderr=log)
        if done.returncode:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    return Cost(*map(float, done.stdout.split()))


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def copy_records(mirror: Path, originals: list[Path], count: int) -> None:
    """Make a mitdb of `count` records out of the originals, which keep their names."""
    (folder := mirror / MITDB).mkdir(parents=True)
    for number in range(count):
        original = originals[number % len(originals)]
        name = original.name if number < len(originals) else f"c{number}"
        header = original.with_suffix(".hea").read_text()
        (folder / f"{name}.hea").write_text(
            header.replace(f"{original.name}.dat", f"{name}.dat").replace(original.name, name, 1)
        )
        for suffix in (".dat", ".atr"):
            (folder / f"{name}{suffix}").symlink_to(original.with_suffix(suffix))
    write_listing(folder)


def join_records(path: Path, originals: list[Path]) -> None:
    """Write half-hour mitdb records end to end as one record."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames, samples, symbols = 650_000, [], []
    with path.with_suffix(".dat").open("wb") as signal:
        for number, original in enumerate(originals):
            signal.write(original.with_suffix(".dat").read_bytes())
            marks = wfdb.read_annotations(original, annotator="atr")
            samples.append(marks.sample + number * frames)
            symbols += marks.symbol
    leads = "".join(f"{path.name}.dat 212 200 11 1024 0 0 0 {lead}\n" for lead in ("MLII", "V1"))
    path.with_suffix(".hea").write_text(f"{path.name} 2 360 {frames * len(originals)}\n{leads}")
    joined = wfdb.Annotation(path.name, "atr", np.concatenate(samples), symbols)
    wfdb.write_annotations(path.with_suffix(".atr"), joined)
