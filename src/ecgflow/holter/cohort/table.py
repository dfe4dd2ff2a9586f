"""`cohort.csv` and its page, from the register and the summaries in a folder of results."""

from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from ecgflow.data.outputs import Outputs
from ecgflow.holter.cohort.register import PAGE, TABLE, Entry, read_register
from ecgflow.holter.periods import DAY_HOURS
from ecgflow.holter.results import FORMAT
from ecgflow.holter.wording import encodable
from ecgflow.report.spreadsheets import spreadsheet_csv
from ecgflow.report.templates import render
from ecgflow.storage import lock, read_versioned

_BURDENS = ("v_burden_percent", "s_burden_percent", "af_burden_percent")
_BY_PERIOD = ("hours", "mean_hr", *_BURDENS, "sdnn_ms", "rmssd_ms")
COLUMNS = [
    *("file", "patient", "hours", "analysable_percent", "beats", "mean_hr", "min_hr", "max_hr"),
    *(*_BURDENS, "afl_burden_percent"),
    *("v_couplets", "v_runs", "longest_v_run", "s_couplets", "s_runs", "longest_s_run"),
    *("v_bigeminy_episodes", "v_bigeminy_s", "vfl_s", "pauses", "longest_pause_s"),
    *("nn_intervals", "sdnn_ms", "rmssd_ms", "pnn50_percent", "lf_ms2", "hf_ms2", "start_time"),
    *(f"{period}_{name}" for period in ("day", "night") for name in _BY_PERIOD),
    *("reviewed_percent", "timing_only", "page", "notes", "error"),
]


def write_cohort(folder: Path) -> None:
    """Build both again. Raises `EcgflowError` if either was edited, or is not ecgflow's."""
    with lock(folder / TABLE):
        rows, limits = [], dict[str, str]()
        for entry in read_register(folder):
            row = {"file": entry.file, "patient": entry.patient, "error": entry.error}
            if not entry.error:
                try:
                    summary = read_summary(folder, entry)
                    row |= _figures(summary) | {"page": f"{entry.name}.html"}
                    limits |= summary["limits"]
                except (OSError, ValueError, LookupError, TypeError):
                    row["error"] = "its summary file is missing or damaged"
            rows.append({k: encodable(v) if isinstance(v, str) else v for k, v in row.items()})
            rows[-1]["link"] = quote(f"{entry.name}.html", errors="surrogateescape")
        table = pd.DataFrame(rows, columns=COLUMNS).round(4)
        page = render(__package__, "page.html", rows=rows, limits=limits, day_hours=DAY_HOURS)
        files = {TABLE: spreadsheet_csv(table, mark_ascii=False), PAGE: page.encode()}
        Outputs(folder / PAGE, "cohort").write(files)


def read_summary(folder: Path, entry: Entry) -> dict[str, Any]:
    return read_versioned(folder / f"{entry.name}.summary.json", FORMAT)


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    """A figure that is not known is None or absent, never 0."""
    row = summary["overall"] | {name: summary[name] for name in ("start_time", "timing_only")}
    row["notes"] = " ".join(summary["notes"])
    for period in ("day", "night"):
        row |= {f"{period}_{name}": (summary[period] or {}).get(name) for name in _BY_PERIOD}

    def every(field: str, kind: str) -> list[float]:
        both = (*summary["events"], *summary["episodes"])
        return [one[field] for one in both if kind in (one.get("kind"), one.get("rhythm"))]

    row["vfl_s"] = sum(every("seconds", "VFL"))
    if row["beats"]:
        counts = Counter(event["kind"] for event in summary["events"])
        for label in "VS":
            row[f"{label.lower()}_couplets"] = counts[f"{label} couplet"]
            row[f"{label.lower()}_runs"] = counts[f"{label} run"]
            row[f"longest_{label.lower()}_run"] = max(every("beats", f"{label} run"), default=0)
        bigeminy, pauses = every("seconds", "B"), every("seconds", "pause")
        row |= {"v_bigeminy_episodes": len(bigeminy), "v_bigeminy_s": sum(bigeminy)}
        row |= {"pauses": len(pauses), "longest_pause_s": max(pauses, default=0)}
        row["afl_burden_percent"] = summary["burden_percent"]["AFL"]
    return dict(row)
