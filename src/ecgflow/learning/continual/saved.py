"""A learner as a folder: its recipe, weights, buffer, and a few held-out frames of each task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from ecgflow.cache.load import RecordCache
from ecgflow.data.local_copy import RESTRICTED
from ecgflow.learning.continual.examples import Examples, Task, cached_frames, take
from ecgflow.learning.continual.learner import Learner, Recipe
from ecgflow.models.saving import WEIGHTS, as_safetensors, open_model, save_model

BUFFER = "buffer.safetensors"
PROBES_PER_CLASS = 64


def probe_of(task: Task) -> Examples:
    """A sample of held-out examples, with up to `PROBES_PER_CLASS` of each class."""
    rng = np.random.default_rng(0)
    classes = task.examples["labels"].numpy().T
    drawn = [rng.permutation(np.flatnonzero(has))[:PROBES_PER_CLASS] for has in classes]
    return take(task.examples, np.unique(np.concatenate(drawn)))


@dataclass
class SavedLearner:
    learner: Learner
    probes: dict[str, Examples]
    """By task. Never trained on: the buffer itself would understate what is forgotten."""
    simulated: bool
    restricted: bool
    """Whether some of its frames may not be redistributed."""

    def save(self, folder: Path, caches: Sequence[Path] = ()) -> None:
        """Restricted frames stay in `caches` if those are given, and else go where DVC ignores."""
        pointing = self.restricted and bool(caches)
        groups = {"buffer": self.learner.buffer} | {f"probe:{n}": p for n, p in self.probes.items()}
        examples = {
            f"{field}/{group}": values
            for group, fields in groups.items()
            for field, values in fields.items()
            if not (pointing and field == "frames")
        }
        files = {
            WEIGHTS: as_safetensors(self.learner.network.state_dict()),
            _buffer_file(self.restricted and not pointing): as_safetensors(examples),
        }
        about = {"simulated": self.simulated, "restricted": self.restricted}
        recipe = {"recipe": self.learner.recipe, "caches": caches if pointing else []}
        method = self.learner.recipe.method
        save_model(
            folder, "learner", about | recipe, files, [method.network.model, method.strategy]
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a learner's folder, or that of the run that saved it."""
        with open_model(folder, "learner") as saved:
            about = saved.about
            learner = Learner(TypeAdapter(Recipe).validate_python(about["recipe"]))
            learner.network.load_state_dict(saved.tensors())
            groups: dict[str, Examples] = {}
            file = _buffer_file(about["restricted"] and not about["caches"])
            for key, values in saved.tensors(file).items():
                field, group = key.split("/", 1)
                groups.setdefault(group, {})[field] = values
            learner.buffer = groups["buffer"]
            probes = {name: groups[f"probe:{name}"] for name in learner.recipe.tasks}
        if caches := [RecordCache(cache) for cache in about["caches"]]:
            form = (learner.network.length, learner.recipe.unit_range)
            for examples in groups.values():
                examples["frames"] = cached_frames(caches, examples["origin"], *form)
        return cls(learner, probes, about["simulated"], about["restricted"])


def _buffer_file(restricted: bool) -> str:
    return f"{RESTRICTED}/{BUFFER}" if restricted else BUFFER
