"""Training sequences redrawn as rare rhythms, or with another person's ventricular beats."""

import numpy as np
import pytest
import torch

from ecgflow.config.beats import Splicing
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.segments import LENGTH
from ecgflow.studies.beats.holter.redrawing import (
    with_bundle_block,
    with_flutter_waves,
    with_foreign_foci,
    with_mimics,
)
from ecgflow.studies.beats.holter.weak_labels import with_evident_sinus
from ecgflow.studies.beats.train.splicing import AFIB, AFL, UNKNOWN, N, S, Sequence, V, splice

UNEDITED = Splicing(crowd=0, runs=0, new_focus=0, fibrillation=0, fusion=0)


def steady(rng, rhythm=UNKNOWN):
    record = Sequence.recorded(np.arange(200), np.full(200, 0.8), np.full(200, N), rhythm)
    return splice([record], 300, 100, UNEDITED, rng)


@pytest.mark.parametrize("seed", range(3))
def test_mimics_hold_short_intervals_that_stay_normal(seed):
    rng = np.random.default_rng(seed)
    redrawn = with_mimics(steady(rng), rng)
    before, after = np.moveaxis(redrawn["interval"], -1, 0)
    np.testing.assert_array_equal(before[:, 1:], after[:, :-1])
    assert (redrawn["target"] == N).all()
    assert 0.05 < (after < 0.8 * before).any(1).mean() < 0.25

    # In flutter, each QRS follows an atrial wave by its delay.
    cycle, delay = redrawn["flutter_cycle"], redrawn["flutter_delay"]
    np.testing.assert_array_equal(cycle > 0, redrawn["rhythm"] == AFL)
    inside = (cycle[:, 1:] > 0) & (before[:, 1:] > 0.3)
    waves = (before[:, 1:] - np.diff(delay))[inside] / cycle[:, 1:][inside]
    np.testing.assert_allclose(waves, waves.round(), atol=1e-4)
    assert set(waves.round()) == {2, 3, 4}


def test_fibrillation_is_left_as_it_is():
    rng = np.random.default_rng(0)
    spliced = steady(rng, AFIB)
    np.testing.assert_array_equal(with_mimics(spliced, rng)["interval"], spliced["interval"])


def test_a_foreign_beat_is_early_and_its_pause_makes_up_for_it():
    rng = np.random.default_rng(0)
    spliced = steady(rng)
    redrawn = with_foreign_foci(spliced, [np.array([1000]), np.array([2000, 2001])], rng)
    is_v = redrawn["target"] == V
    np.testing.assert_array_equal(is_v, redrawn["partner"] >= 1000)
    assert all(
        np.ptp(row[own]) < 2 for row, own in zip(redrawn["partner"], is_v, strict=True) if own.any()
    )
    old, new = (one["interval"][:, :-1][is_v[:, :-1]] for one in (spliced, redrawn))
    assert np.median(new[:, 0] / old[:, 0]) < 0.85
    np.testing.assert_allclose(new.sum(1), old.sum(1), atol=1e-5)


def test_a_bundle_branch_block_changes_shapes_in_spells_and_nothing_else():
    rng = np.random.default_rng(0)
    spliced = steady(rng)
    redrawn = with_bundle_block(spliced, [np.array([1000])], rng)
    is_wide = redrawn["blend"] > 0
    np.testing.assert_array_equal(is_wide, redrawn["partner"] == 1000)
    assert is_wide[:, 1:][is_wide[:, :-1]].mean() > 0.7
    for name in ("interval", "target", "atria"):
        np.testing.assert_array_equal(redrawn[name], spliced[name])


def test_flutter_waves_repeat_at_their_cycle_in_the_leads_that_exist():
    torch.manual_seed(0)
    beats = torch.ones(2, 3, 2, LENGTH) * torch.tensor([1.0, 0.0])[:, None]
    cycle = torch.tensor([[0, 0, 0], [0, 0.25, 0.25]])
    added = with_flutter_waves(beats, cycle, torch.zeros(2, 3)) - beats
    assert added.any(-1).nonzero().tolist() == [[1, 1, 0], [1, 2, 0]]
    torch.testing.assert_close(added, added.roll(RATE // 4, -1), atol=1e-5, rtol=0)


def test_an_unknown_rhythm_is_sinus_between_sinus_stretches_and_near_s_beats():
    rhythms = np.repeat([0, UNKNOWN, 0, UNKNOWN, AFIB, UNKNOWN], [5, 5, 5, 5, 5, 60])
    targets = np.where(np.arange(85) == 80, S, N)
    expected = np.repeat([0, UNKNOWN, AFIB, UNKNOWN, 0], [15, 5, 5, 43, 17])
    np.testing.assert_array_equal(with_evident_sinus(rhythms, targets), expected)
