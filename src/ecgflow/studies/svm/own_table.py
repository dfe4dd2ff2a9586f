"""The study on a user's table, outside the workflow."""

import logging
import tempfile
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ecgflow.config.svm import Svm, WaveProtocol
from ecgflow.data.formats.sheet import not_found
from ecgflow.data.formats.wave_table import WaveTable, name_key, read_waves
from ecgflow.data.outputs import Outputs, input_digest
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.scores import ALL, MAIN, select
from ecgflow.models.confidence import LEAST_ASSURANCE
from ecgflow.studies.svm.analysis import analyse
from ecgflow.studies.svm.metrics import Outcome, score
from ecgflow.studies.svm.plan import METHODS, PARTS, SIGNIFICANCE
from ecgflow.studies.svm.waves import WaveSet, name_of_rest

MOST_CLASSES = 10
_SUFFIXES = ("scores.csv", "predictions.csv", "significance.csv", "waveforms.html")
PROTOCOL = WaveProtocol()
log = logging.getLogger(__name__)


def study_table(
    path: Path,
    label: str,
    group: str | None,
    out: Path,
    positive: str | None,
    ignore: Sequence[str],
    max_waves: int,
) -> Path:
    """Write the results as `out/STEM.*`, and return the page."""
    try:
        table = read_waves(path, label, group, ignore)
        rows, notes = _sample(table, max_waves)
        targets = _targets(table, positive)
        datasets = {name: _wave_set(table, rows, name) for name in targets}
    except (EcgflowError, OSError) as error:
        raise EcgflowError(f"{path}: {getattr(error, 'strerror', error)}") from error
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise EcgflowError(f"Cannot write to {out}: {error.strerror}.") from error
    outputs = Outputs(out / f"{path.stem}.waveforms.html", input_digest(path))
    outputs.check(f"{path.stem}.{suffix}" for suffix in _SUFFIXES)
    for note in notes:
        log.info(note)

    outcomes = [_outcome(name, one, _place(table, name)) for name, one in datasets.items()]
    scores = pd.concat(score(one, Svm.model_fields["resamples"].default) for one in outcomes)
    scores = select(scores, seed=ALL)
    # Imported late, so that a fault in the table is named without waiting for matplotlib.
    from ecgflow.report.spreadsheets import spreadsheet_csv
    from ecgflow.studies.svm.page import render_page

    predictions = pd.concat(_predictions(one, table, rows) for one in outcomes)
    page = render_page(path.name, table, outcomes, scores, predictions, notes)
    tables = [
        scores.drop(columns=["study", "partition", "split", "seed"]),
        predictions,
        pd.concat(map(_curves, outcomes)),
    ]
    files = [*(spreadsheet_csv(one).removeprefix(BOM_UTF8) for one in tables), page.encode()]
    outputs.write({f"{path.stem}.{s}": data for s, data in zip(_SUFFIXES, files, strict=True)})
    return outputs.page


def _targets(table: WaveTable, positive: str | None) -> list[str]:
    """The classes to set against the rest: of two, the rarer."""
    counts = pd.Series(table.labels).value_counts().sort_index()
    names = list(counts.index)
    if len(names) < 2:
        raise EcgflowError("every wave has the same label, and two classes are needed")
    if positive is not None:
        if not (chosen := [name for name in names if name_key(name) == name_key(positive)]):
            places = {_place(table, name): name for name in names}
            raise EcgflowError(not_found("class", positive, places))
        return chosen
    if len(names) > MOST_CLASSES:
        raise EcgflowError(
            f"the labels take {len(names):,} values, and at most {MOST_CLASSES} classes are "
            "studied; check --label, or choose one with --positive"
        )
    return names if len(names) > 2 else [counts[::-1].idxmin()]


def _place(table: WaveTable, name: str) -> str:
    """Messages point to a class by its first row, since its name may be personal."""
    return f"row {table.rows[table.labels == name][0]}"


def _sample(table: WaveTable, most: int) -> tuple[np.ndarray, list[str]]:
    """The waves to use, with each class in its proportion, and all that the user should know."""
    count, notes = len(table.waves), list(table.notes)
    rows = np.arange(count)
    if count > most:
        shuffled = np.random.default_rng(0).permutation(count)
        by_class = shuffled[table.labels[shuffled].argsort(kind="stable")]
        rows = np.sort(by_class[np.arange(most) * count // most])
        notes.append(f"A random {most:,} of the {count:,} waves are used; --max-waves raises that.")
    if table.groups is None:
        notes.append(
            "Each row is taken to be another person. If that is not so, these results are too "
            "good: name the column of people with --group."
        )
    if copies := len(rows) - len(np.unique(table.waves[rows], axis=0)):
        notes.append(f"Waves that repeat an earlier one exactly: {copies:,}.")
    return rows, notes


def _wave_set(table: WaveTable, rows: np.ndarray, name: str) -> WaveSet:
    labels, groups = table.labels[rows], table.groups
    # Numbered in order of appearance, so that the folds do not depend on how names are spelled.
    people = np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0]
    classes = (name_of_rest(labels, labels == name), name)
    along = "Measurement" if table.positions is None else "Position"
    along = f"Time ({table.unit})" if table.unit else along
    title = f"{along}, from column {table.columns[0]} to column {table.columns[-1]}"
    # A refusal names the classes, so they get their own names only once they have passed.
    places = ("the other classes", f"the class of {_place(table, name)}")
    checked = WaveSet(table.waves[rows], labels == name, people, places, table.positions, title)
    return replace(checked, classes=classes)


def _outcome(name: str, dataset: WaveSet, place: str) -> Outcome:
    tables, searches = {}, {}
    for number, part in enumerate(PARTS, 1):
        log.info("The class of %s: %s (%d of %d)", place, part, number, len(PARTS))
        table, searches[part] = analyse(part, dataset, PROTOCOL, 0)
        tables[part] = {0: table}
    return Outcome(f"class {name}", dataset, tables, searches)


def _predictions(outcome: Outcome, table: WaveTable, used: np.ndarray) -> pd.DataFrame:
    """A wave is named by its row in the file, and a person by their first row, not their id."""
    calls = pd.concat({m: outcome.first(m) for m in METHODS}, names=["method"]).reset_index(0)
    calls = calls[calls["variant"] == MAIN].sort_values(["method", "example"])
    waves, people = used[calls["example"]], table.rows if table.groups is None else table.groups
    calls.insert(0, "row", table.rows[waves])
    calls.insert(0, "experiment", outcome.name)
    return calls.drop(columns=["example", "patient", "variant"]).assign(
        patient=pd.Series(table.rows).groupby(people).transform("first").to_numpy()[waves],
        true_class=table.labels[waves],
        call=np.take(outcome.dataset.classes, calls["decision"].to_numpy() > 0),
        confidence=calls["confidence_rsde"],
        abstained=calls["assurance_rsde"].astype("Float64") < LEAST_ASSURANCE,
    )


def _curves(outcome: Outcome) -> pd.DataFrame:
    curves = outcome.first(SIGNIFICANCE).rename(columns={"point": "position"})
    curves["position"] = outcome.dataset.places[curves["position"]]
    curves.insert(0, "experiment", outcome.name)
    return curves
