"""A temporary folder for files that stand in for a user's, such as one that was unpacked."""

import shutil
import weakref
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from ecgflow.data.recording import Channel, Recording, Source


class Scratch:
    def __init__(self) -> None:
        self.folder = Path(mkdtemp())
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def serving(self, source: Source, path: Path) -> Source:
        """`source` under the user's `path`. The folder lasts as long as anything can read it."""

        def load(chosen: list[Channel]) -> Recording:
            own = source.load(chosen)

            def read(start: int, stop: int, _alive: Scratch = self) -> np.ndarray:
                return own.read_stored(start, stop)

            return replace(own, path=path, read_stored=read)

        return replace(source, load=load)
