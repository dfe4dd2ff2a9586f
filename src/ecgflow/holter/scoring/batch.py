"""Score a call's recordings, write the table, and say what it shows."""

import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from ecgflow.data.formats.sheet import listed, person_key
from ecgflow.data.outputs import Outputs, input_digest
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.scores import ALL
from ecgflow.holter.cohort.listing import with_names
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.cohort.workers import Failure, each_result
from ecgflow.holter.scoring.records import Counts, count_entry
from ecgflow.holter.scoring.table import MEASURES, TARGETS, score_table
from ecgflow.keys import digest
from ecgflow.models.classifiers import Classifier
from ecgflow.report.spreadsheets import spreadsheet_csv


def evaluate_all(
    entries: list[Entry], classifier: Classifier, annotator: str, out: Path, jobs: int | None
) -> bool:
    """True if every recording was scored."""
    outputs = Outputs(out, _source(entries))
    outputs.check([out.name])
    names, results = record_names(entries), dict[int, Counts]()
    outcomes = each_result(partial(count_entry, classifier, annotator), entries, jobs)
    for number, (index, outcome) in enumerate(outcomes, 1):
        progress = f" ({number:,} of {len(entries):,})" * (len(entries) > 1)
        if isinstance(outcome, Failure):
            print(f"Error: {entries[index].file}: {outcome.cause}{progress}", file=sys.stderr)
            continue
        results[index], beats = outcome, outcome.beats
        wrong = beats[:-1, :-1].sum() - beats.trace()
        print(
            f"{names[index]}: {beats[:-1].sum():,} beats, {beats[:, -1].sum():,} missed, "
            f"{beats[-1].sum():,} false, {wrong:,} of another class{progress}",
            flush=True,
        )
        for note in outcome.notes:
            print(f"  {note}", file=sys.stderr)
    if not results:
        raise EcgflowError("No recording could be scored, so nothing was written.")
    records = {names[index]: results[index] for index in sorted(results)}
    ids = zip(names, (person_key(entry.patient) for entry in entries), strict=True)
    patients = {name: patient for name, patient in ids if patient}
    table = score_table(records, patients)
    print(_pooled(table), *_caveats(records, classifier, len(entries)), sep="\n")
    try:
        outputs.write({out.name: spreadsheet_csv(table, mark_ascii=False)})
    except OSError as error:
        raise EcgflowError(f"Cannot write {out}: {error.strerror}.") from error
    print(f"See {out}")
    return len(results) == len(entries)


def _source(entries: list[Entry]) -> str:
    """The recordings are the input. Another model, or corrected labels, may score them again."""
    contents = []
    for entry in entries:
        with suppress(OSError):
            contents.append(input_digest(Path(entry.path)))
    return digest(sorted(contents))


def record_names(entries: list[Entry]) -> list[str]:
    """As `annotate` would name their results, where that tells them apart."""
    named = with_names(entries, [])
    uses = Counter([ALL, *(entry.name for entry in named)])
    return [entry.name if uses[entry.name] == 1 else entry.path for entry in named]


def _pooled(table: pd.DataFrame) -> str:
    cells = {}
    for row in table[table["record"] == ALL].itertuples():
        interval = f" ({row.ci_low:.3f} to {row.ci_high:.3f})" * pd.notna(row.ci_low)
        cells[row.metric] = f"{row.value:.3f}{interval}"
    lines = [["Pooled", "Sensitivity", "Predictivity", "F1"]]
    for target in (target for target in TARGETS if f"f1_{target}" in cells):
        lines.append([target, *(cells.get(f"{name}_{target}", "-") for name in MEASURES)])
    return "".join("\n{:<11}{:<24}{:<24}{}".format(*line) for line in lines)


def _caveats(records: dict[str, Counts], classifier: Classifier, given: int) -> list[str]:
    spec, caveats = classifier.spec, []
    trained = [name for name, one in records.items() if one.in_training_set]
    own = [name for name, one in records.items() if one.unreviewed]
    for names, problem in (
        (trained, "in the model's training set"),
        (own, "with the model's own labels, unreviewed"),
    ):
        if names:
            caveats.append(
                f"Warning: these scores are too good, since they include {len(names):,} of "
                f"{len(records):,} recordings {problem}: {listed(names, 8)}."
            )
    if spec.trained_on is None:
        caveats.append("This model does not record what it was trained on, so that is not checked.")
    if spec.simulated:
        caveats.append("The model was trained on simulated data: its scores support no claim.")
    if not any(one.fibrillation.any() for one in records.values()):
        silent = "labels name" if spec.rhythms else "model names"
        caveats.append(f"AF is not scored, since the {silent} no rhythm.")
    if len(records) < given:
        caveats.append(f"{given - len(records):,} of {given:,} files failed, and are in no score.")
    return caveats
