"""Strategies and metrics against worked examples and other solvers."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from sklearn.metrics import log_loss, roc_auc_score
from torch import nn

from ecgflow.config.continual import Method, Optimiser
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.ranking import macro_auc
from ecgflow.learning.continual.examples import Task
from ecgflow.learning.continual.learner import Learner, Recipe
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.rivals import project
from ecgflow.models.frames import FrameNetwork
from ecgflow.studies.continual.metrics import transfer_metrics
from ecgflow.studies.continual.similarity import curriculum, task_similarity

HOME = "ecgflow.learning.continual"
REPLAYING = [
    "clops.Clops",
    "clops.Replay",
    "rivals.Gem",
    "rivals.Mir",
    "rivals.DarkReplay",
    "balanced.BalancedReplay",
]


class Linear(FrameNetwork):
    def __init__(self, outputs, seconds):
        super().__init__(4, nn.Linear(4, outputs))

    def forward(self, frames):
        return super().forward(frames) - self.head.bias

    def stem(self, frames):
        return frames

    def rest(self, hidden, dropout):
        return nn.functional.dropout(hidden, 0.5, dropout and not self.training)


def learner(strategy, outputs=Outputs.SHARED, epochs=10, **params):
    method = Method(
        strategy=f"{HOME}.{strategy}",
        params={"storage": 0.25, "acquisition": 0.5} | params,
        network={"model": f"{__name__}.Linear"},
    )
    return Learner(Recipe(method, Optimiser(learning_rate=0.05), epochs, outputs, 1, False, 0))


def task(name, direction, count=80):
    """Two classes, on either side of zero along a direction."""
    rng, high = np.random.default_rng(0), np.arange(count) % 2
    frames = np.outer(2 * high - 1, direction) + rng.normal(0, 0.05, (count, 4))
    examples = {
        "frames": torch.tensor(frames, dtype=torch.float32),
        "labels": torch.tensor(np.column_stack([1 - high, high]), dtype=torch.int8),
        "patient": torch.arange(count) // 8,
        "origin": torch.arange(count),
    }
    return Task(name, [f"{name}:low", f"{name}:high"], examples)


# Both can be learned at once, but the quickest way to the second undoes the first.
FIRST, SECOND = task("a", [1, 0, 0, 0]), task("b", [-1, 1, 0, 0], 160)


def auc(student, one):
    scores = student.class_scores(student.logits(one.examples["frames"]), one.classes)
    return roc_auc_score(one.examples["labels"], scores)


@pytest.mark.parametrize("strategy", REPLAYING)
def test_every_buffer_is_one_size_and_saves_the_first_task(strategy):
    losses = []
    for student in (learner("strategy.Strategy", epochs=20), learner(strategy, epochs=20)):
        student.learn([FIRST])
        student.learn([SECOND])
        assert auc(student, SECOND) > 0.99
        odds = student.logits(FIRST.examples["frames"]).sigmoid()
        losses.append(log_loss(FIRST.examples["labels"][:, 1], odds.numpy()))
    assert losses[1] < losses[0] / 2
    for number, count in enumerate([20, 40]):
        assert len(student.buffer["origin"][student.buffer["task"] == number].unique()) == count


@pytest.mark.parametrize("outputs", [Outputs.SOFTMAX, Outputs.SIGMOID])
@pytest.mark.parametrize("strategy", REPLAYING)
def test_new_classes_get_outputs_and_a_seed_repeats(strategy, outputs):
    students = [learner(strategy, outputs, epochs=3) for _ in range(2)]
    for student in students:
        student.learn([FIRST])
        student.learn([task("b", [0, 1, 0, 0])])
    assert students[0].network.head.out_features == 4
    assert auc(students[0], FIRST) > 0.9
    assert torch.equal(*(student.network.head.weight for student in students))


def test_clops_loss_is_the_papers_formula():
    student = learner("clops.Clops", epochs=2)
    student.learn([FIRST])
    student.learn([SECOND])
    clops, rows = student.strategy, torch.tensor([0, 1, 2, 160, 161])
    clops.offsets.data[:] = torch.linspace(-0.3, 0.3, 180)
    beta, losses = 1 + clops.offsets.data[:3], clops.lesson.losses(rows).detach()
    expected = (beta * losses[:3] + 10 * (beta - 1) ** 2).mean() + losses[3:].mean()
    torch.testing.assert_close(clops.backward(rows), expected)
    torch.testing.assert_close(clops.offsets.grad[:3], (losses[:3] + 20 * (beta - 1)) / 3)
    assert not clops.offsets.grad[3:].any()
    assert set(range(160, 180)) <= set(clops.batches(0).ravel())
    assert len({row for row in clops.batches(1).ravel() if row >= 160}) == 10


@pytest.mark.parametrize(("store", "kept"), [("highest", 0), ("lowest", 6)])
def test_mislabelled_frames_get_the_lowest_storage_scores(store, kept):
    noisy, student = task("a", [1, 0, 0, 0]), learner("clops.Clops", epochs=20, store=store)
    noisy.examples["frames"][:6] *= -1
    student.learn([noisy])
    assert (student.buffer["origin"] < 6).sum() == kept


def test_clops_and_mir_replay_what_their_rules_name():
    for strategy in ("clops.Clops", "rivals.Mir"):
        student = learner(strategy, epochs=2)
        student.learn([FIRST])
        student.learn([SECOND])
        rule, stored = student.strategy, np.arange(160, 180)
        # Dropout cannot sway a frame of zeros, and a step moves it least.
        rule.lesson.pool["frames"][160:170] = 0
        student.network.head.weight.data[:] = torch.tensor([1.0, 0, 0, 0])
        if strategy == "clops.Clops":
            chosen = rule.acquire(stored)
        else:
            rule.backward(torch.arange(16)[None])
            chosen = rule.interfered(torch.tensor(stored)).numpy()
            assert student.network.head.weight[0, 0] == 1
        assert sorted(chosen) == list(range(170, 180))


def test_the_balanced_buffer_spreads_over_classes_and_patients():
    skewed, student = task("a", [1, 0, 0, 0]), learner("balanced.BalancedReplay")
    skewed.examples["labels"][16:] = torch.tensor([1, 0])
    student.learn([skewed])
    labels, patient = student.buffer["labels"], student.buffer["patient"]
    assert labels.sum(0).tolist() == [12, 8]
    assert len(patient[labels[:, 0] == 1].unique()) == 10
    drawn = np.hstack([student.strategy.batches(0).ravel() for _ in range(30)])
    assert skewed.examples["labels"][drawn, 1].float().mean() == pytest.approx(0.5, abs=0.05)


@given(st.lists(st.lists(st.integers(-2, 2), min_size=3, max_size=3), min_size=2, max_size=7))
def test_the_projection_always_solves(rows):
    """Small integers make many gradients zero, parallel or opposed."""
    gradients = np.array(rows, float)
    step = project(torch.tensor(gradients)).numpy()
    assert (gradients[1:] @ step > -1e-6).all()
    dual = optimize.lsq_linear(gradients[1:].T, -gradients[0], (0, np.inf), method="bvls")
    np.testing.assert_allclose(step, gradients[0] + dual.x @ gradients[1:], atol=1e-5)


def test_bald_is_the_entropy_of_the_mean_less_the_mean_entropy():
    logits = torch.tensor([[[2.0, -1, 0]], [[-2, 1, 0]]])

    def gain(odds):
        return stats.entropy(odds.mean(0)) - stats.entropy(odds, axis=1).mean()

    each = [gain(np.column_stack([p, 1 - p])) for p in logits[:, 0].sigmoid().numpy().T]
    for outputs, passes, expected in (
        (Outputs.SOFTMAX, logits, gain(logits[:, 0].softmax(1).numpy())),
        (Outputs.SHARED, logits[..., :1], each[0]),
        (Outputs.SIGMOID, logits, (each[0] + each[2]) / 2),
    ):
        found = outputs.disagreement(passes, torch.tensor([[1, -1, 0]]))
        assert found.item() == pytest.approx(expected, rel=1e-4)


def test_transfer_metrics_of_a_worked_example():
    matrix = np.array([[0.9, np.nan, np.nan], [0.8, 0.7, np.nan], [0.5, 0.8, 0.8]])
    assert transfer_metrics(matrix) == pytest.approx(
        {"average_auc": 0.7, "bwt": -0.15, "bwt_t": 0, "bwt_lambda": -0.075, "learning_auc": 0.8}
    )
    matrix[:2] = np.nan
    assert transfer_metrics(matrix) == pytest.approx({"average_auc": 0.7})


def test_a_class_that_is_absent_is_left_out_of_the_macro_auc():
    rng = np.random.default_rng(0)
    scores, labels = rng.random((50, 3)).round(1), rng.random((50, 3)) < [0.5, 0.3, 0]
    assert macro_auc(scores, labels) == pytest.approx(roc_auc_score(labels[:, :2], scores[:, :2]))
    assert np.isnan(macro_auc(scores[:, 2:], labels[:, 2:]))


def test_similarity_is_one_less_the_hellinger_distance():
    scores = {"mid": [1, 2, 3], "hard": [-2, 0, 2], "easy": [2, 3, 4]}
    storage = pd.DataFrame(scores).melt(var_name="task", value_name="score")
    overlap = integrate.quad(
        lambda x: np.sqrt(stats.norm.pdf(x, 2, 1) * stats.norm.pdf(x, 0, 2)), -20, 20
    )
    assert task_similarity(storage)["mid"]["hard"] == pytest.approx(1 - np.sqrt(1 - overlap[0]))
    assert curriculum(storage, easy_first=True) == ["easy", "mid", "hard"]
    assert curriculum(storage, easy_first=False) == ["hard", "mid", "easy"]


@pytest.mark.parametrize(
    ("strategy", "params", "message"),
    [
        ("clops.Absent", {}, "Cannot build .*unknown class"),
        ("strategy.Lesson", {}, "is no Strategy"),
        ("clops.Clops", {"pases": 3}, "pases"),
        ("clops.Clops", {"store": "top"}, "highest, lowest or random"),
    ],
)
def test_a_wrong_method_is_named(strategy, params, message):
    with pytest.raises(EcgflowError, match=message):
        learner(strategy, **params)
