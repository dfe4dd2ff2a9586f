"""Read a call's recordings, fine-tune on them, score that on held-out beats, and save the model."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from ecgflow.config.beats import Reach
from ecgflow.data.formats.sheet import person_key
from ecgflow.data.recording import RecordError, Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.batch import annotate_entry
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.cohort.workers import Failure, each_result
from ecgflow.holter.finetune.examples import FOLDS, parts_in_time, pooled, recording_examples
from ecgflow.holter.finetune.fitting import Fitting
from ecgflow.holter.finetune.held_out import choose_reach, without_time
from ecgflow.holter.finetune.report import (
    BEFORE,
    PEOPLE,
    SCORES,
    TIME,
    Scored,
    describe,
    score_rows,
)
from ecgflow.holter.finetune.reviewed import Reviewed, network_labels, open_reviewed
from ecgflow.holter.review.apply import nearest
from ecgflow.holter.scoring.batch import record_names
from ecgflow.learning import training_set
from ecgflow.learning.continual.examples import Examples, join
from ecgflow.learning.continual.update import check_destination
from ecgflow.learning.labelling import Labelled
from ecgflow.models.adapter import Adapter
from ecgflow.models.classifiers import NetworkClassifier
from ecgflow.report.spreadsheets import spreadsheet_csv
from ecgflow.seals import build_folder

Result = TypeVar("Result")
_NOTHING_REVIEWED = (
    "No beat is reviewed, and a model's own labels would teach it nothing. Confirm or correct some "
    "with ecgflow review, or name recordings that have reference labels."
)


@dataclass(frozen=True)
class _Gathered:
    arrays: dict[str, np.ndarray]
    """Its examples. Tensors would each keep a file of the worker's open."""
    trained_on: str
    reviewed: int = 0

    @property
    def examples(self) -> Examples:
        return {name: torch.from_numpy(values) for name, values in self.arrays.items()}


@dataclass
class Finetuning:
    """One call of `ecgflow finetune`. Each recording is read twice, so that few are in memory."""

    start: NetworkClassifier
    annotator: str = "atr"
    jobs: int | None = None
    failed: int = 0

    def run(self, entries: list[Entry], replayed: list[Entry], reach: Reach, out: Path) -> None:
        torch.set_num_threads(1)  # Workers are forked, which torch's own threads do not survive.
        found = dict(self._each(partial(self._gather, len(entries)), entries, "read"))
        if not (taught := {e: one for e in entries if (one := found.get(e))}):
            raise EcgflowError(_NOTHING_REVIEWED if found else "No recording could be read.")
        held = dict(self._each(partial(self._gather_replay, len(replayed)), replayed, "read"))
        earlier = [held[entry] for entry in replayed if entry in held]
        people = _people(taught)
        beats = pooled([one.examples for one in taught.values()], list(people.values()))
        count = sum(one.reviewed for one in taught.values())
        print(f"Learning from {count:,} reviewed beats, in {len(taught)} of {len(entries)} files.")

        fitting = Fitting(self.start.adapter, join([one.examples for one in earlier]))
        chosen, by_people = choose_reach(fitting, beats, reach)
        score = partial(self._score, people, by_people, without_time(fitting, beats, chosen))
        names = dict(zip(taught, record_names(list(taught)), strict=True))
        counts = dict(self._each(score, list(taught), "scored"))
        if not (scored := {names[entry]: counts[entry] for entry in taught if entry in counts}):
            raise EcgflowError("No recording could be scored, so nothing was written.")
        table = score_rows(scored, {names[entry]: str(people[entry]) for entry in taught})

        model = self.start.with_adapter(fitting.fit(beats, chosen))
        seen = (one.trained_on for one in (*taught.values(), *earlier))
        trained_on = training_set.extended(model.spec.trained_on, *seen)
        model.spec = replace(model.spec, trained_on=trained_on)

        def fill(draft: Path) -> None:
            model.save(draft)
            (draft / SCORES).write_bytes(spreadsheet_csv(table, mark_ascii=False))

        print(*describe(table, scored, chosen, model.spec), sep="\n")
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            check_destination(out)
            build_folder(out, fill)
        except OSError as error:
            raise EcgflowError(f"Cannot write {out}: {error.strerror}.") from error

    def _each(
        self, work: Callable[[Entry, int], Result], entries: list[Entry], done: str
    ) -> Iterator[tuple[Entry, Result]]:
        for number, (index, outcome) in enumerate(each_result(work, entries, self.jobs), 1):
            if isinstance(outcome, Failure):
                self.failed += 1
                print(f"Error: {entries[index].file}: {outcome.cause}", file=sys.stderr)
            else:
                yield entries[index], outcome
            if len(entries) > 1 and sys.stderr.isatty():
                end = "\n" if number == len(entries) else "\r"
                print(f"{number:,} of {len(entries):,} {done}", end=end, file=sys.stderr)

    def _gather(self, recordings: int, entry: Entry, threads: int) -> _Gathered | None:
        if not (one := open_reviewed(self.start, self.annotator, entry, threads)):
            return None
        before = one.count(one.network.adapted(self.start.adapter), self.start, bool(entry.beats))
        if before.unreviewed:
            return None
        labels = one.reference.labels
        examples = recording_examples(one.network, labels, recordings)
        if not (examples["label"] >= 0).any():
            raise RecordError("none of its reviewed beats is one that the model finds and can read")
        return _gathered(examples, one.result.recording, len(labels.beat_samples))

    def _gather_replay(self, recordings: int, entry: Entry, threads: int) -> _Gathered:
        result = annotate_entry(entry, self.start.with_adapter(Adapter()), threads)
        examples = recording_examples(network_labels(self.start, result), None, recordings)
        return _gathered(examples, result.recording)

    def _score(
        self,
        people: dict[Entry, int],
        by_people: list[Adapter],
        by_time: list[Adapter],
        entry: Entry,
        threads: int,
    ) -> Scored:
        if not (one := open_reviewed(self.start, self.annotator, entry, threads)):
            raise RecordError("its review was undone meanwhile")
        labels = {BEFORE: one.network.adapted(self.start.adapter)}
        if by_people:
            labels[PEOPLE] = one.network.adapted(by_people[people[entry] % FOLDS])
        labels[TIME] = _each_part_held_out(one, by_time)
        return {name: one.count(own, self.start, bool(entry.beats)) for name, own in labels.items()}


def _gathered(examples: Examples, recording: Recording, reviewed: int = 0) -> _Gathered:
    hashes = training_set.packed(h for lead in training_set.lead_hashes(recording) for h in lead)
    return _Gathered({name: values.numpy() for name, values in examples.items()}, hashes, reviewed)


def _people(taught: dict[Entry, _Gathered]) -> dict[Entry, int]:
    """Numbered from 0. A copy of a recording is the same person's, whatever its name or id."""
    first: dict[object, object] = {}
    keys = [
        first.setdefault(one.trained_on or entry, person_key(entry.patient) or entry)
        for entry, one in taught.items()
    ]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return {entry: numbers[key] for entry, key in zip(taught, keys, strict=True)}


def _each_part_held_out(one: Reviewed, by_time: list[Adapter]) -> Labelled:
    """Each beat as labelled by the adapter that did not learn from its part of the recording."""
    marks, each = one.reference.labels.beat_samples, list(map(one.network.adapted, by_time))
    parts = parts_in_time(len(marks))[nearest(marks, each[0].samples)]
    called = {name: parts.choose([own.called[name] for own in each]) for name in each[0].called}
    return replace(each[0], called=called)
