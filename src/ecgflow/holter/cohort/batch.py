"""Annotate a call's recordings, skip those that are done, and keep the cohort's table."""

import sys
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from ecgflow.data.formats.sheet import plain
from ecgflow.data.outputs import input_digest
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import Annotation
from ecgflow.holter.cohort.listing import with_names
from ecgflow.holter.cohort.register import PAGE, TABLE, Entry, read_register, write_register
from ecgflow.holter.cohort.table import read_summary, write_cohort
from ecgflow.holter.cohort.workers import Failure, each_result
from ecgflow.holter.labelling import annotate_file
from ecgflow.holter.results import FORMAT, done
from ecgflow.holter.review.apply import apply_edits
from ecgflow.holter.review.edits import EditsFile
from ecgflow.holter.wording import percent
from ecgflow.keys import digest
from ecgflow.models.classifiers import Classifier
from ecgflow.seals import sha256
from ecgflow.storage import lock

_VERSION = version("ecgflow")
_NO_ECG = "the signal is no ECG, or too noisy to be recognised as one"
_PENDING = "the command was stopped before it came to this recording; run it again"


@dataclass(frozen=True)
class _Outcome:
    content: str
    headline: str
    notes: list[str]
    is_ecg: bool


def annotate_entry(entry: Entry, classifier: Classifier, threads: int | None = None) -> Annotation:
    """Under the name that its results have in the cohort's folder."""

    def read(fs: float | None) -> Annotation:
        how = entry.lead, entry.beats, classifier, entry.unit, threads
        result = annotate_file(Path(entry.path), fs, *how)
        return replace(result, name=Path(entry.name).name or result.name)

    try:
        return read(entry.fs or entry.default_fs)
    except RecordError:
        if entry.default_fs and not entry.fs:
            with suppress(RecordError):  # It may have another rate of its own, or need none.
                return read(None)
        raise


def annotate_all(
    given: list[Entry], classifier: Classifier, model_digest: str, out: Path, jobs: int | None
) -> bool:
    """Write each recording's results and say so; for a cohort, its table too. True if none fail."""
    earlier, lists_anew = read_register(out), any(entry.origin for entry in given)
    if lists_anew and (out / TABLE).exists():
        _refuse_another_cohort(given, earlier, out)
    entries = with_names(given, earlier)
    is_cohort = bool(earlier or lists_anew or len(entries) > 1)
    work = partial(_annotate, classifier, model_digest, out, is_cohort)
    finished = [replace(entry, error=entry.error or _PENDING) for entry in entries]
    try:
        with closing(_outcomes(work, entries, jobs)) as outcomes:
            for number, (index, outcome) in enumerate(outcomes, 1):
                progress = f" ({number:,} of {len(entries):,})" * (len(entries) > 1)
                finished[index] = _reported(entries[index], outcome, out, progress)
    finally:
        if is_cohort:
            _save_cohort(out, finished, lists_anew)
    if (failed := sum(bool(entry.error) for entry in finished)) and len(entries) > 1:
        print(f"{failed:,} of {len(entries):,} files failed.", file=sys.stderr)
    if is_cohort:
        print(f"See {out / TABLE} and {out / PAGE}")
    return not failed


def _annotate(
    classifier: Classifier, model_digest: str, out: Path, may_skip: bool, entry: Entry, threads: int
) -> _Outcome:
    page, content, recipe = out / f"{entry.name}.html", "", ""
    with suppress(OSError):  # The readers name the cause.
        content = input_digest(Path(entry.path))
        options = entry.fs or entry.default_fs, entry.lead, entry.unit, _given_beats(entry)
        recipe = digest(content, options, model_digest, _VERSION, FORMAT)
    edited = done(page, recipe) if may_skip else None
    if edited is not None and (entry.origin or not edited):
        notes = [f"{name} was edited. It is kept, but the figures ignore that." for name in edited]
        return _Outcome(content, "done already, skipped", notes, read_summary(out, entry)["is_ecg"])
    result = annotate_entry(entry, classifier, threads)
    result.write(page.parent, recipe)
    reviewed = ""
    if edits := EditsFile.beside(page, result.source()).read():
        result = replace(result, timeline=apply_edits(result.timeline, edits))
        reviewed = f"; {percent(result.timeline.reviewed_percent)} reviewed"
    return _Outcome(content, result.headline + reviewed, result.notes, result.is_ecg)


def _outcomes(
    work: Callable[[Entry, int], _Outcome], entries: list[Entry], jobs: int | None
) -> Generator[tuple[int, _Outcome | Failure]]:
    """Files that are named themselves may share a stem. The first that can be read gets it."""
    waiting, written = dict(enumerate(entries)), dict[str, str]()
    while waiting:
        turn: dict[object, int] = {}
        for index, entry in waiting.items():
            turn.setdefault(plain(entry.name) or index, index)
            if first := written.get(plain(entry.name)):
                error = f"its results would replace those of {first}; name their folder instead"
                waiting[index] = replace(entry, error=error)
        indices = list(turn.values())
        for at, outcome in each_result(work, [waiting.pop(index) for index in indices], jobs):
            if isinstance(outcome, _Outcome):
                written[plain(entries[indices[at]].name)] = entries[indices[at]].file
            yield indices[at], outcome


def _reported(entry: Entry, outcome: _Outcome | Failure, out: Path, progress: str) -> Entry:
    if isinstance(outcome, Failure):
        print(f"Error: {entry.file}: {outcome.cause}{progress}", file=sys.stderr)
        return replace(entry, error=outcome.cause)
    print(f"{entry.file}: {outcome.headline}; see {out / entry.name}.html{progress}", flush=True)
    for note in outcome.notes:
        print(f"  {note}", file=sys.stderr)
    return replace(entry, error="" if outcome.is_ecg else _NO_ECG, content=outcome.content)


def _given_beats(entry: Entry) -> list[str]:
    """What `--beats` reads."""
    if not entry.beats:
        return []
    stems = (entry.path, Path(entry.path).with_suffix(""))
    files = (Path(f"{stem}.{entry.beats}") for stem in stems)
    return [entry.beats, *(sha256(file) for file in files if file.is_file())]


def _refuse_another_cohort(entries: list[Entry], earlier: list[Entry], out: Path) -> None:
    """A folder or sheet replaces the table's rows only if it gave them, or has their recordings."""
    origins, paths = {e.origin for e in entries}, {e.path for e in entries}
    others = [e for e in earlier if e.origin and e.origin not in origins and e.path not in paths]
    if lost := {entry.content for entry in others} - {""}:
        for entry in entries:
            with suppress(OSError):
                lost.discard(input_digest(Path(entry.path)))
    if lost:
        raise EcgflowError(
            f"{out / TABLE} holds another cohort, from {others[0].origin}, so nothing was written. "
            "Use another --out, name both cohorts, or move or delete that file."
        )


def _save_cohort(out: Path, entries: list[Entry], lists_anew: bool) -> None:
    with lock(out / TABLE):
        write_register(out, _merged(read_register(out), entries, lists_anew))
    try:
        write_cohort(out)
    except EcgflowError as error:
        raise EcgflowError(f"The other results are saved. For the table: {error}") from None


def _merged(earlier: list[Entry], now: list[Entry], lists_anew: bool) -> list[Entry]:
    """Files that are named themselves join the cohort. A folder or a sheet says anew what it is."""
    by_path, names = {e.path: e for e in now}, {plain(e.name) for e in now if not e.error}

    def stays(entry: Entry) -> bool:
        # A misspelt name has a row only until the next call.
        is_listed = not lists_anew if entry.origin else not entry.error or Path(entry.path).exists()
        return is_listed and entry.path not in by_path and plain(entry.name) not in names

    if lists_anew:
        return [*now, *filter(stays, earlier)]
    kept = [entry for entry in earlier if entry.path in by_path or stays(entry)]
    return [*(by_path.pop(entry.path, entry) for entry in kept), *by_path.values()]
