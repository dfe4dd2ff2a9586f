"""The state of a training between epochs, as one safetensors file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from ecgflow.storage import replacing


class UnsavableError(TypeError):
    """The state holds an object that only pickle could store."""


def parameters_of(model: nn.Module, optimizer: Optimizer) -> list[Tensor]:
    """The model's, then any others that the optimizer trains."""
    groups = [model.parameters(), *(group["params"] for group in optimizer.param_groups)]
    return list(dict.fromkeys(parameter for group in groups for parameter in group))


class Checkpoint:
    """A model, its optimizer, torch's random state, and any further state.

    That may nest lists, tuples and dicts of numbers, strings, arrays and tensors.
    """

    def __init__(self, file: Path, model: nn.Module, optimizer: Optimizer) -> None:
        self.file, self.model, self.optimizer = file, model, optimizer
        self.learned = parameters_of(model, optimizer)
        self.device = self.learned[0].device
        self.random: Any = torch.cuda if self.device.type == "cuda" else torch

    def save(self, further: Any) -> None:
        state = {
            "model": dict(self.model.state_dict()),
            "beside": [p.data for p in self.learned[len([*self.model.parameters()]) :]],
            "optimizer": [self.optimizer.state.get(p, {}) for p in self.learned],
            "random": {self.device.type: self.random.get_rng_state()},
            "further": further,
        }
        tensors: dict[str, Tensor] = {}
        outline = json.dumps(self._pack(state, tensors))
        with replacing(self.file) as draft:
            draft.write_bytes(save(tensors, {"state": outline}))

    def restore(self) -> Any:
        """Return the further state, or None without a readable file: starting again is as good."""
        try:
            with safe_open(self.file, "pt") as stored:
                tensors = {key: stored.get_tensor(key).clone() for key in stored.offset_keys()}
                state = self._unpack(json.loads(stored.metadata()["state"]), tensors)
        except (FileNotFoundError, SafetensorError):
            return None
        self.model.load_state_dict(state["model"])
        for p, value in zip(reversed(self.learned), reversed(state["beside"]), strict=False):
            p.data.copy_(value)
        for p, moments in zip(self.learned, state["optimizer"], strict=True):
            # In the parameter's own memory layout, which fused optimizers assume.
            self.optimizer.state[p] = {
                name: torch.empty_like(p).copy_(value) if value.shape == p.shape else value
                for name, value in moments.items()
            }
        if self.device.type in state["random"]:
            self.random.set_rng_state(state["random"][self.device.type].cpu())
        return state["further"]

    def _pack(self, value: Any, tensors: dict[str, Tensor]) -> Any:
        """An outline in JSON's types. The arrays that it names are added to `tensors`."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (list, tuple, dict):
            items = value.items() if isinstance(value, dict) else value
            return [type(value).__name__, [self._pack(item, tensors) for item in items]]
        key = str(id(value))  # An array that has two names is still one when restored.
        for index, parameter in enumerate(self.learned):
            if value is parameter:
                return ["parameter", index]
        if isinstance(value, Tensor) and not value.requires_grad:
            tensors[key] = value.to("cpu", copy=True).contiguous()
            return ["tensor" if value.device == self.device else "cpu tensor", key]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            tensors[key] = torch.from_numpy(np.array(value, order="C"))
            return ["array", key]
        raise UnsavableError(f"a checkpoint cannot hold a {type(value).__name__}")

    def _unpack(self, outline: Any, tensors: dict[str, Tensor]) -> Any:
        match outline:
            case ["parameter", index]:
                return self.learned[index]
            case ["array", key]:
                return tensors[key].numpy()[()]
            case ["tensor" | "cpu tensor" as kind, key]:
                return tensors[key].to(self.device if kind == "tensor" else "cpu")
            case [kind, items]:
                build = {"list": list, "tuple": tuple, "dict": dict}[kind]
                return build(self._unpack(item, tensors) for item in items)
        return outline
