"""One recording under review. Its files are the only state, so tabs and processes agree."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import pandas as pd

from ecgflow.data.outputs import input_digest
from ecgflow.data.readers import reopen_file
from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.review.apply import apply_edits
from ecgflow.holter.review.decisions import Decision, as_edit
from ecgflow.holter.review.edits import Edit, EditsFile
from ecgflow.holter.review.lists import beat_table, event_table
from ecgflow.holter.review.places import stored_file
from ecgflow.holter.stored import Stored
from ecgflow.holter.timeline import Timeline
from ecgflow.keys import digest

if TYPE_CHECKING:
    from ecgflow.signal.conditioning import Conditioned


@dataclass(frozen=True)
class Snapshot:
    """The model's labels and the edits, as they were at one moment."""

    stored: Stored
    edits: list[Edit]
    model: str
    """Changes with the model's labels, and so with the groups."""
    version: str
    """Changes with either."""

    @cached_property
    def timeline(self) -> Timeline:
        return apply_edits(self.stored.timeline, self.edits)

    @cached_property
    def beats(self) -> pd.DataFrame:
        return beat_table(self.timeline, self.stored.timeline)

    @cached_property
    def events(self) -> pd.DataFrame:
        return event_table(self.timeline)


class Session:
    def __init__(self, page: Path, places: list[Path]) -> None:
        """`page` is its `STEM.html`. The recording is sought at `places`, then where it was."""
        self.page, self._places = page, places
        self._snapshot: Snapshot | None = None
        self._opened: tuple[str, Recording] | None = None
        self._cleaned: tuple[Recording, Conditioned] | None = None
        self._reading, self._opening = Lock(), Lock()

    def now(self) -> Snapshot:
        with self._reading:
            model, last = _stamp(stored_file(self.page)), self._snapshot
            stored = last.stored if last and last.model == model else Stored.read(self.page)
            file = self._edits_file(stored)
            version = model + _stamp(file.path)
            if last is None or last.version != version:
                last = self._snapshot = Snapshot(stored, file.read(), model, version)
            return last

    def recording(self, stored: Stored) -> Recording:
        """The very file that was labelled. Nothing is drawn from another."""
        channels, origin = stored.facts.channels, stored.origin
        with self._opening:
            key = digest(origin.source, origin.given_fs, channels)
            if self._opened is None or self._opened[0] != key:
                path = self._find(origin.paths, origin.source)
                self._opened = key, reopen_file(path, origin.given_fs, channels)
            return self._opened[1]

    def cleaned(self, stored: Stored) -> tuple[Recording, "Conditioned"]:
        """For the offline page. It takes seconds for a day, so it is kept."""
        from ecgflow.signal.conditioning import condition

        recording = self.recording(stored)
        if self._cleaned is None or self._cleaned[0] is not recording:
            self._cleaned = recording, condition(recording.read, recording.length, recording.fs)
        return self._cleaned

    def decide(self, decision: Decision, model: str) -> Edit:
        """Save the edit that a tab asks for, if that tab shows the labels of this `model`."""
        with self._edits_file(self.now().stored).changing() as edits:
            if model != (now := self.now()).model:
                raise EcgflowError("The recording was labelled anew, so look again first.")
            edits.append(edit := as_edit(decision, now.timeline, edits))
        return edit

    def set_undone(self, identifier: str, undone: bool) -> Edit:
        with self._edits_file(self.now().stored).changing() as edits:
            if not (edit := next((one for one in edits if one.id == identifier), None)):
                raise EcgflowError("That edit is no longer in the file.")
            edit.undone = undone
        return edit

    def _edits_file(self, stored: Stored) -> EditsFile:
        return EditsFile.beside(self.page, stored.origin.source)

    def _find(self, paths: list[str], source: str) -> Path:
        if not paths:
            raise EcgflowError("These labels came from an array; label a file to review it.")
        for path in (*self._places, *(self.page.parent / one for one in paths)):
            with suppress(OSError):
                if input_digest(path) == source:
                    return path
        raise EcgflowError(
            f"{paths[0]} has moved or changed since it was labelled. Name the recording: "
            f"ecgflow review FILE --out {self.page.parent}"
        )


def _stamp(file: Path) -> str:
    """Each save renames a new file into place."""
    with suppress(FileNotFoundError):
        now = file.stat()
        return digest(now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns)
    return ""
