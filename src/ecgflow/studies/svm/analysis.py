"""The parts of the study, each from a set of waves to a table."""

from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from ecgflow.config.svm import WaveProtocol
from ecgflow.evaluation.scores import MAIN
from ecgflow.learning.splits import deal_folds
from ecgflow.models.confidence import DENSITIES, DensityConfidence
from ecgflow.models.representations import MagnitudeScaler, Representation, View
from ecgflow.models.significance import MEASURES, WaveformSignificance
from ecgflow.models.svm import Kernel
from ecgflow.models.svm_ensembles import BalancedSubsets, CommitteeSVM
from ecgflow.models.svm_search import AnnealedSVM, GridSVM, ThreeStrikesSVM
from ecgflow.studies.svm.plan import COMPARISONS, SIGNIFICANCE
from ecgflow.studies.svm.waves import WaveSet
from ecgflow.topology.transformers import BettiCurves

UNNESTED, LEAVE_ONE_OUT = "unnested", "leave-one-out"
# What the other kernels, the other views and balancing are set against.
REFERENCE = "kernel-gaussian"
_BETTI_LEVELS = 50


def analyse(
    part: str, dataset: WaveSet, protocol: WaveProtocol, seed: int
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Predictions, or for `significance` its curves; and what the search on all examples saw."""
    if part == SIGNIFICANCE:
        return _significance(dataset, protocol, seed), {}
    folds = deal_folds(dataset.positive, dataset.people, protocol.outer_folds, seed)
    if part == COMPARISONS:
        tables = [
            _nested(model, dataset.waves, dataset, folds).assign(variant=variant)
            for variant, model in _comparisons(dataset, protocol, seed)
        ]
        return pd.concat(tables), {}

    model, waves = _method(part, dataset, protocol, seed)
    tables = [_nested(model, waves, dataset, folds).assign(variant=MAIN)]
    search = clone(model).fit(waves, dataset.positive)[-1]
    tables += _unnested(search, dataset, UNNESTED)
    if part == "grid" and len(waves) <= protocol.leave_one_out_up_to:
        singly = model.set_params(gridsvm__folds=None).fit(waves, dataset.positive)[-1]
        tables += _unnested(singly, dataset, LEAVE_ONE_OUT)
    seen = () if part == "best" else ("points", "scores", "near_best", "centre", "chosen")
    return pd.concat(tables), {name: getattr(search, f"{name}_").tolist() for name in seen}


def _method(
    name: str, dataset: WaveSet, protocol: WaveProtocol, seed: int
) -> tuple[Pipeline, np.ndarray]:
    if name == "best":
        channels = dataset.waves[:, None] if dataset.channels is None else dataset.channels
        committee = CommitteeSVM(channels.shape[1], random_state=seed)
        return make_pipeline(committee), channels.reshape(len(channels), -1)
    searches = {
        "grid": GridSVM(step=protocol.grid_step, repeats=protocol.repeats),
        "anneal": AnnealedSVM(cooling=protocol.cooling),
        "strikes": ThreeStrikesSVM(step=protocol.grid_step, repeats=protocol.repeats),
    }
    search = searches[name].set_params(random_state=seed)
    return make_pipeline(MagnitudeScaler(), search), dataset.waves


def _comparisons(
    dataset: WaveSet, protocol: WaveProtocol, seed: int
) -> Iterator[tuple[str, Pipeline]]:
    def grid(kernel: Kernel = "gaussian") -> GridSVM:
        return GridSVM(kernel, protocol.comparison_step, random_state=seed)

    for kernel in get_args(Kernel):
        yield f"kernel-{kernel}", make_pipeline(MagnitudeScaler(), grid(kernel))
    balanced = BalancedSubsets(grid(), protocol.subsets, seed)
    yield "balanced", make_pipeline(MagnitudeScaler(), balanced)
    if dataset.positions is not None:
        views = {view: Representation(view) for view in get_args(View) if view != "raw"}
        curves = [BettiCurves(_BETTI_LEVELS, superlevel=flip) for flip in (False, True)]
        for name, view in (views | {"betti": make_union(*curves)}).items():
            yield f"view-{name}", make_pipeline(view, MagnitudeScaler(), grid())


def _nested(
    model: Pipeline, waves: np.ndarray, dataset: WaveSet, folds: np.ndarray
) -> pd.DataFrame:
    """Scaling, search and densities all see the other folds' people alone."""
    tables = []
    for fold in np.unique(folds):
        tested = folds == fold
        known = dataset.positive[~tested]
        groups = {f"{model.steps[-1][0]}__groups": dataset.people[~tested]}
        fitted = clone(model).fit(waves[~tested], known, **groups)
        decisions = fitted.decision_function(waves[tested])
        table = _examples(dataset)[tested].assign(fold=fold, decision=decisions)
        if isinstance(fitted[-1], CommitteeSVM):
            table = table.assign(**_confidences(fitted[-1].held_out_, known, decisions))
        tables.append(table)
    return pd.concat(tables)


def _unnested(search: Any, dataset: WaveSet, variant: str) -> list[pd.DataFrame]:
    """Boardman's score: the validation that chose the setting, which takes no heed of people."""
    return [
        _examples(dataset).assign(fold=repeat, decision=decisions, variant=variant)
        for repeat, decisions in enumerate(np.atleast_2d(search.held_out_))
    ]


def _examples(dataset: WaveSet) -> pd.DataFrame:
    columns = {"patient": dataset.people, "positive": dataset.positive}
    return pd.DataFrame(columns).rename_axis("example").reset_index()


def _confidences(
    held_out: np.ndarray, known: np.ndarray, decisions: np.ndarray
) -> dict[str, np.ndarray]:
    """For the class that the SVM calls."""
    columns, called = {}, (np.arange(len(decisions)), (decisions > 0).astype(int))
    for name, density in DENSITIES.items():
        model = DensityConfidence(density()).fit(held_out[:, None], known)
        columns[f"support_{name}"] = model.support(decisions[:, None])
        columns[f"confidence_{name}"] = model.predict_proba(decisions[:, None])[called]
        columns[f"assurance_{name}"] = model.assurance(decisions[:, None])[called]
    return columns


def _significance(dataset: WaveSet, protocol: WaveProtocol, seed: int) -> pd.DataFrame:
    points, windows = dataset.waves.shape[1], [1]
    if dataset.positions is not None:
        windows.append(max(3, int(protocol.window_share * points) | 1))
    tables = []
    for measure in MEASURES:
        for window in windows:
            test = WaveformSignificance(measure, window, protocol.permutations, random_state=seed)
            test.fit(dataset.waves, dataset.positive, dataset.people)
            curve = {"measure": measure, "window": window, "point": range(points)}
            found = {"score": test.scores_, "threshold": test.threshold_, "p": test.pvalues_}
            tables.append(pd.DataFrame(curve | found | {"significant": test.get_support()}))
    return pd.concat(tables)
