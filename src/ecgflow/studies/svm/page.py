"""The page of `ecgflow waveforms`, which needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.metadata import version
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.report.plots import interval_text
from ecgflow.report.templates import render
from ecgflow.studies.svm.metrics import Outcome
from ecgflow.studies.svm.plan import METHODS, SIGNIFICANCE
from ecgflow.studies.svm.summary import illustrations


def render_page(
    name: str,
    titles: list[str],
    outcomes: Sequence[Outcome],
    scores: pd.DataFrame,
    notes: list[str],
) -> str:
    images = []
    for _, figure, caption in illustrations(outcomes, outcomes, scores):
        figure.savefig(png := BytesIO())
        images.append((b64encode(png.getvalue()).decode(), caption))
    sections = [_section(outcome, titles, scores) for outcome in outcomes]
    values = {"sections": sections, "images": images, "name": name, "notes": notes}
    return render(__package__, "page.html", methods=METHODS, version=version("ecgflow"), **values)


def _section(outcome: Outcome, titles: list[str], scores: pd.DataFrame) -> dict[str, Any]:
    dataset, own = outcome.dataset, scores[scores["experiment"] == outcome.name]
    spans: dict[str, list[str]] = {}
    curves = outcome.first(SIGNIFICANCE).groupby(["measure", "window"], sort=False)
    for (measure, _), curve in curves:
        spans.setdefault(measure, []).append(_spans(curve["significant"].to_numpy(), titles))
    return {
        "classes": dataset.classes,
        "counts": np.bincount(dataset.positive),
        "people": len(np.unique(dataset.people)),
        "scores": {(r.method, r.variant, r.metric): interval_text(r) for r in own.itertuples()},
        "spans": spans,
        "windowed": dataset.positions is not None,
    }


def _spans(significant: np.ndarray, titles: list[str]) -> str:
    edges = np.flatnonzero(np.diff(significant, prepend=False, append=False)).reshape(-1, 2)
    spans = [titles[a] if b - a == 1 else f"{titles[a]} to {titles[b - 1]}" for a, b in edges]
    return "; ".join(spans[:12] + ["…"] * (len(spans) > 12)) or "nowhere"
