"""The monitor's two networks: one judges beats, the other the rhythm of the last few seconds."""

from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ecgflow.errors import EcgflowError
from ecgflow.storage import read_versioned, write_json

FORMAT = 1
ABOUT, WEIGHTS = "monitor.json", "monitor.safetensors"
BEAT_CLASSES = ("none", "normal", "abnormal", "ventricular")
RHYTHM_CLASSES = ("other", "tachycardia", "fibrillation")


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
        values = ((_joined(leads, common) - self.centre) * self.scale).clamp(-6, 6)
        weights = leads[:, :, :1] * (leads[:, :, 1:2] + 0.25)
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
        write_json(folder / ABOUT, {"format": FORMAT, **self.about})
        (folder / WEIGHTS).write_bytes(save(self.state_dict()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            about = read_versioned(folder / ABOUT, FORMAT)
            model = cls(**{name: value for name, value in about.items() if name != "format"})
            model.load_state_dict(load_file(folder / WEIGHTS))
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise EcgflowError(f"{folder} holds no whole model for the monitor: {error}") from error
        return model
