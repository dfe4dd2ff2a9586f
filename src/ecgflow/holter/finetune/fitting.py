"""Fit an adapter to reviewed beats, with the continual study's learner and its replay.

Replayed beats have no label. Their target is what the starting model makes of them.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from ecgflow.config.continual import Method, Optimiser
from ecgflow.config.schema import Network
from ecgflow.errors import EcgflowError
from ecgflow.holter.findings import LABELS
from ecgflow.holter.finetune.examples import MOST_BEATS, thinned
from ecgflow.learning.continual.clops import Replay
from ecgflow.learning.continual.examples import UNKNOWN, Examples, Task, join, take
from ecgflow.learning.continual.learner import Learner, Recipe
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.strategy import descend
from ecgflow.learning.loop import Trainer
from ecgflow.models.adapter import CLASSES, Adapter, outline_heart
from ecgflow.models.classifiers import Classifier, NetworkClassifier
from ecgflow.models.frames import FrameNetwork

REACH = {"people": 1.0, "source": 4.0}
"""See `Adapter.reach`. Two people's usual beats are mostly over 1 apart, and under 3."""
_EXAMPLES_A_RECORDING, _BEATS_AN_EXAMPLE, _MOST_EXAMPLES = 192, 25, 1024
_RIDGE, _JITTER = 0.03, 1e-3
# An unreviewed beat may have the very error that is to be mended, so it counts for little.
_UNREVIEWED_WEIGHT, _MOST_UNREVIEWED, _UNREVIEWED_SHARE = 0.03, 60.0, 0.3
_RELEARNED_WEIGHT = 0.3
"""Of an earlier fine-tuning's example: less than 1, so that a later review overrules it."""
_STEPS, _BATCH, _RATE = 80, 2048, 0.5


class Correction(FrameNetwork):
    """A frame is the starting model's logits, and then the beat's likeness to each example.

    `Learner` builds it with the `outputs` known so far and a frame's `seconds`, which it ignores.
    """

    def __init__(self, outputs: int, seconds: float, examples: int) -> None:
        super().__init__(CLASSES + examples, nn.Linear(examples, CLASSES, bias=False))
        nn.init.zeros_(self.head.weight)

    def forward(self, frames: Tensor) -> Tensor:
        logits: Tensor = frames[:, :CLASSES] + self.head(frames[:, CLASSES:])
        return logits


@dataclass(eq=False)
class RidgeReplay(Replay):
    """Replay with an L2 penalty, since AdamW's decay would not yield to the evidence."""

    penalty: float = 0.0

    def backward(self, rows: Tensor) -> Tensor:
        size = self.lesson.network.head.weight.square().sum()
        return super().backward(rows) + descend(self.penalty / 2 * size)


def tunable(classifier: Classifier) -> NetworkClassifier:
    is_usable = classifier.spec.reads_sequences and classifier.spec.classes == list(LABELS)
    if isinstance(classifier, NetworkClassifier) and is_usable:
        return classifier
    raise EcgflowError("Only a network that reads sequences of beats can be fine-tuned.")


@dataclass(frozen=True)
class Fitting:
    start: Adapter
    """The starting model's, which is empty unless that was fine-tuned too."""
    earlier: Examples
    """Beats of other sources, if there are any."""
    seed: int = 0

    def fit(self, beats: Examples, reach: str) -> Adapter:
        """`start`, and what the reviewed among these `pooled` beats add to it.

        The unreviewed ones are replayed, with `start`'s own examples and the `earlier` beats.
        """
        reviewed = take(beats, beats["label"] != UNKNOWN)
        if not len(reviewed["label"]):
            return self.start
        added = self._blank(reviewed, beats, REACH[reach])
        # Whitened as in Nystroem's method, so that the penalty is the kernel's own norm.
        sizes, axes = torch.linalg.eigh(added.likeness(added.examples))
        whitening = axes / (sizes.abs() + _JITTER).sqrt()
        new, old = thinned(reviewed, MOST_BEATS, self.seed), self._replayed(beats)
        total = float(new["weight"].sum())

        def as_frames(part: Examples) -> Examples:
            logits, alike = self.start.logits(part["traits"]), added.likeness(part["traits"])
            targets = one_hot(part["label"], CLASSES) if part is new else logits.softmax(1)
            # The loss is linear in its targets, so they carry the weights into `Replay`'s means.
            weights = part["weight"][:, None] * len(logits) / total
            return {
                "frames": torch.hstack([logits, alike @ whitening]),
                "labels": targets * weights,
            }

        rows = len(new["label"]) + len(old["label"])
        learner = _learner(len(whitening), rows, _RIDGE / total, self.seed)
        learner.buffer = as_frames(old) | {"task": torch.full_like(old["label"], -1)}
        learner.learn([Task("reviewed", list(LABELS), as_frames(new))])
        added.corrections = whitening @ learner.network.head.weight.detach().T
        return self.start.joined(added)

    def _blank(self, reviewed: Examples, beats: Examples, reach: float) -> Adapter:
        """With its examples chosen, mostly among the network's errors, and no corrections yet."""
        count = _EXAMPLES_A_RECORDING * len(reviewed["recording"].unique())
        count = max(count, int(reviewed["weight"].sum()) // _BEATS_AN_EXAMPLE)
        chosen, adapter = thinned(reviewed, min(count, _MOST_EXAMPLES), self.seed), Adapter()
        owners, adapter.owner = chosen["recording"].unique(return_inverse=True)
        hearts = [outline_heart(beats["traits"][beats["recording"] == one]) for one in owners]
        adapter.examples, adapter.hearts = chosen["traits"], torch.stack(hearts)
        adapter.reach = torch.full((len(owners),), reach)
        return adapter

    def _replayed(self, beats: Examples) -> Examples:
        learned = {
            "traits": self.start.examples,
            "weight": torch.full((len(self.start.examples),), _RELEARNED_WEIGHT),
            "label": torch.full_like(self.start.owner, UNKNOWN),
        }
        return thinned(join([_unreviewed(beats), learned, self.earlier]), MOST_BEATS, self.seed)


def _unreviewed(beats: Examples) -> Examples:
    """However long a recording is, they cannot outweigh its reviewed beats."""
    is_open, recording = beats["label"] == UNKNOWN, beats["recording"]
    unreviewed, reviewed = (recording.bincount(beats["weight"] * w) for w in (is_open, ~is_open))
    most = (_UNREVIEWED_SHARE * reviewed).clamp(max=_MOST_UNREVIEWED)
    each = (most / unreviewed).where(reviewed > 0, 1).clamp(max=_UNREVIEWED_WEIGHT)
    return take(beats | {"weight": beats["weight"] * each[recording].float()}, is_open)


def _learner(examples: int, rows: int, penalty: float, seed: int) -> Learner:
    # Named through the classes, so that a run's key covers their code.
    strategy, network = (f"{__name__}.{kind.__name__}" for kind in (RidgeReplay, Correction))
    method = Method(
        strategy=strategy,
        params={"storage": 0.0, "acquisition": 1.0, "penalty": penalty},
        network=Network(model=network, params={"examples": examples}),
    )
    optimiser = Optimiser(batch_size=_BATCH, learning_rate=_RATE, anneal=True)
    epochs = _STEPS // -(-rows // _BATCH)
    recipe = Recipe(method, optimiser, epochs, Outputs.SOFTMAX, 0, False, seed)
    return Learner(recipe, Trainer(torch.device("cpu"), seed, title=""))
