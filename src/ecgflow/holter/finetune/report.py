"""The scores before and after fine-tuning, as a table and in words."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ecgflow.data.formats.sheet import listed
from ecgflow.evaluation.scores import ALL
from ecgflow.holter.findings import LABELS
from ecgflow.holter.scoring.records import Counts
from ecgflow.holter.scoring.table import score_table
from ecgflow.models.classifiers import ModelSpec

SCORES = "scores.csv"
BEFORE, PEOPLE, TIME = "before", "held-out people", "held-out time"
Scored = dict[str, Counts]
"""One recording's counts, by those three stages."""
_REACHES = {
    "people": "Its corrections act only on hearts like the reviewed ones (--reach people).",
    "source": "Its corrections act on other people too (--reach source), so they may harm other "
    "sources: score those with ecgflow evaluate, or protect them with --replay.",
}


def score_rows(records: Mapping[str, Scored], patients: Mapping[str, str]) -> pd.DataFrame:
    """`evaluate`'s table for each `stage`, with the `errors`: missed, false and mislabelled."""
    tables = []
    for stage in next(iter(records.values())):
        counts = {name: own[stage] for name, own in records.items()}
        errors = {name: one.errors for name, one in counts.items()}
        errors = {ALL: sum(errors.values())} | errors
        rows = pd.DataFrame({"record": errors.keys(), "metric": "errors", "value": errors.values()})
        tables.append(pd.concat([score_table(counts, patients), rows]).assign(stage=stage))
    table = pd.concat(tables, ignore_index=True)
    return table[["stage", *table.columns.drop("stage")]]


def describe(
    table: pd.DataFrame, records: Mapping[str, Scored], reach: str, spec: ModelSpec
) -> Iterator[str]:
    pooled = table[table["record"] == ALL].set_index(["stage", "metric"])["value"]
    stages = list(table["stage"].unique())
    shown = [f"f1_{name}" for name in LABELS if pooled[BEFORE, f"beats_{name}"]]
    yield f"\n{'':<24}{'errors':>8}" + "".join(f"{name:>8}" for name in shown)
    for stage in stages:
        title = stage if stage == BEFORE else f"after, {stage}"
        scores = "".join(f"{pooled[stage, name]:>8.3f}" for name in shown)
        yield f"{title:<24}{pooled[stage, 'errors']:>8,.0f}{scores}"
    yield "\nEach beat was scored by a model that had not learned from its person or stretch."
    yield f"The saved model learned from all. {_REACHES[reach]}"
    if PEOPLE not in stages:
        yield "With one person, only time is held out, which says nothing of other people."
    errors = pooled[:, "errors"]
    if not errors[BEFORE]:
        yield "The starting model had every reviewed beat right, so there was little to learn."
    if errors[BEFORE] == pooled[BEFORE, "beats"]:
        yield "Only corrected beats are reviewed, so no harm to others would show: confirm some."
    for stage in (stage for stage in stages if errors[stage] > errors[BEFORE]):
        yield f"Warning: on {stage}, it makes more errors than the starting model."
    if known := [name for name, own in records.items() if own[BEFORE].in_training_set]:
        yield f"Warning: the starting model was trained on {listed(known, 8)}: none is held out."
    if spec.trained_on is None:
        yield "The starting model does not record what it was trained on, so neither does this one."
    if spec.simulated:
        yield "The starting model was trained on simulated data: its scores support no claim."
