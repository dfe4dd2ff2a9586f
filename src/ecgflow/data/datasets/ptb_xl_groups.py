"""PTB-XL's files in a hundred groups of whole patients. Light enough to import while planning."""

import csv
import hashlib
from pathlib import Path


def patient_groups(folder: Path) -> dict[str, list[str]]:
    """`patients-NN` has the 100 Hz records of those whose id's SHA-256 is NN modulo 100."""
    groups: dict[str, list[str]] = {}
    with (folder / "ptbxl_database.csv").open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        patient, record = map(next(rows).index, ("patient_id", "filename_lr"))
        for row in rows:
            number = int.from_bytes(hashlib.sha256(b"%d" % float(row[patient])).digest()) % 100
            files = groups.setdefault(f"patients-{number:02d}", [])
            files += [f"{row[record]}.hea", f"{row[record]}.dat"]
    return groups
