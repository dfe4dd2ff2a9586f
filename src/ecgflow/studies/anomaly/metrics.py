"""The metrics of beats that are flagged, and of the monitor's alerts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ecgflow.evaluation import scores
from ecgflow.evaluation.comparison import Scorer
from ecgflow.evaluation.intervals import Bootstrap, Metrics, without_resampling
from ecgflow.evaluation.metrics import weighted_ratio
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.evaluation.ranking import weighted_auc
from ecgflow.evaluation.scores import MAIN, MEAN, Score, select
from ecgflow.learning.runs import Run
from ecgflow.monitor.alerts import ABNORMAL, ATRIAL_FIBRILLATION, RATE_BEATS

NORMAL = "N"


def detection_metrics(rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Metrics:
    abnormal, flagged = (rows["label"] != NORMAL).to_numpy(), rows["flagged"].to_numpy()
    sensitivity = weighted_ratio(flagged & abnormal, abnormal, unit, weights)
    specificity = weighted_ratio(~flagged & ~abnormal, ~abnormal, unit, weights)
    values = rows["score"].to_numpy()
    metrics = {
        "auc": weighted_auc(values, abnormal, unit, weights),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
    }
    if "record" in rows:
        metrics["sensitivity_at_1_percent"] = _at_one_percent(values, abnormal, unit, weights)
    return metrics


def _at_one_percent(
    values: np.ndarray, abnormal: np.ndarray, unit: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Sensitivity where 1% of the tested normals are flagged: a point of each resample's ROC."""
    if abnormal.all():
        return np.full(len(weights), np.nan)
    limits = np.quantile(values[~abnormal], np.linspace(0.75, 1, 1001), method="higher")
    counts = np.zeros((2, weights.shape[1], len(limits) + 1))
    np.add.at(counts, (abnormal.astype(int), unit, np.searchsorted(limits, values)), 1)
    # Column 0 counts every beat, and column `i` those above limit `i - 1`.
    false, true = weights @ counts[..., ::-1].cumsum(axis=2)[..., ::-1]
    found = np.where(false[:, 1:] <= 0.01 * false[:, :1], true[:, 1:], 0).max(axis=1)
    return np.asarray(found / np.where(true[:, 0] * false[:, 0] > 0, true[:, 0], np.nan))


def notice_metrics(rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Metrics:
    """Of `notice_rows`."""
    ratio = partial(weighted_ratio, unit=unit, weights=weights)
    hours, events = (rows["row"] == "watched") * rows["end_s"] / 3600, rows["row"] == "event"
    return {
        "unusual_shape_per_hour": ratio(rows["row"] == "notice", hours),
        "conduction_change_sensitivity": ratio(events & rows["hit"], events),
        "hours_watched": np.full(len(weights), hours.sum()),
    }


def alert_metrics(
    rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray, in_sinus: bool
) -> Metrics:
    """Of `episodes.compare`'s rows. With `in_sinus`, false urgent alerts count in sinus alone."""
    ratio = partial(weighted_ratio, unit=unit, weights=weights)
    false = (rows["row"] == "urgent") & ~rows["hit"]
    hours = (rows["row"] == "watched") * rows["end_s"] / 3600
    among = {
        f"{kind}_sensitivity": (rows["row"] == "event") & (rows["kind"] == kind)
        for kind in ("episode", "run", "pause", "ectopic_beat", "atrial_episode")
    }
    for name, kind in (("notice", ABNORMAL), ("atrial_notice", ATRIAL_FIBRILLATION)):
        among[f"{name}_predictivity"] = (rows["row"] == "notice") & (rows["kind"] == kind)
    metrics = {name: ratio(marks & rows["hit"], marks) for name, marks in among.items()}
    if not in_sinus:
        return metrics | {"false_urgent_per_hour": ratio(false, hours)}
    return metrics | {
        "false_urgent_per_hour": ratio(false & rows["sinus"], hours * rows["sinus"]),
        # Without beat labels, an alert of a rate that is really there counts as false.
        "false_urgent_per_hour_without_rates": ratio(
            false & rows["sinus"] & ~rows["kind"].isin(RATE_BEATS), hours * rows["sinus"]
        ),
        "false_urgent_per_hour_in_any_rhythm": ratio(false, hours),
    }


def alarm_metrics(rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Metrics:
    """Of `Alarm.compare`'s rows. The 2015 Challenge counts a missed alarm five times."""
    ratio = partial(weighted_ratio, unit=unit, weights=weights)
    true, raised = rows["row"] == "true_alarm", rows["hit"]
    gravest = true & ~rows["kind"].isin(RATE_BEATS)
    return {
        "challenge_score": ratio(true == raised, 1 + 4 * (true & ~raised)),
        "alarm_sensitivity": ratio(true & raised, true),
        "alarm_sensitivity_without_rates": ratio(gravest & raised, gravest),
        "alarm_specificity": ratio(~true & ~raised, ~true),
    }


def are_alarms(rows: pd.DataFrame) -> bool:
    return "row" in rows and bool(rows["row"].isin(["true_alarm", "false_alarm"]).all())


def scorer(rows: pd.DataFrame, own_experiment: bool) -> Scorer:
    if "hit" not in rows:
        return Scorer(["record", "beat", "label"], detection_metrics, "auc")
    if are_alarms(rows):
        return Scorer(["record", "kind", "row"], alarm_metrics, "challenge_score")
    return Scorer(
        ["record", "kind", "start_s", "end_s"],
        partial(alert_metrics, in_sinus=own_experiment),
        "false_urgent_per_hour",
        asked=lambda rows: select(rows, row=["event", "watched"]),
    )


def run_metrics(predictions: pd.DataFrame, run: Run) -> dict[str, float]:
    rows = select(predictions, variant=MAIN, partition="test")
    tests = rows.groupby("experiment") if "experiment" in rows else [(run.experiment, rows)]
    found = [
        (name, "test", without_resampling(scorer(own, name == run.experiment).measure, own))
        for name, own in tests
    ]
    return scores.point_estimates(found, run.experiment)


def run_notice_metrics(notices: pd.DataFrame, run: Run) -> dict[str, float]:
    tests = notices.groupby("experiment")
    found = [(name, "test", without_resampling(notice_metrics, own)) for name, own in tests]
    return scores.point_estimates(found, run.experiment)


def rows_tested(runs: list[Run]) -> pd.DataFrame:
    """The test rows of one experiment's runs."""
    tables = [
        read_predictions(r.folder, partition="test").assign(method=r.method, split=0, seed=r.seed)
        for r in runs
    ]
    rows = pd.concat(tables, ignore_index=True)
    return rows if "experiment" in rows else rows.assign(experiment=runs[0].experiment)


def score(runs: list[Run], rows: pd.DataFrame, resamples: int) -> pd.DataFrame:
    """The scores of one experiment's runs in each of its test sets, from `rows_tested`."""

    def found(name: str, own: pd.DataFrame) -> Iterator[Score]:
        measure = scorer(own, name == runs[0].experiment).measure
        bootstrap = Bootstrap.over([own], resamples)
        sample = replace(bootstrap, weights=bootstrap.weights[:1])
        for variant, part, resampled in _variants(own):
            draw = bootstrap if resampled else sample
            each = list(scores.score_methods(part, variant, measure, draw))
            yield from each
            if resampled and "label" in own and "record" in own:
                yield from _gains(each, [run.method for run in runs if run.is_baseline])

    tests = rows.groupby("experiment", sort=False)
    return pd.concat(scores.score_table("anomaly", name, found(name, own)) for name, own in tests)


def _gains(each: list[Score], baselines: list[str]) -> Iterator[Score]:
    """Each autoencoder's mean less each baseline's, on the same draws of patients."""
    means = {(cell, name): values for cell, repeat, name, values in each if repeat == MEAN}
    for ((method, variant, side), name), values in means.items():
        for baseline in dict.fromkeys(baselines) if method not in baselines else ():
            if (rival := means.get(((baseline, variant, side), name))) is not None:
                yield (f"{method}-minus-{baseline}", variant, side), MEAN, name, values - rival


def score_notices(notices: pd.DataFrame, resamples: int) -> pd.DataFrame:
    """From `notice_rows` with `method`, `split` and `seed`."""
    tables = []
    for name, own in notices.groupby("experiment", sort=False):
        found = scores.score_methods(own, MAIN, notice_metrics, Bootstrap.over([own], resamples))
        tables.append(scores.score_table("anomaly", name, found))
    return pd.concat(tables)


def _variants(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, bool]]:
    """Each variant's name and rows, and whether it has an interval."""
    for variant, part in rows.groupby("variant", sort=False):
        yield str(variant), part, True
    main = rows[rows["variant"] == MAIN]
    if "in_source_test" in main:
        yield "source-protocol", main[main["in_source_test"]], True
        if main["development"].any():
            yield "without-development", main[~main["development"]], True
    elif are_alarms(main):
        for kind, part in main.groupby("kind"):
            yield f"kind-{kind}", part, False
    else:
        for record, part in main.groupby("record"):
            yield f"record-{record}", part, False
    for label in sorted(set(main.get("label", ())) - {NORMAL}):
        yield f"against-{label}", main[main["label"].isin([NORMAL, label])], True
