"""Write into a user's folder. A command replaces only what it wrote, from the same input, unedited.

A hidden receipt beside the files holds their checksums and the input's.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgflow.data.cohort.rows import files_of
from ecgflow.data.readers import wfdb_stem
from ecgflow.errors import EcgflowError
from ecgflow.keys import digest
from ecgflow.seals import sha256
from ecgflow.storage import read_versioned, replacing, write_json

FORMAT = 1


def input_digest(path: Path) -> str:
    """Of a file's content; for a WFDB record, of its header and signal files."""
    main = Path(f"{stem}.hea") if (stem := wfdb_stem(path)) else path
    return digest([sha256(file) for file in files_of(main, None)])


@dataclass(frozen=True)
class Outputs:
    """The files that one command makes from one input."""

    page: Path
    """The main one, after which the receipt is named. The others lie beside it."""
    source: str
    """A digest of the input."""

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these files would lose anything."""
        receipt = self._receipt()
        for file in (self.page.with_name(name) for name in names):
            if not file.exists():
                continue
            if file.name not in receipt["sha256"] or not file.is_file():
                problem = "is not known to be ecgflow's"
            elif sha256(file) not in receipt["sha256"][file.name]:
                problem = "was edited after ecgflow wrote it"
            elif receipt["source"] != self.source:
                problem = "holds the results of another input of that name"
            else:
                continue
            raise EcgflowError(
                f"{file} {problem}, so nothing was written. Use another --out, or move or delete "
                "that file."
            )

    def write(self, files: Mapping[str, bytes]) -> None:
        self.check(files)
        new = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
        # Until all are replaced, either version is ours, so that a kill here blocks no later call.
        earlier = self._receipt()["sha256"]
        self._record({name: earlier.get(name, []) + new[name] for name in files})
        for name, content in files.items():
            with replacing(self.page.with_name(name)) as draft:
                draft.write_bytes(content)
        self._record(new)

    @property
    def _receipt_file(self) -> Path:
        return self.page.with_name(f".{self.page.name}.json")

    def _receipt(self) -> dict[str, Any]:
        try:
            return read_versioned(self._receipt_file, FORMAT)
        except (FileNotFoundError, ValueError):
            return {"source": "", "sha256": {}}

    def _record(self, checksums: dict[str, list[str]]) -> None:
        receipt = {"format": FORMAT, "source": self.source, "sha256": checksums}
        write_json(self._receipt_file, receipt)
