"""Beats a second through the training loop, beside a plain PyTorch loop, on the best device.

The inputs are random numbers: only speed is measured.
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, StackDataset

from ecgflow.config.load import load_config
from ecgflow.config.schema import Compute, Training
from ecgflow.learning.loop import Trainer, choose_device, descend
from ecgflow.models.modular import ModularNetwork

SHAPES = {"window": [1, 400], "betti": [1, 2, 100], "spectrum": [1, 64], "features": [46]}
Arrays = dict[str, np.ndarray]


def ours(model: torch.nn.Module, arrays: Arrays, settings: Training, graphs: bool) -> None:
    with TemporaryDirectory() as folder:
        trainer = Trainer(next(model.parameters()).device, 0, Path(folder), cuda_graphs=graphs)
        step = descend(lambda net, batch: cross_entropy(net(batch), batch["target"]))
        trainer.fit("network", model, trainer.hold(arrays), step, settings)


def plain(model: torch.nn.Module, arrays: Arrays, settings: Training) -> None:
    device = next(model.parameters()).device
    optimizer = {"adamw": torch.optim.AdamW, "adadelta": torch.optim.Adadelta}[settings.optimizer](
        model.parameters(), settings.learning_rate
    )
    model.train()
    for beats in DataLoader(StackDataset(**arrays), settings.batch_size, True, drop_last=True):
        batch = {name: values.to(device) for name, values in beats.items()}
        optimizer.zero_grad()
        loss = cross_entropy(model(batch), batch["target"])
        loss.backward()
        optimizer.step()
    loss.item()


def main() -> None:
    device = choose_device(Compute())
    on_gpu = device.type == "cuda"
    print(torch.cuda.get_device_name() if on_gpu else "CPU, one thread", torch.__version__)
    count, rng = 32_768 if on_gpu else 8192, np.random.default_rng(0)
    arrays = {name: rng.random((count, *shape), np.float32) for name, shape in SHAPES.items()}
    arrays["target"] = rng.integers(2, size=count)
    loops = {"plain PyTorch": plain, "ecgflow": partial(ours, graphs=True)}
    if on_gpu:
        loops["ecgflow without graphs"] = partial(ours, graphs=False)
    for preset in ("standard", "paper") if on_gpu else ("standard",):
        beats = load_config({"preset": preset}).beats
        settings = beats.training.model_copy(update={"epochs": 1})
        model = ModularNetwork(SHAPES, 2, **beats.networks["modular"].params).to(device)
        for name, loop in loops.items():
            loop(model, {n: array[:1024] for n, array in arrays.items()}, settings)
            start = time.perf_counter()
            loop(model, arrays, settings)
            print(f"{preset}, {name}: {count / (time.perf_counter() - start):,.0f} beats a second")


if __name__ == "__main__":
    main()
