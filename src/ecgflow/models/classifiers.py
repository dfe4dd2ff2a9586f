"""Networks and estimators behind one interface, built by import path and saved without pickle.

torch and skops are imported where they are used: a job needs only one of them.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ecgflow.evaluation.calibration import confidence
from ecgflow.models.building import build_model, seed_estimator
from ecgflow.models.saving import (
    ADAPTER,
    ESTIMATOR,
    WEIGHTS,
    as_safetensors,
    open_model,
    save_model,
)

if TYPE_CHECKING:
    from ecgflow.models.adapter import Adapter

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to build a model again."""

    model: str
    """The import path of its class."""
    params: dict[str, Any]
    classes: list[str]
    shapes: dict[str, list[int]]
    """The arrays that it takes, with one example's shape."""
    features: dict[str, Any] | None = None
    """The `features` config behind those arrays, if they come from the caches."""
    calibration: dict[str, tuple[float, float]] = field(default_factory=dict)
    """See `evaluation.calibration.confidence`."""
    simulated: bool = False
    """Whether it was trained on simulated data."""
    rhythms: list[str] = field(default_factory=list)
    """The rhythms that it names. Only a `models.holter.HolterNetwork` has any."""
    trained_on: str | None = field(default=None, repr=False)
    """Hashes of its training and validation records, if known; see `learning.training_set`."""
    adapter: dict[str, int] = field(default_factory=dict)
    """The size of the `models.adapter.Adapter` that fine-tuning gave it, if any."""

    @property
    def reads_sequences(self) -> bool:
        return "segment" in self.shapes

    def build(self, base: type, **arguments: Any) -> Any:
        return build_model(self.model, base, **arguments | self.params)

    def save(self, folder: Path, files: Mapping[str, bytes]) -> None:
        save_model(folder, "classifier", asdict(self), files, [self.model])


class NetworkClassifier:
    """A torch module that maps a dict of arrays to logits."""

    def __init__(self, spec: ModelSpec) -> None:
        from torch import nn

        from ecgflow.models.adapter import Adapter

        self.spec = spec
        self.module = spec.build(nn.Module, shapes=spec.shapes, classes=len(spec.classes))
        self.adapter = Adapter(**spec.adapter)

    def predict_proba(self, arrays: Arrays) -> np.ndarray:
        """Examples (by beats, for sequences) by classes, from the arrays in `spec.shapes`."""
        import torch

        device = next(self.module.parameters()).device
        # Logits are per example, or per beat of a sequence; axes before those are an ensemble's.
        beats = next(iter(arrays.values())).shape[1:2] if self.spec.reads_sequences else ()
        size = (512 if device.type == "cpu" else 8192) // (beats[0] // 4 + 1 if beats else 1) + 1
        self.module.eval()
        parts = [np.empty((0, *beats, len(self.spec.classes)), np.float32)]
        with torch.inference_mode():
            for start in range(0, len(next(iter(arrays.values()))), size):
                batch = {
                    name: torch.tensor(arrays[name][start : start + size], device=device)
                    for name in self.spec.shapes
                }
                members = self.module(batch).softmax(-1)
                members = members.reshape(-1, *members.shape[-2 - len(beats) :])
                parts.append(members.mean(0).cpu().numpy())
        return np.concatenate(parts)

    def save(self, folder: Path) -> None:
        files = {WEIGHTS: as_safetensors(self.module.state_dict())}
        if self.spec.adapter:
            files[ADAPTER] = as_safetensors(self.adapter.state_dict())
        self.spec.save(folder, files)

    def with_adapter(self, adapter: "Adapter") -> Self:
        """The same network, with this adapter in place of its own."""
        new = copy(self)
        new.spec, new.adapter = replace(self.spec, adapter=adapter.size), adapter
        return new


class EstimatorClassifier:
    """A scikit-learn classifier on the flattened arrays, with classes as numbers."""

    def __init__(self, spec: ModelSpec) -> None:
        from sklearn.base import BaseEstimator

        self.spec = spec
        self.estimator = spec.build(BaseEstimator)

    def fit(self, arrays: Arrays, targets: np.ndarray, seed: int) -> None:
        seed_estimator(self.estimator, seed)
        self.estimator.fit(self._flatten(arrays), targets)

    def predict_proba(self, arrays: Arrays) -> np.ndarray:
        rows = self._flatten(arrays)
        probabilities = np.zeros((len(rows), len(self.spec.classes)), np.float32)
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(rows)
        return probabilities

    def save(self, folder: Path) -> None:
        from zipfile import ZIP_DEFLATED

        from skops.io import dumps

        packed = dumps(self.estimator, compression=ZIP_DEFLATED, compresslevel=1)
        self.spec.save(folder, {ESTIMATOR: packed})

    def _flatten(self, arrays: Arrays) -> np.ndarray:
        parts = [arrays[name].reshape(len(arrays[name]), -1) for name in self.spec.shapes]
        return np.hstack(parts, dtype=np.float32)


Classifier = NetworkClassifier | EstimatorClassifier


def verdicts(spec: ModelSpec, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Each example's `predicted` class, its `confidence`, and every class's probability."""
    called = probabilities.argmax(1)
    lines = np.array([spec.calibration.get(name, (1, 0)) for name in spec.classes])[called]
    return {
        "predicted": np.array(spec.classes)[called],
        "confidence": confidence(probabilities.max(1), *lines.T).astype(np.float32),
        **{f"p_{name}": probabilities[:, i] for i, name in enumerate(spec.classes)},
    }


def load_classifier(folder: Path | str) -> Classifier:
    """Load the model of a run folder, on the CPU."""
    with open_model(folder, "classifier") as saved:
        spec = ModelSpec(**saved.about)
        if saved.has(WEIGHTS):
            network = NetworkClassifier(spec)
            network.module.load_state_dict(saved.tensors())
            if spec.adapter:
                network.adapter.load_state_dict(saved.tensors(ADAPTER))
            return network

        from skops.io import loads

        classifier = EstimatorClassifier(spec)
        kind = type(classifier.estimator)
        # Beyond skops's own list, trust the named class and the parts of scikit-learn's trees.
        trusted = [
            f"{kind.__module__}.{kind.__qualname__}",
            "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
            "sklearn.tree._tree.Tree",
        ]
        classifier.estimator = loads(saved.read(ESTIMATOR), trusted=trusted)
        return classifier
