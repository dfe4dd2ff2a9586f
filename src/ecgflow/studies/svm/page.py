"""The page of `ecgflow waveforms`, which needs no other file."""

import warnings
from base64 import b64encode
from collections.abc import Sequence
from importlib.metadata import version
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.data.formats.wave_table import WaveTable
from ecgflow.evaluation.scores import select
from ecgflow.report.plots import interval_text
from ecgflow.report.templates import render
from ecgflow.studies.svm.metrics import Outcome, is_right
from ecgflow.studies.svm.plan import METHODS, SIGNIFICANCE
from ecgflow.studies.svm.summary import illustrations


def render_page(
    name: str,
    table: WaveTable,
    outcomes: Sequence[Outcome],
    scores: pd.DataFrame,
    predictions: pd.DataFrame,
    notes: list[str],
) -> str:
    images = []
    for _, figure, caption in illustrations(outcomes, outcomes, scores):
        with warnings.catch_warnings():
            # These would spell out a class's name, a letter at a time.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure.savefig(png := BytesIO())
        images.append((b64encode(png.getvalue()).decode(), caption))
    sections = [_section(outcome, table, scores, predictions) for outcome in outcomes]
    values = {"sections": sections, "images": images, "name": name, "notes": notes}
    return render(__package__, "page.html", methods=METHODS, version=version("ecgflow"), **values)


def _section(
    outcome: Outcome, table: WaveTable, scores: pd.DataFrame, predictions: pd.DataFrame
) -> dict[str, Any]:
    dataset, own = outcome.dataset, scores[scores["experiment"] == outcome.name]
    calls = select(predictions, experiment=outcome.name, method="best")
    spans: dict[str, list[str]] = {}
    curves = outcome.first(SIGNIFICANCE).groupby(["measure", "window"], sort=False)
    for (measure, _), curve in curves:
        spans.setdefault(measure, []).append(_spans(curve["significant"].to_numpy(), table))
    return {
        "classes": dataset.classes,
        "counts": np.bincount(dataset.positive),
        "people": len(np.unique(dataset.people)),
        "scores": {(r.method, r.variant, r.metric): interval_text(r) for r in own.itertuples()},
        "spans": spans,
        "calls": calls.assign(is_right=is_right(calls)).to_dict("records"),
        "windowed": dataset.positions is not None,
    }


def _spans(significant: np.ndarray, table: WaveTable) -> str:
    if table.positions is None:
        places = [f"column {number}" for number in table.columns]
    else:
        places = [f"{position:g} {table.unit}".strip() for position in table.positions]
    edges = np.flatnonzero(np.diff(significant, prepend=False, append=False)).reshape(-1, 2)
    spans = [places[a] if b - a == 1 else f"{places[a]} to {places[b - 1]}" for a, b in edges]
    return "; ".join(spans[:12] + ["…"] * (len(spans) > 12)) or "nowhere"
