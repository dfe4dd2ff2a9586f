"""The fast paths of the continual study, against torch's own layers."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from ecgflow.models._clops_cpu import kernels
from ecgflow.models.clops import ClopsNetwork
from ecgflow.models.frames import FrameNetwork
from ecgflow.models.rhythm import RhythmNetwork


def as_described(network):
    """The paper's layers with the network's weights."""
    layers = [nn.Unflatten(1, (1, -1))]
    for block, (inputs, outputs) in zip(network.blocks, [(1, 4), (4, 16), (16, 32)], strict=True):
        conv, norm = nn.Conv1d(inputs, outputs, 7, 3, bias=False), nn.BatchNorm1d(outputs)
        conv.load_state_dict(block.conv.state_dict())
        norm.load_state_dict(block.norm.state_dict())
        layers += [conv, norm, nn.ReLU(), nn.MaxPool1d(2), nn.Dropout(network.dropout)]
    dense = nn.Linear(320, 100)
    dense.load_state_dict(network.dense.state_dict())
    return nn.Sequential(*layers, nn.Flatten(), dense, nn.ReLU(), deepcopy(network.head))


def gradient_of(*modules):
    return torch.cat([p.grad.flatten() for module in modules for p in module.parameters()])


@settings(max_examples=10)
@given(batch=st.integers(1, 40), offset=st.sampled_from([0, 30]))
def test_both_forms_of_the_papers_network_equal_its_layers(batch, offset):
    torch.manual_seed(batch)
    fast = ClopsNetwork(3, 1, dropout=0)
    for block in fast.blocks:
        block.norm.weight.data.normal_()  # A negative scale turns the pooling round.
    gpu_form, plain = deepcopy(fast), as_described(fast)
    frames = torch.randn(batch, 2500) + offset
    expected = plain(frames)
    expected.square().sum().backward()
    gradient = gradient_of(plain[:-1])
    for network, forward in ((fast, ClopsNetwork.forward), (gpu_form, FrameNetwork.forward)):
        logits = forward(network, frames)
        logits.square().sum().backward()
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)
        assert (
            gradient_of(network.blocks, network.dense) - gradient
        ).norm() < 0.01 * gradient.norm()
        with torch.no_grad():
            settled = forward(network.eval(), frames)
            torch.testing.assert_close(settled, plain.eval()(frames), atol=1e-4, rtol=1e-4)


def test_gradients_follow_the_dropout_masks():
    torch.manual_seed(0)
    network, frames = ClopsNetwork(1, 1, dropout=0.5), torch.randn(8, 2500)

    def total():
        torch.manual_seed(1)
        return network(frames).sum()

    (before := total()).backward()
    gradient = gradient_of(network)
    for parameter in network.parameters():
        parameter.data += 1e-3 * parameter.grad / gradient.norm()
    assert (total() - before).item() == pytest.approx(1e-3 * gradient.norm().item(), rel=0.03)


def test_dropout_masks_are_fair_and_independent():
    ones = np.ones((40, 4, 384), np.float32)
    first, second = (kernels.drop(ones, 32, 0.1, seed)[:36].ravel() for seed in (1, 2))
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    for other in (second, np.roll(first, 1), np.roll(first, 32)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.02


def test_shared_passes_vary_as_separate_ones_do_and_change_nothing():
    torch.manual_seed(0)
    network, frames = ClopsNetwork(1, 1).eval(), 10 * torch.randn(2, 2500)
    plain, before = as_described(network).eval(), deepcopy(network.state_dict())
    for layer in plain:
        layer.train(isinstance(layer, nn.Dropout))
    expected = plain(frames.repeat(600, 1)).detach().view(600, 2, 1)
    for passes in (ClopsNetwork.dropout_passes, FrameNetwork.dropout_passes):
        logits = passes(network, frames, 600)
        assert ((logits.mean(0) - expected.mean(0)).abs() < 0.2 * expected.std(0)).all()
        torch.testing.assert_close(logits.std(0), expected.std(0), rtol=0.15, atol=0)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kind", "seconds"), [(ClopsNetwork, 5), (RhythmNetwork, 1.28), (RhythmNetwork, 10)]
)
def test_a_frames_score_depends_on_no_other_frame_and_survives_new_outputs(kind, seconds):
    network = kind(2, seconds).eval()
    frames = torch.randn(5, network.length)
    frames[1] = 0
    together = network.predict(frames)
    network.widen(3)
    alone = torch.cat([network.predict(frame[None]) for frame in frames])
    torch.testing.assert_close(alone[:, :2], together, atol=1e-5, rtol=1e-4)
