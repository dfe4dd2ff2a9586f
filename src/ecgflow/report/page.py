"""What a user opens under `results/NAME`: the report, scores, figures, and DVC's views of them."""

import re
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

from ecgflow.report import summary
from ecgflow.report.plots import interval_text
from ecgflow.report.style import SIMULATED
from ecgflow.report.templates import render
from ecgflow.storage import read_versioned, replacing, seal, sealed_files, write_json


def write_results(
    folder: Path, summaries: list[Path], left_out: Mapping[str, str], current: Mapping[str, Any]
) -> None:
    """Lay the studies' summaries out at fixed paths, sealed with `current` as `current.json`."""
    studies = [read_versioned(one / summary.ABOUT, summary.FORMAT) for one in summaries]
    earlier, written = sealed_files(folder), []
    # Until all is in place, nothing here may pass for the results of any config.
    (folder / "current.json").unlink(missing_ok=True)

    def write(name: str, content: bytes) -> None:
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
        written.append(folder / name)

    tables = [pd.read_csv(one / summary.SCORES, dtype=str, na_filter=False) for one in summaries]
    write(summary.SCORES, pd.concat(tables).to_csv(index=False).encode())
    for one, study in zip(summaries, studies, strict=True):
        for name in sealed_files(one).keys() - {summary.ABOUT, summary.SCORES}:
            write(name, (one / name).read_bytes())
        study["images"] = {
            name: b64encode((one / summary.FIGURES / f"{name}.png").read_bytes()).decode()
            for name in study["captions"]
        }
        study["table"] = {}
        for row in study["headline"]:
            cells = study["table"].setdefault(row["method"], {})
            cells[row["experiment"], row["metric"]] = interval_text(SimpleNamespace(**row))
        study["columns"] = list(dict.fromkeys(c for row in study["table"].values() for c in row))

    simulated = any(study["simulated"] for study in studies)
    page = render(
        __package__,
        "report.html",
        name=folder.name,
        studies=studies,
        left_out=left_out,
        warning=SIMULATED if simulated else "",
    )
    write("report.html", page.encode())

    headline = pd.DataFrame([row for study in studies for row in study["headline"]]).round(6)
    names = headline[["study", "experiment", "method", "metric"]].agg(".".join, axis=1)
    headline = headline[["value", "ci_low", "ci_high"]].set_axis(names.rename("score"))
    write("headline.csv", headline.assign(simulated=simulated).to_csv().encode())
    metrics = {"simulated": simulated} | headline["value"].to_dict()
    for name, value in (("metrics.json", metrics), ("current.json", current)):
        write_json(folder / name, value)
        written.append(folder / name)
    for name in earlier:
        if folder / name not in written and re.fullmatch(r"\w+/[^/]+", name):
            (folder / name).unlink(missing_ok=True)
    seal(folder, written)
