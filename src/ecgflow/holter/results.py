"""Write a recording's outputs, from the model's labels and any reviewer's edits."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ecgflow.data.outputs import Outputs
from ecgflow.data.recording import Recording
from ecgflow.holter.episodes import joined
from ecgflow.holter.files import ANNOTATOR, as_csv, as_wfdb
from ecgflow.holter.limits import limits
from ecgflow.holter.notes import notes
from ecgflow.holter.page import render_page
from ecgflow.holter.periods import periods
from ecgflow.holter.review.apply import apply_edits
from ecgflow.holter.review.edits import EditsFile
from ecgflow.holter.review.places import edits_file, stored_file
from ecgflow.holter.stored import Stored
from ecgflow.holter.timeline import Timeline
from ecgflow.keys import digest
from ecgflow.seals import sha256
from ecgflow.signal.conditioning import Conditioned
from ecgflow.storage import as_json, lock, replacing

FORMAT = 1
_SUFFIXES = ("beats.csv", ANNOTATOR, "summary.json", "html")
Signal = tuple[Recording, Conditioned]


def write_results(page: Path, stored: Stored, ecg: Signal | None) -> None:
    page.parent.mkdir(parents=True, exist_ok=True)
    with lock(page):
        outputs, files = _prepared(page, stored, ecg)
        outputs.check(files)
        # Hidden, and no user's work, so it goes with the others and never stands in their way.
        with replacing(stored_file(page)) as draft:
            draft.write_bytes(stored.as_bytes())
        outputs.write(files)


def follow_edits(page: Path, read_signal: Callable[[Stored], Signal]) -> None:
    """Write them again from the stored labels, unless they show the edits as they now are."""
    # Under the lock, so that the labels of an `annotate` that has just ended are not replaced.
    with lock(page):
        stored = Stored.read(page)
        if done(page, stored.origin.recipe) is None:
            ecg = read_signal(stored) if stored.facts.channels else None
            outputs, files = _prepared(page, stored, ecg)
            outputs.write(files)


def done(page: Path, recipe: str) -> list[str] | None:
    """As `Outputs.done`, for the edits that are there now."""
    if not stored_file(page).exists():
        return None
    return Outputs(page, "", _with_edits(page, recipe)).done(_names(page))


def _with_edits(page: Path, recipe: str) -> str:
    with suppress(FileNotFoundError):
        return digest(recipe, sha256(edits_file(page)))
    return recipe


def _names(page: Path) -> list[str]:
    return [f"{page.stem}.{suffix}" for suffix in _SUFFIXES]


def _prepared(page: Path, stored: Stored, ecg: Signal | None) -> tuple[Outputs, dict[str, bytes]]:
    facts, source = stored.facts, stored.origin.source
    # The digest comes first: with an edit in between, the outputs count as outdated, not as done.
    outputs = Outputs(page, source, _with_edits(page, stored.origin.recipe))
    edits = EditsFile.beside(page, source).read()
    timeline = apply_edits(stored.timeline, edits) if edits else stored.timeline
    about = {
        "format": FORMAT,
        "fs": timeline.fs,
        "seconds": timeline.seconds,
        "start_time": facts.start,
        "leads": [channel.name for channel in facts.channels],
        "timing_only": ecg is None,
        "is_ecg": facts.is_ecg,
        "edits": sum(not edit.undone for edit in edits),
        "notes": notes(facts, timeline),
        "limits": limits(facts.packaged_model, ecg is None),
        **periods(timeline, facts.start),
    }
    contents = (
        as_csv(timeline.beats),
        as_wfdb(timeline),
        as_json(about | timeline.as_dict()),
        _page(about | {"name": page.stem}, timeline, ecg).encode(),
    )
    return outputs, dict(zip(_names(page), contents, strict=True))


def _page(about: dict[str, Any], timeline: Timeline, ecg: Signal | None) -> str:
    episodes = timeline.episodes
    if ecg and ecg[0].skips:
        # The page draws the signal with any long gaps shortened, but tells the true time.
        timeline = timeline.off_clock(ecg[0])
        episodes = timeline.episodes.assign(resumes=episodes["resumes"])
    return render_page(about, timeline, joined(episodes), ecg)
