import itertools
import logging
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from ecgflow.config.schema import Compute, Training
from ecgflow.errors import EcgflowError
from ecgflow.learning import loop
from ecgflow.learning.loop import Trainer, choose_device, descend
from ecgflow.models.modular import ModularNetwork

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
SHAPES = {"window": [1, 400], "betti": [1, 2, 100], "spectrum": [1, 64], "features": [8]}
STEP = descend(lambda model, batch: nn.functional.cross_entropy(model(batch), batch["target"]))


class PreemptedError(Exception):
    pass


def train(folder, device="cpu", stop_after=None, scale=1, graphs=True, losses=None, **settings):
    """Return the trained weights, and each epoch's loss."""
    history = []

    def report(stage, rows):
        history[:] = [row["loss"] for row in rows]
        if len(rows) == stop_after:
            raise PreemptedError

    rng = np.random.default_rng(0)
    arrays = {n: scale * rng.random((200, *shape), np.float32) for n, shape in SHAPES.items()}
    trainer = Trainer(choose_device(Compute(device=device)), 0, folder, report, graphs, "A run")
    data = trainer.hold(arrays | {"target": (arrays["features"][:, 0] > 0.5).astype(np.int64)})
    torch.manual_seed(0)
    model = ModularNetwork(SHAPES, 2).to(trainer.device)
    model.calibrate(data)
    validate = (lambda: {"loss": losses[len(history)]}) if losses else None
    settings = Training(**{"epochs": 4, "batch_size": 16} | settings)
    trainer.fit("network", model, data, STEP, settings, validate=validate)
    return model.state_dict(), history


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("settings", [{}, {"optimizer": "adadelta", "fade_dropout": True}])
def test_a_resumed_training_ends_as_an_unbroken_one(tmp_path, device, settings):
    unbroken, losses = train(tmp_path / "a", device, **settings)
    with pytest.raises(PreemptedError):
        train(tmp_path / "b", device, stop_after=2, **settings)
    # Starting again would pass the first epoch, and stop there.
    resumed, resumed_losses = train(tmp_path / "b", device, stop_after=1, **settings)
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    assert resumed_losses == losses


@pytest.mark.parametrize("device", DEVICES)
def test_training_learns(tmp_path, device):
    losses = train(tmp_path, device, epochs=8)[1]
    assert losses[-1] < 0.5 * losses[0]


@needs_gpu
def test_a_cuda_graph_trains_as_plain_steps_do(tmp_path):
    graphed, plain = (train(tmp_path / str(on), "cuda", graphs=on)[1] for on in (True, False))
    np.testing.assert_allclose(graphed, plain, rtol=0.02)


def test_the_best_epochs_weights_are_kept(tmp_path):
    best = train(tmp_path / "a", schedule="constant", keep="best", losses=[3, 1, 2, 2])[0]
    torch.testing.assert_close(best, train(tmp_path / "b", schedule="constant", epochs=2)[0])


def test_progress_is_shown_at_both_ends_after_a_resume_and_every_few_seconds(
    tmp_path, caplog, monkeypatch
):
    clock = SimpleNamespace(monotonic=itertools.count(step=2).__next__, time=lambda: 0)
    monkeypatch.setattr(loop, "time", clock)
    caplog.set_level(logging.INFO, "ecgflow")
    with pytest.raises(PreemptedError):
        train(tmp_path, epochs=7, batch_size=100, stop_after=2)
    losses = train(tmp_path, epochs=7, batch_size=100)[1]
    assert caplog.messages == [
        f"A run: network, epoch {epoch}/7, loss {losses[epoch - 1]:.4g}, 0:00:{left:02} left"
        for epoch, left in [(1, 12), (3, 8), (6, 2), (7, 0)]
    ]


def test_a_cut_checkpoint_means_starting_again(tmp_path):
    expected = train(tmp_path, epochs=1)[0]
    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    torch.testing.assert_close(train(tmp_path, epochs=1)[0], expected)


def test_flat_windows_give_a_finite_loss_and_divergence_is_named(tmp_path):
    assert np.isfinite(train(tmp_path / "a", scale=0, epochs=1)[1]).all()
    with pytest.raises(EcgflowError, match="lower the learning rate"):
        train(tmp_path / "b", learning_rate=1e30)


def test_a_missing_gpu_is_an_error_only_when_one_was_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device(Compute()).type == choose_device(Compute(device="cpu"), 1).type == "cpu"
    for compute, requested in ((Compute(), 1), (Compute(device="cuda"), 0)):
        with pytest.raises(EcgflowError, match="asked for a GPU"):
            choose_device(compute, requested)
