"""Refuse an experiment in which a cohort's recording has a copy across the split."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from ecgflow.cache.entry import CacheEntry
from ecgflow.data.cohort.file_cache import cached_answers
from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.data.local_copy import LocalCopy
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Run


def refuse_duplicates(runs: Iterable[Run], local_copies: Mapping[str, LocalCopy]) -> None:
    """It reads the sources' raw files, the first time. A cohort's copies among its own rows are
    refused earlier, with the sheet's mistakes."""
    cohorts = {name: one for name, one in local_copies.items() if isinstance(one, CohortCopy)}
    experiments = {(run.experiment, id(run.entries)): run for run in runs} if cohorts else {}
    for run in experiments.values():
        sides, lines = _sides(run), []
        sources = sorted({entry.source for entry in run.entries})
        for own in (cohorts[name] for name in sources if name in cohorts):
            for other in (name for name in sources if name not in cohorts or name > own.name):
                for pair in _copies(own, local_copies[other]):
                    first, second = map(sides.get, pair)
                    if first and second and (first != second or not run.tests):
                        lines.append(" is ".join(_described(one, cohorts) for one in pair))
        if lines:
            could = "has" if run.tests else "may draw"
            problem = f"Experiment {run.experiment} {could} identical recordings on two sides:"
            advice = "Take the rows out of the sheet, or the records out of the experiment."
            raise EcgflowError("\n  ".join([problem, *lines]) + f"\n{advice}")


def _sides(run: Run) -> dict[str, str]:
    """Each record's side of a fixed split."""
    tested = run.test_records
    return {
        record: "test" if entry.id in tested else "training"
        for entry in run.entries
        for record in _records_in(entry)
    }


def _records_in(entry: CacheEntry) -> list[str]:
    headers = [file for file in entry.files or entry.checksums if file.endswith(".hea")]
    return [f"{entry.source}/{header.removesuffix('.hea')}" for header in headers]


def _described(record: str, cohorts: Mapping[str, CohortCopy]) -> str:
    source, _, name = record.partition("/")
    if source not in cohorts:
        return record
    return f"row {cohorts[source].manifest()['records'][name]['row']} of {source}'s sheet"


def _copies(own: CohortCopy, other: LocalCopy) -> list[list[str]]:
    """Every job plans again, so the answer is kept until either source changes."""
    sides = [_records(own), _records(other)]
    cache = own.notes / f"{own.name}+{other.name}.copies.json"
    key = digest([sorted(side) for side in sides])
    return list(cached_answers(cache, {key: sides}, partial(_compare, own, other))[key])


def _records(local: LocalCopy) -> dict[str, str]:
    """A source's WFDB records, each by a digest of its files and of how they are fingerprinted."""
    files_of: dict[str, dict[str, str]] = {}
    for file, checksum in local.files(local.listing()).items():
        stem, _, suffix = file.rpartition(".")
        files_of.setdefault(stem, {})[suffix] = checksum
    code = code_digest("ecgflow.data.cohort.fingerprints")
    return {digest(code, stem, files): stem for stem, files in files_of.items() if "hea" in files}


def _compare(own: CohortCopy, other: LocalCopy, sides: list[dict[str, str]]) -> list[list[str]]:
    from ecgflow.data.cohort.fingerprints import identical_pairs

    names, found = [], []
    for local, records in zip((own, other), sides, strict=True):
        cache = own.notes / f"{local.name}.fingerprints.json"
        take = partial(_fingerprint, local.folder)
        names.append([f"{local.name}/{stem}" for stem in records.values()])
        found.append([*cached_answers(cache, records, take, f"Comparing {local.name}").values()])
    return [[names[0][one], names[1][two]] for one, two in sorted(set(identical_pairs(*found)))]


def _fingerprint(folder: Path, stem: str) -> str:
    from ecgflow.data.cohort.fingerprints import fingerprint, windows
    from ecgflow.data.readers import open_file
    from ecgflow.data.recording import RecordError

    try:
        return fingerprint(windows(open_file(folder / stem)))
    except RecordError:
        return ""  # No lead to compare. Building its cache reports what is wrong with it.
