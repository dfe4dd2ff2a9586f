"""A cohort among the sources: its WFDB copy stands where a download would."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgflow.config.schema import Cohort, Source
from ecgflow.data.cohort.rows import Row, read_rows
from ecgflow.data.local_copy import LISTING, RESTRICTED, LocalCopy
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.storage import read_versioned

FORMAT = 1
MANIFEST = "cohort.json"


def catalog_entry(name: str, cohort: Cohort) -> dict[str, str]:
    return {
        "title": name,
        "version": "own",
        "licence": "Private",
        "citation": "Your own cohort.",
        "reader": f"{__package__}.convert.read_as_frames" if cohort.frame_seconds else "",
    }


@dataclass(frozen=True)
class CohortCopy(LocalCopy):
    """Only `is_fetched` and the conversion read the user's files; jobs read the copy."""

    cohort: Cohort
    data_dir: Path

    @property
    def is_listed(self) -> bool:
        return True

    @property
    def notes(self) -> Path:
        """The folder for what need not be worked out twice. It may be deleted."""
        return self.data_dir / RESTRICTED / ".notes"

    def index(self) -> Path | None:
        converted = all((self.folder / name).exists() for name in (MANIFEST, LISTING))
        return self.folder if converted else None

    def can_be_planned(self) -> bool:
        return self.is_fetched()

    def manifest(self) -> dict[str, Any]:
        return read_versioned(self.folder / MANIFEST, FORMAT)

    def with_patients_and_sets(self) -> Source:
        records, sets = self.manifest()["records"], dict[str, list[str]]()
        for name, record in records.items():
            if record["set"]:
                sets.setdefault(record["set"], []).append(name)
        patients = {name: record["patient"] for name, record in records.items()}
        return self.source.model_copy(update={"sets": sets, "same_patient": patients})

    def stamps(self, rows: list[Row]) -> list[str]:
        """For each row, a digest that changes whenever its record might."""
        settings = self.cohort.model_dump(include={"rename", "frame_seconds"})
        recipe = digest(settings, code_digest(f"{__package__}.convert"))
        return [digest(recipe, row.state()) for row in rows]

    def sheet_stamp(self, rows: list[Row], stamps: list[str]) -> str:
        cells = [(row.number, row.patient, row.set, row.labels) for row in rows]
        return digest(stamps, cells, self.cohort.label_set)

    def is_fetched(self) -> bool:
        """Whether the copy is current. If not, raises every mistake in the sheet and its files."""
        rows, mistakes = read_rows(self.name, self.cohort)
        stamps = self.stamps(rows)
        with suppress(FileNotFoundError, ValueError, EcgflowError):
            manifest, listing = self.manifest(), self.listing()
            same = [self.sheet_stamp(rows, stamps), digest(listing)]
            if not mistakes.rows_of and [manifest["stamp"], manifest["listing"]] == same:
                return not self.wrong_files(listing)
        # Imported here, so that planning an unchanged cohort does not wait for the readers.
        from ecgflow.data.cohort.checks import check_recordings

        check_recordings(self, rows, stamps, mistakes)
        return False
