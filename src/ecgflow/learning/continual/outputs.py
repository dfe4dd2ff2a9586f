"""What a network's logits mean."""

from enum import StrEnum

import torch
from torch import Tensor
from torch.nn import functional

from ecgflow.learning.continual.examples import UNKNOWN


class Outputs(StrEnum):
    SHARED = "shared"
    """One logit for all tasks, high for the second class of each pair."""
    SOFTMAX = "softmax"
    """A frame has one of all the classes met so far."""
    SIGMOID = "sigmoid"
    """A frame has any of its own task's classes, and is silent on the others."""

    def targets(self, labels: Tensor, smoothing: float) -> Tensor:
        if self is Outputs.SOFTMAX:
            return labels.clamp(min=0) * (1.0 - smoothing) + smoothing / labels.shape[1]
        if self is Outputs.SHARED:
            labels = labels.gather(1, (labels != UNKNOWN).cumsum(1).argmax(1, keepdim=True))
        return torch.where(labels == UNKNOWN, labels, labels * (1.0 - smoothing) + smoothing / 2)

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """One for each example."""
        if self is Outputs.SOFTMAX:
            return functional.cross_entropy(logits, targets, reduction="none")
        each = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return self._over_labels(each, targets)

    def disagreement(self, passes: Tensor, targets: Tensor) -> Tensor:
        """BALD, from logits as passes by examples by outputs: H(mean p) - mean H(p)."""
        passes = passes.double()  # A difference of nearly equal entropies.
        if self is Outputs.SOFTMAX:
            odds = passes.softmax(2)[:, :, None]
        else:
            odds = torch.stack([passes, -passes], 3).sigmoid()
        entropy = torch.special.entr
        gains = entropy(odds.mean(0)).sum(2) - entropy(odds).sum(3).mean(0)
        return self._over_labels(gains, targets)

    def _over_labels(self, values: Tensor, targets: Tensor) -> Tensor:
        if self is not Outputs.SIGMOID:
            return values.squeeze(1)
        known = targets != UNKNOWN
        return (values * known).sum(1) / known.sum(1)
