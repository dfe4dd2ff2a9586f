"""The monitor's two networks: one for beats, the other for the rhythm of the last few seconds."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from ecgflow.models.saving import WEIGHTS, as_safetensors, open_model, save_model

BEAT_CLASSES = ("none", "normal", "abnormal", "ventricular")
RHYTHM_CLASSES = ("other", "tachycardia", "fibrillation", "artefact")
LIMIT, LEAST_WEIGHT = 6, 0.25
"""The largest standardised input, and what a lead weighs beyond its share in the pool."""


class LeadNetwork(nn.Module):
    """Reads each lead alike, then pools them, so that their order and number do not matter."""

    centre: Tensor
    scale: Tensor

    def __init__(
        self, per_lead: int, common: int, classes: int, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(per_lead + common))
        self.register_buffer("scale", torch.ones(per_lead + common))
        self.lead = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(per_lead + common, width),
            nn.ReLU(),
            nn.Linear(width, width),
        )
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(width, classes))

    def standardise(self, leads: Tensor, common: Tensor) -> None:
        values = _joined(leads, common)[leads[:, :, 0] > 0]
        self.centre.copy_(values.mean(0))
        self.scale.copy_(1 / (values.std(0) + 0.05))

    def forward(self, leads: Tensor, common: Tensor) -> Tensor:
        """A lead's first value is 1 if it is present, and its second is its share in the pool."""
        values = ((_joined(leads, common) - self.centre) * self.scale).clamp(-LIMIT, LIMIT)
        weights = leads[:, :, :1] * (leads[:, :, 1:2] + LEAST_WEIGHT)
        pooled = (self.lead(values) * weights).sum(1) / weights.sum(1).clamp(min=0.01)
        logits: Tensor = self.head(pooled)
        return logits


def _joined(leads: Tensor, common: Tensor) -> Tensor:
    return torch.cat([leads, common[:, None].expand(-1, leads.shape[1], -1)], 2)


class MonitorModel(nn.Module):
    def __init__(self, **about: Any) -> None:
        """`beats` and `rhythm` are the networks' arguments, and `rules` the alerts' thresholds."""
        super().__init__()
        self.about = about
        self.beats, self.rhythm = LeadNetwork(**about["beats"]), LeadNetwork(**about["rhythm"])

    def save(self, folder: Path) -> None:
        save_model(folder, "monitor", self.about, {WEIGHTS: as_safetensors(self.state_dict())})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a monitor's folder, or its run's."""
        with open_model(folder, "monitor") as saved:
            model = cls(**saved.about)
            # The second is format 1's name.
            weights = saved.tensors(WEIGHTS if saved.has(WEIGHTS) else "monitor.safetensors")
            model.load_state_dict(weights)
        return model
