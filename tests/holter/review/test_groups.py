"""Groups, on made-up beats of which the model calls every kind N."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ecgflow.holter.review.groups import group_beats
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.conditioning import RATE, Conditioned
from ecgflow.signal.stretches import no_stretches


def timeline_of(intervals, probabilities):
    times = 1 + np.cumsum(intervals)
    called = {f"p_{name}": probabilities[:, i] for i, name in enumerate("NSVFQ")}
    called["predicted"] = np.array([*"NSVFQ"])[probabilities.argmax(1)]
    called["confidence"] = probabilities.max(1)
    samples = np.rint(times * RATE).astype(int)
    return Timeline(RATE, times[-1] + 1, samples, intervals, called, None, no_stretches(), ())


@pytest.mark.parametrize("scale", [1, -1000])
def test_shape_and_timing_each_part_beats_that_the_model_cannot(scale):
    random = np.random.default_rng(0)
    kinds = np.full(600, "usual")
    kinds[10::30], kinds[20::30], kinds[25::60] = "early", "wide", "down"
    intervals = np.where(kinds == "early", 0.5, 0.8) + random.normal(0, 0.01, 600)
    timeline = timeline_of(intervals, np.tile([0.96, 0.01, 0.01, 0.01, 0.01], (600, 1)))
    # The second lead is dead.
    samples, around = np.zeros((round(timeline.seconds * RATE), 2), np.float32, "F"), np.r_[-20:21]
    samples[:, 0] = random.normal(0, 0.01, len(samples))
    for at, kind in zip(timeline.samples, kinds, strict=True):
        height, width = {"wide": (1, 6), "down": (-1, 2)}.get(kind, (1, 2))
        samples[at + around, 0] += height * np.exp(-((around / width) ** 2))
    signal = Conditioned(samples * np.float32(scale), samples == 0, RATE, np.empty(0))
    by_group = pd.Series(kinds).groupby(group_beats(timeline, signal))
    assert by_group.nunique().max() == 1
    assert len(by_group) <= 8


@pytest.mark.parametrize(("seconds", "most"), [(1806, 20), (86_400, 60)])
def test_groups_are_few_and_never_mix_labels(seconds, most):
    random = np.random.default_rng(0)
    timeline = timeline_of(random.uniform(0.3, 1.2, 2000), random.dirichlet(np.ones(5), 2000))
    timeline.called["confidence"][:5] = 0
    groups = group_beats(replace(timeline, seconds=seconds))
    assert np.unique(groups).tolist() == list(range(most))
    assert np.flatnonzero(groups == 0).tolist() == list(range(5))
    assert pd.Series(timeline.called["predicted"][5:]).groupby(groups[5:]).nunique().max() == 1


def test_a_rare_kind_keeps_its_group_among_more_beats_than_are_fitted():
    intervals = np.full(30_000, 0.8)
    intervals[500::1000] = 0.4
    groups = group_beats(timeline_of(intervals, np.tile([1.0, 0, 0, 0, 0], (30_000, 1))))
    assert not set(groups[intervals < 0.8]) & set(groups[intervals == 0.8])


def test_one_beat_is_one_group():
    assert group_beats(timeline_of(np.ones(1), np.eye(5)[:1])).tolist() == [1]
