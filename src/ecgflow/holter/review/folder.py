"""The recordings that one review serves, and their outputs kept in step with the edits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.register import Entry, read_register
from ecgflow.holter.review.places import edits_file, stored_pages
from ecgflow.holter.review.session import Session
from ecgflow.holter.wording import encodable
from ecgflow.storage import read_json

log = logging.getLogger(__name__)
_QUIET_SECONDS = 1.5
_OPEN_RECORDINGS = 3


class Folder:
    """A folder of `annotate`'s results. A recording's name is the stem of its own, from there."""

    def __init__(self, path: Path, given: dict[str, Path] | None = None) -> None:
        """`given` says where recordings are now, by name."""
        self.path, self._given, register = path, given or {}, read_register(path)
        self.has_table = bool(register)
        named = {entry.name for entry in register}
        loose = [Entry(one.stem, name=one.stem) for one in stored_pages(path)]
        self.entries = [*register, *(entry for entry in loose if entry.name not in named)]
        self.problems: dict[str, str] = {}
        """Why a recording's outputs lag behind its edits."""
        self.session = lru_cache(_OPEN_RECORDINGS)(self._session)
        self._behind, self._changed = set[str](), Event()
        self._listing, self._writing = Lock(), Lock()

    def _session(self, name: str) -> Session:
        if not (entry := next((one for one in self.entries if name and one.name == name), None)):
            raise EcgflowError("There is no such recording in this folder.")
        places = [Path(one) for one in (self._given.get(name), entry.path) if one]
        return Session(self._page(entry), places)

    def _page(self, entry: Entry) -> Path:
        return self.path / f"{entry.name}.html"

    def rows(self) -> Iterator[dict[str, Any]]:
        self.catch_up()
        for entry in self.entries:
            row: dict[str, Any] = {
                "name": encodable(entry.name or entry.file),
                "patient": entry.patient,
            }
            try:
                row |= read_json(self.path / f"{entry.name}.summary.json")["overall"]
            except (OSError, ValueError, LookupError):
                row["error"] = encodable(entry.error) or "its summary file is missing or damaged"
            yield row

    def edited(self, name: str) -> None:
        with self._listing:
            self._behind.add(name)
        self._changed.set()

    @contextmanager
    def following_edits(self) -> Iterator[None]:
        """Write the outputs whenever the reviewer pauses, and once more at the end."""
        # A review that was killed may have left some behind.
        for entry in self.entries:
            if entry.name and edits_file(self._page(entry)).exists():
                self.edited(entry.name)
        closed = Event()

        def follow() -> None:
            while self._changed.wait() and not closed.is_set():
                self._changed.clear()
                if not self._changed.wait(_QUIET_SECONDS):
                    self.catch_up()

        (follower := Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            closed.set()
            self._changed.set()
            follower.join()
            self.catch_up()

    def catch_up(self) -> None:
        with self._writing:
            with self._listing:
                names, self._behind = self._behind | set(self.problems), set()
            if not names:
                return
            # These load SciPy and numba, which opening a recording does not wait for.
            from ecgflow.holter.cohort.table import write_cohort
            from ecgflow.holter.results import follow_edits

            for name in filter(None, sorted(names)):
                with self._noting(name):
                    follow_edits((session := self.session(name)).page, session.cleaned)
            if self.has_table:
                with self._noting(""):
                    write_cohort(self.path)

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
            self.problems.pop(name, None)
        except (EcgflowError, OSError) as error:
            problem = f"The edits are saved, but the output files do not show them yet: {error}"
            if self.problems.get(name) != problem:
                log.warning("%s", problem)
            self.problems[name] = problem
