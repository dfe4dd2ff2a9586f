"""With the packaged models."""

import numpy as np
import pytest
import torch

import ecgflow
from ecgflow.data.annotations import read_annotations
from ecgflow.data.readers import open_file
from ecgflow.models.autoencoders import load_autoencoder
from ecgflow.monitor.unusual_shape import PACKAGED_AUTOENCODER, ShapeWatch
from ecgflow.signal.beat_context import LENGTH
from ecgflow.studies.anomaly.notices import conduction

FS, CYCLE, SECONDS, START, STOP = 250, 0.8, 240, 100, 160
TIME = np.arange(SECONDS * FS) / FS
DURING = ((TIME >= START) & (TIME < STOP))[:, None]


def waves(*rows):
    """The same beat in every cycle, from each wave's centre, width and heights in two leads."""
    rows = np.array(rows)
    since = (TIME % CYCLE - 0.3)[:, None]
    return np.exp(-0.5 * ((since - rows[:, 0]) / rows[:, 1]) ** 2) @ rows[:, 2:]


NOISE = np.random.default_rng(0).normal(0, 0.015, (len(TIME), 2))
P_AND_R = waves([-0.17, 0.022, 0.13, 0.06], [0, 0.01, 1.2, -0.7])
NORMAL = P_AND_R + waves([0.03, 0.01, -0.28, -0.25], [0.27, 0.05, 0.3, 0.12])
BLOCK = P_AND_R + waves([0.06, 0.024, -0.45, 0.8], [0.29, 0.05, 0.25, -0.2])


def changed(to):
    return np.where(DURING, to, NORMAL) + NOISE


def notices(samples, fs=FS, cuts=()):
    monitor = ecgflow.Monitor(fs)
    alerts = [alert for part in np.split(samples, cuts) for alert in monitor.feed(part)]
    return [a for a in alerts if "unusual_shape" in (a.kind, getattr(a, "episode", ""))]


@pytest.mark.parametrize(
    "samples",
    [changed(BLOCK), changed(BLOCK)[:, 1], changed(NORMAL + waves([0.15, 0.08, -0.35, 0.3]))],
    ids=["block", "one lead", "ST shift"],
)
def test_a_lasting_change_gives_one_notice_and_its_end(samples):
    notice, end = notices(samples)
    assert notice.level == "notice" and START + 15 < notice.time_s < START + 28
    assert abs(notice.onset_s - START) < 7 and STOP < end.time_s < STOP + 35
    assert end.duration_s == pytest.approx(STOP - START, abs=20)
    assert end.beats == pytest.approx(end.duration_s / CYCLE, abs=2)


@pytest.mark.parametrize(
    "samples",
    [
        changed(1.4 * NORMAL),
        changed(NORMAL + waves([0.34, 0.028, 1.5, -1.1], [0.4, 0.028, -0.5, -0.3])),
        changed(NORMAL + 0.5 * np.sin(2 * TIME)[:, None] + 6 * NOISE),
        changed(NORMAL * [1, np.nan]),
        changed(np.where(TIME[:, None] < START + 10, BLOCK, NORMAL)),
        changed(NORMAL)[:, :2] * np.where(TIME[:, None] < START, [1, np.nan], 1),
    ],
    ids=["taller", "bigeminy", "noise and drift", "a lead is lost", "brief", "a lead comes late"],
)
def test_what_is_no_lasting_change_of_shape_gives_none(samples):
    assert not notices(samples)


def test_chunks_and_later_samples_change_nothing():
    samples = changed(BLOCK)
    notice, _ = whole = notices(samples)
    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=300))
    assert notices(samples, cuts=cuts) == whole
    (early,) = notices(samples[: round(notice.time_s * FS) + 2])
    assert (early.time_s, early.score) == (notice.time_s, notice.score)


def test_numpy_rebuilds_as_torch_does():
    model, rows = load_autoencoder(PACKAGED_AUTOENCODER), torch.randn(5, 2, LENGTH)
    expected = model(rows).detach()
    np.testing.assert_allclose(ShapeWatch(model).rebuild(rows.numpy()), expected, atol=1e-4)


def test_real_pre_excitation_is_noticed_and_a_steady_record_is_not(real_mirror):
    def watched(name):
        recording = open_file(path := real_mirror / "physionet.org/files/mitdb/1.0.0" / name)
        labels = read_annotations(path, recording.fs, recording.length)
        found = notices(recording.read(0, recording.length), recording.fs)
        return [a for a in found if a.kind == "unusual_shape"], conduction(labels, recording.fs)

    alerts, stretches = watched("230")
    _, start, end = max(
        (one for one in stretches if one[0] == "pre-excited"), key=lambda one: one[2] - one[1]
    )
    assert any(a.time_s < start + 40 and a.until_s > end - 10 for a in alerts)
    assert not watched("100")[0]
