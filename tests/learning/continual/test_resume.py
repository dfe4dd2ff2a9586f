"""A learner that is interrupted anywhere ends as one that was not."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from ecgflow.config.continual import Method, Optimiser
from ecgflow.learning.continual import learner as learner_module
from ecgflow.learning.continual.clops import Replay
from ecgflow.learning.continual.examples import Task
from ecgflow.learning.continual.learner import Learner, Recipe
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.strategy import Strategy, descend
from ecgflow.learning.loop import Trainer
from ecgflow.models.clops import ClopsNetwork

HOME, EPOCHS = "ecgflow.learning.continual", 3
CLOPS, RHYTHM = "ecgflow.models.clops.ClopsNetwork", "ecgflow.models.rhythm.RhythmNetwork"


class Anchored(Replay):
    """Its state grows within a task and outlives it, in attributes and in the buffer."""

    def __init__(self, storage, acquisition):
        super().__init__(storage, acquisition)
        self.steps, self.anchors = 0, []

    def backward(self, rows):
        self.steps += 1
        weight = self.lesson.network.head.weight[:2]
        for anchor in self.anchors:
            descend((weight - anchor).square().sum() / self.steps)
        if self.lesson.buffer:
            self.lesson.buffer["age"] += 1
        return super().backward(rows)

    def keep(self):
        self.anchors.append(self.lesson.network.head.weight[:2].detach().clone())
        return self.random_rows(), {"age": torch.zeros(self.quota)}


class Distilled(Strategy):
    """Its state is a network, which no checkpoint holds."""

    teacher = None

    def backward(self, rows):
        if self.teacher:
            taught = self.teacher.predict(self.lesson.pool["frames"][rows])[:, :2]
            descend((self.lesson.logits(rows)[:, :2] - taught).square().mean())
        return super().backward(rows)

    def end_epoch(self):
        self.teacher = deepcopy(self.lesson.network)


class Rebinding(Strategy):
    def backward(self, rows):
        for parameter in self.lesson.parameters:
            parameter.data = parameter.data.clone()
        return super().backward(rows)


def new_learner(strategy, network, trainer=None):
    method = Method(
        strategy=strategy, params={"storage": 0.25, "acquisition": 0.5}, network={"model": network}
    )
    settings = Optimiser(batch_size=8, learning_rate=0.003, weight_decay=0.1, anneal=True)
    return Learner(Recipe(method, settings, EPOCHS, Outputs.SOFTMAX, 1, False, 0), trainer)


def task(number, length):
    high = np.arange(16) % 2
    examples = {
        "frames": torch.tensor(np.random.default_rng(number).normal(size=(16, length))).float(),
        "labels": torch.tensor(np.column_stack([1 - high, high]), dtype=torch.int8),
        "patient": torch.arange(16) // 4,
    }
    return Task(f"t{number}", [f"low{number}", f"high{number}"], examples)


def learn(folder, strategy, network, epochs_allowed=None):
    """The learner's tensors and losses after three tasks, and how many epochs it ran."""
    student, ran, losses = (
        new_learner(strategy, network, Trainer(torch.device("cpu"), 0, folder)),
        [],
        [],
    )

    def count():
        if len(ran) == epochs_allowed:
            raise InterruptedError
        ran.append(1)
        return {}

    for number in range(3):
        history = student.learn([task(number, student.network.length)], count)
        losses += [row["loss"] for row in history]
    return [student.network.state_dict(), student.buffer, losses], len(ran)


@pytest.mark.parametrize(
    ("strategy", "network"),
    [
        (f"{HOME}.clops.Clops", CLOPS),
        (f"{HOME}.rivals.Gem", CLOPS),
        (f"{HOME}.rivals.Mir", CLOPS),
        (f"{HOME}.rivals.DarkReplay", CLOPS),
        (f"{HOME}.balanced.BalancedReplay", RHYTHM),
        (f"{__name__}.Anchored", CLOPS),
    ],
)
@pytest.mark.parametrize("done", [4, 6])
def test_a_learner_goes_on_from_its_last_epoch(tmp_path, monkeypatch, strategy, network, done):
    monkeypatch.setattr(learner_module, "_CHECKPOINT_SECONDS", 0)
    with pytest.raises(InterruptedError):
        learn(tmp_path, strategy, network, done)
    resumed, ran = learn(tmp_path, strategy, network)
    assert ran == 3 * EPOCHS - done
    unbroken = learn(None, strategy, network)[0]
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0, equal_nan=True)


def test_quick_epochs_are_saved_once_a_task(tmp_path, monkeypatch):
    monkeypatch.setattr(learner_module, "_CHECKPOINT_SECONDS", 3600)
    with pytest.raises(InterruptedError):
        learn(tmp_path, f"{HOME}.clops.Clops", CLOPS, 5)
    assert learn(tmp_path, f"{HOME}.clops.Clops", CLOPS)[1] == 2 * EPOCHS


def test_a_strategy_that_no_checkpoint_holds_starts_again(tmp_path, caplog):
    arguments = f"{__name__}.Distilled", CLOPS
    with pytest.raises(InterruptedError):
        learn(tmp_path, *arguments, 4)
    assert "cannot resume, as a checkpoint cannot hold a ClopsNetwork" in caplog.text
    torch.testing.assert_close(learn(tmp_path, *arguments), learn(None, *arguments), rtol=0, atol=0)


@pytest.mark.parametrize("strategy", [f"{HOME}.strategy.Strategy", f"{__name__}.Rebinding"])
def test_layers_learn_as_one_vector_what_they_learn_apart(monkeypatch, strategy):
    def weights():
        student = new_learner(strategy, CLOPS)
        student.learn([task(0, 2500)])
        return student.network.state_dict()

    joined = weights()
    monkeypatch.setattr(ClopsNetwork, "small_layers", False)
    torch.testing.assert_close(joined, weights(), atol=2e-4, rtol=0)
