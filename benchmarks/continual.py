"""CLOPS beside a plain PyTorch version, on Cardiology: python benchmarks/continual.py [EPOCHS]

Both learn the six class pairs from the same split, in a process that may use two threads.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from measure import missed, real_mirror, report, scratch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from ecgflow.cli.steps import cache_records
from ecgflow.config.load import load_config
from ecgflow.learning.continual.examples import Task
from ecgflow.learning.continual.learner import Learner
from ecgflow.pipeline.fetching import fetch_source
from ecgflow.pipeline.plan import Plan
from ecgflow.studies.continual.scenario import load_scenario
from ecgflow.studies.continual.train import recipe_for

SEEDS = range(3)


def plain_network() -> nn.Sequential:
    layers = []
    for inputs, outputs in ((1, 4), (4, 16), (16, 32)):
        layers += [nn.Conv1d(inputs, outputs, 7, 3), nn.BatchNorm1d(outputs), nn.ReLU()]
        layers += [nn.MaxPool1d(2), nn.Dropout(0.1)]
    dense = [nn.Flatten(), nn.Linear(320, 100), nn.ReLU(), nn.Linear(100, 1), nn.Flatten(0)]
    return nn.Sequential(nn.Unflatten(1, (1, -1)), *layers, *dense)


@torch.no_grad()
def most_uncertain(network: nn.Sequential, stored: TensorDataset) -> TensorDataset:
    for layer in network:
        layer.train(isinstance(layer, nn.Dropout))
    loader = DataLoader(stored, 256)
    odds = torch.stack([torch.cat([network(x) for x, _ in loader]) for _ in range(20)]).sigmoid()
    both = torch.stack([odds, 1 - odds])
    gains = torch.special.entr(both.mean(1)).sum(0) - torch.special.entr(both).sum(0).mean(0)
    return TensorDataset(*stored[gains.topk(round(len(stored) / 2)).indices])


def plain_clops(tasks: list[Task], epochs: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    network, buffer = plain_network(), []
    for task in tasks:
        new = TensorDataset(task.examples["frames"], task.examples["labels"][:, 1].float())
        beta, history = torch.ones(len(new), requires_grad=True), []
        optimizer = torch.optim.Adam([*network.parameters(), beta], 1e-4)
        for epoch in range(epochs):
            whole = buffer[-1:] if epoch == 0 else []
            chosen = [most_uncertain(network, one) for one in buffer[: len(buffer) - len(whole)]]
            columns = zip(*(part.tensors for part in (new, *whole, *chosen)), strict=True)
            frames, labels = map(torch.cat, columns)
            mixed = TensorDataset(frames, labels, torch.arange(len(labels)))
            network.train()
            for x, y, rows in DataLoader(mixed, 16, shuffle=True):
                each = nn.functional.binary_cross_entropy_with_logits(
                    network(x), y, reduction="none"
                )
                own = rows < len(new)
                weight = beta[rows[own]]
                terms = (weight * each[own] + 10 * (weight - 1) ** 2, each[~own])
                optimizer.zero_grad()
                sum(term.mean() for term in terms if len(term)).backward()
                optimizer.step()
            history.append(beta.detach().double())
        kept = torch.trapezoid(torch.stack(history), dim=0).topk(round(len(new) / 4)).indices
        buffer.append(TensorDataset(*new[kept]))
    return network.eval()


def compare(folder: Path, epochs: int) -> None:
    places = {"mirror": str(real_mirror()), "data_dir": folder, "work_dir": folder}
    shorter = {"scenarios": {"class": {"epochs": epochs}}}
    plan = Plan(load_config({"preset": "standard", "continual": shorter} | places))
    fetch_source(plan, "cardiology")
    cache_records(plan, entries := plan.select(["cardiology"]))
    study = plan.config.continual
    cohort = load_scenario(study.scenarios["class"], entries)
    parts = cohort.partitions(0, 2500)
    fractions = {"storage": study.storage, "acquisition": study.acquisition}
    method = study.methods["clops"].model_copy(update={"params": fractions})

    def our_clops(tasks: list[Task], epochs: int, seed: int) -> nn.Module:
        learner = Learner(recipe_for(method, cohort, seed))
        for task in tasks:
            learner.learn([task])
        return learner.network

    seconds, aucs = {}, {}
    for name, train in {"ecgflow": our_clops, "plain PyTorch": plain_clops}.items():
        train(parts["validation"][:2], 2, 0)  # Compiles and warms up.
        start = time.perf_counter()
        networks = [train(parts["train"], epochs, seed) for seed in SEEDS]
        seconds[name] = (time.perf_counter() - start) / len(SEEDS)
        aucs[name] = [average_auc(network, parts["validation"]) for network in networks]
        report(f"CLOPS, {epochs} epochs a task, {name}", seconds[name], "s")
        report("  mean validation AUC", 100 * np.mean(aucs[name]), "%")
    ours, plain = aucs.values()
    report(
        "CLOPS against plain PyTorch", seconds["plain PyTorch"] / seconds["ecgflow"], "x", least=3
    )
    spread = 100 * round(max(np.ptp(ours), np.ptp(plain)), 4)
    gap = 100 * abs(np.mean(ours) - np.mean(plain))
    report("  difference in AUC, against the range of the seeds", gap, "%", most=spread)


@torch.no_grad()
def average_auc(network: nn.Module, tasks: list[Task]) -> float:
    held = [task.examples for task in tasks]
    return np.mean([roc_auc_score(e["labels"][:, 1], network(e["frames"]).ravel()) for e in held])


if __name__ == "__main__":
    torch.set_num_threads(2)
    with scratch() as temporary:
        compare(temporary, int(sys.argv[1]) if sys.argv[1:] else 4)
    sys.exit(bool(missed))
