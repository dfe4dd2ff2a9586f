"""Write into a user's folder. A command replaces only what it wrote, from the same input, unedited.

A hidden receipt beside the files holds their checksums and the input's.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgflow.data.cohort.rows import files_of
from ecgflow.data.readers import wfdb_stem
from ecgflow.errors import EcgflowError
from ecgflow.keys import digest
from ecgflow.seals import sha256
from ecgflow.storage import read_versioned, replacing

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
    recipe: str = ""
    """A digest of the input and of all else that decides the results, for `done`."""

    def done(self, names: list[str]) -> list[str] | None:
        """None unless this recipe wrote these files, and all are there; then those edited since."""
        receipt, files = _read_receipt(self._receipt_file), [*map(self.page.with_name, names)]
        if not self.recipe or receipt.get("recipe") != self.recipe:
            return None
        if not all(file.is_file() for file in files):
            return None
        return [file.name for file in files if sha256(file) not in receipt["sha256"][file.name]]

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these files would lose anything."""
        receipt, problems = _read_receipt(self._receipt_file), {}
        for file in (self.page.with_name(name) for name in names):
            if not file.exists():
                continue
            if file.name not in receipt["sha256"] or not file.is_file():
                problems[file] = "is not known to be ecgflow's"
            elif sha256(file) not in receipt["sha256"][file.name]:
                problems[file] = "was edited after ecgflow wrote it"
            elif receipt["source"] != self.source:
                problems[file] = "holds the results of another input of that name"
        if problems:
            first, *others = problems
            raise EcgflowError(
                f"{first} {problems[first]}, so nothing was written. Use another --out, or move or "
                f"delete that file{''.join(f', {file.name}' for file in others)}."
            )

    def write(self, files: Mapping[str, bytes]) -> None:
        self.check(files)
        new = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
        # Until all are replaced, either version is ours, so that a kill here blocks no later call.
        earlier = _read_receipt(self._receipt_file)["sha256"]
        either = {name: earlier.get(name, []) + new[name] for name in files}
        # If none is there yet, a kill leaves one missing, which `done` notices.
        replaces = any(self.page.with_name(name).exists() for name in files)
        self._record(*((either, "") if replaces else (new, self.recipe)))
        for name, content in files.items():
            with replacing(self.page.with_name(name)) as draft:
                draft.write_bytes(content)
        if replaces:
            self._record(new, self.recipe)

    @property
    def _receipt_file(self) -> Path:
        return self.page.with_name(f".{self.page.name}.json")

    def _record(self, checksums: dict[str, list[str]], recipe: str) -> None:
        receipt = {"format": FORMAT, "source": self.source, "recipe": recipe, "sha256": checksums}
        with replacing(self._receipt_file) as draft:
            draft.write_text(json.dumps(receipt))  # `write_json` refuses keys that are no Unicode.


def recorded_outputs(folder: Path) -> set[Path]:
    """The files in a folder that ecgflow's commands wrote, edited or not."""
    receipts = map(_read_receipt, folder.glob(".*.*.json"))
    return {folder / name for receipt in receipts for name in receipt.get("sha256", ())}


def _read_receipt(file: Path) -> dict[str, Any]:
    try:
        return read_versioned(file, FORMAT)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {"source": "", "sha256": {}}
