"""The state of a training between epochs, as one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from ecgflow.storage import replacing


@dataclass
class Checkpoint:
    file: Path
    model: nn.Module
    optimizer: Optimizer
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def save(self) -> None:
        groups = {"model": self.model.state_dict(), "best": self.best}
        groups |= {str(i): state for i, state in self.optimizer.state_dict()["state"].items()}
        tensors = {f"{g}/{n}": t.contiguous() for g in groups for n, t in groups[g].items()}
        with replacing(self.file) as draft:
            draft.write_bytes(save(tensors, {"history": json.dumps(self.history)}))

    def restore(self) -> None:
        """Without a readable file nothing changes: starting again reaches the same end."""
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.file, "pt") as stored:
                for key in stored.offset_keys():
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = stored.get_tensor(key).clone()
                self.history = json.loads(stored.metadata()["history"])
        except (FileNotFoundError, SafetensorError):
            return
        self.model.load_state_dict(groups.pop("model"))
        self.best = groups.pop("best", {})
        state = {int(index): tensors for index, tensors in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
