"""A cohort's sheet and the files it names, with the mistakes that show without opening them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ecgflow.config.schema import Cohort
from ecgflow.data.formats.sheet import bare, person_key, plain, read_sheet
from ecgflow.data.formats.values import to_hertz
from ecgflow.errors import EcgflowError

# Each column's titles, best first, without spaces or punctuation.
TITLES = {
    "file": "file filename filepath files path record recording",
    "patient": "patient patientid subject subjectid",
    "set": "set split",
    "rate": "rate ratehz fs fshz samplingrate samplingratehz samplerate sampleratehz",
    "lead": "lead",
    "unit": "unit units",
    "annotations": "annotations annotation",
    "label": "label labels rhythm class",
}
_NOTHING = ("", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "-", "?")
_SUFFIXES = (".hea", ".edf", ".EDF", ".bdf", ".csv", ".CSV", ".txt")
_WITH_RATES = (".hea", ".edf", ".bdf")
_NO_BEATS = (
    "no beat labels lie beside the recording, such as STEM.atr or STEM.beats.csv. "
    "To label whole recordings, set `frame_seconds`"
)


@dataclass(frozen=True)
class Row:
    """One recording. Its files and patient may be personal, and so are never stored."""

    number: int
    file: Path
    annotations: Path | None
    patient: str
    set: str
    rate: float | None
    """In Hz, for a file that gives none."""
    lead: str
    unit: str
    labels: list[str]

    def state(self) -> list[object]:
        """All of the row and its files that its record depends on."""
        statuses = {ascii(str(file)): file.stat() for file in files_of(self.file, self.annotations)}
        states = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses.items()]
        return [self.rate, self.lead, self.unit, states]


@dataclass
class Mistakes:
    """Gathers a sheet's mistakes, so that one run reports them all."""

    heading: str
    notes: list[str]
    """On how the sheet was read."""
    rows_of: dict[str, list[int]] = field(default_factory=dict)

    def add(self, row: int, mistake: str) -> None:
        self.rows_of.setdefault(mistake, []).append(row)

    def report(self) -> None:
        lines = [
            f"  row{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}: {mistake}."
            for mistake, rows in sorted(self.rows_of.items(), key=lambda item: item[1][0])
        ]
        if lines:
            raise EcgflowError("\n".join([self.heading, *lines, *self.notes]))


def read_rows(name: str, cohort: Cohort) -> tuple[list[Row], Mistakes]:
    """The rows whose recording can be opened to look for more mistakes, and those found so far."""
    folder = (cohort.folder or cohort.sheet.parent).expanduser().absolute()
    try:
        table, columns, notes = _table(cohort)
        if not folder.is_dir():
            raise EcgflowError(f"its recordings' folder, {folder}, is not there")
    except (EcgflowError, OSError) as error:
        raise EcgflowError(f"Cannot use {cohort.sheet}, the sheet of {name}: {error}.") from None
    rows, mistakes = [], Mistakes(f"In {cohort.sheet}, the sheet of {name}:", notes)
    first_with_file: dict[str, int] = {}
    first_set: dict[str, tuple[str, int]] = {}
    spellings = {_label_key(label): label for label in cohort.classes}

    def absent(column: str) -> str:
        return f"the file that column {columns[column] + 1} names is not in {folder}"

    for number, cells in table.items():
        found: list[str] = []
        patient = person_key(cells["patient"])
        side = re.sub(r"\W+", "-", plain(cells.get("set", ""))).strip("-")
        if plain(cells["patient"]) in _NOTHING:
            found.append("the patient is not given")
        elif side and (first := first_set.setdefault(patient, (side, number)))[0] != side:
            found.append(f"row {first[1]} puts this patient in another set")
        if "set" in cells and side in ("", "all"):
            found.append("the set needs a name, other than `all`")
        labels = _labels(cells["label"], cohort, spellings, found) if cohort.frame_seconds else []
        rate = read_rate(cells.get("rate", ""), found)
        if not (file := find_recording(folder, cells["file"])):
            found.append(absent("file") if cells["file"] else "the file is not given")
        elif (earlier := first_with_file.setdefault(os.path.realpath(file), number)) != number:
            found.append(f"the file is on row {earlier} too")
        else:
            marks = None
            if not cohort.frame_seconds:
                named = cells.get("annotations", "")
                if not (marks := find_annotations(folder, named, file, cohort.annotator)):
                    found.append(absent("annotations") if named else _NO_BEATS)
            if file.suffix.lower() not in _WITH_RATES:
                rate = rate or cohort.rate
            lead, unit = cells.get("lead") or cohort.lead, cells.get("unit") or cohort.unit
            rows.append(Row(number, file, marks, patient, side, rate, lead, unit, labels))
        for mistake in found:
            mistakes.add(number, mistake)
    return rows, mistakes


def shared_patients(name: str, cohorts: dict[str, Cohort]) -> dict[str, int]:
    """How many of a cohort's patient ids each other cohort that could share its split has."""
    is_framed = bool(cohorts[name].frame_seconds)
    alike = {n: one for n, one in cohorts.items() if bool(one.frame_seconds) == is_framed}
    ids = {
        n: {person_key(cells["patient"]) for cells in _table(one).cells.values()}
        for n, one in alike.items()
    }
    own = ids.pop(name)
    return {other: len(own & theirs) for other, theirs in ids.items() if own & theirs}


def renamed(label: str, cohort: Cohort) -> str:
    return next((new for old, new in cohort.rename.items() if plain(old) == plain(label)), label)


class _Table(NamedTuple):
    cells: dict[int, dict[str, str]]
    """Of the columns that are used, by row number."""
    columns: dict[str, int]
    notes: list[str]


def _table(cohort: Cohort) -> _Table:
    named = {str(column): title for column, title in cohort.columns.items()}
    titles = {column: usual.split() for column, usual in TITLES.items()}
    titles |= {column: [title] if bare(title) else [] for column, title in named.items()}
    sheet = read_sheet(cohort.sheet.expanduser(), titles["file"] or ["file"])
    places = {c: at for c in titles if (at := sheet.find(*titles[c])) is not None}
    needed = ["file", "patient", *(["label"] if cohort.frame_seconds else [])]
    if lacking := [c for c in titles if c not in places and (c in needed or named.get(c))]:
        raise EcgflowError(
            f"it has no column for the {' or the '.join(lacking)}. "
            "`columns` in the config names other titles, as `patient: MRN`"
        )
    if not sheet.rows:
        raise EcgflowError("it has no row below its titles")
    sheet.check_ids(places["patient"])
    cells = {n: {column: row[at] for column, at in places.items()} for n, row in sheet.rows.items()}
    return _Table(cells, places, sheet.notes)


def _labels(cell: str, cohort: Cohort, spellings: dict[str, str], found: list[str]) -> list[str]:
    """Each in the spelling of `classes`, or else in the first one met."""
    given = [renamed(label.strip(), cohort) for label in cell.split("+")]
    keyed = {_label_key(label): label for label in reversed(given)}
    unknown = keyed.keys() - spellings.keys()
    if unknown.intersection(_NOTHING):
        found.append("the label is not given")
    elif cohort.classes:
        if unknown:
            found.append(f"the label is none of {', '.join(cohort.classes)}")
    elif re.search("[,;|]", cell):
        found.append("join labels with +, or list the `classes` if a name has such a mark")
    else:
        spellings |= {key: keyed[key] for key in unknown}
    return sorted(spellings.get(key, label) for key, label in keyed.items())


def _label_key(label: str) -> str:
    return plain(label).removesuffix(".")


def read_rate(cell: str, found: list[str]) -> float | None:
    text = plain(cell).removesuffix("hz").strip()
    if re.fullmatch(r"[1-9]( \d{3}|\d*([.,]\d+)?(e\+?0?\d)?)", text):
        return to_hertz(text)
    if text not in _NOTHING:
        found.append("the rate is not a number of Hz")
    return None


def find_recording(folder: Path, cell: str) -> Path | None:
    """The suffix may be left out. A WFDB record gives its header."""
    path = folder / cell.replace("\\", "/")
    header = [path.with_suffix(".hea")] if path.suffix.lower() in (".dat", ".mat") else []
    return _first_file([*header, path, *(f"{path}{s}" for s in _SUFFIXES)]) if cell else None


def find_annotations(folder: Path, cell: str, recording: Path, annotator: str) -> Path | None:
    if cell:
        return _first_file([folder / cell.replace("\\", "/")])
    stems = (recording, recording.with_suffix(""))
    return _first_file(
        f"{s}.{end}" for end in (annotator, "beats.csv", "beats.xlsx") for s in stems
    )


def files_of(recording: Path, annotations: Path | None) -> list[Path]:
    """Those two, and the signal files and segments that a header names."""
    files = [recording]
    for file in files:
        if file.suffix == ".hea":
            with suppress(OSError):
                names = re.findall(r"(?m)^[ \t]*([^#\s]\S*)", file.read_text("utf-8", "replace"))
                for name in dict.fromkeys(names[1:]):
                    part = _first_file(f"{file.parent}/{name}{end}" for end in ("", ".hea"))
                    files += [part] if part and part not in files else []
    return [*files, annotations] if annotations else files


def _first_file(paths: Iterable[Path | str]) -> Path | None:
    # Unlike Path.is_file, this takes a name that is too long for a missing one.
    return next(map(Path, filter(os.path.isfile, paths)), None)
