import numpy as np

import ecgflow
from ecgflow.data.simulate import simulate_record

RECORD = simulate_record(7, 0, 60)
FS = RECORD.fs


def test_flutter_holds_no_labelled_beat_and_no_interval():
    samples = RECORD.signals.copy()
    samples[20 * FS : 30 * FS] = 0.6 * np.sin(2 * np.pi * 4.5 * np.arange(10 * FS) / FS)[:, None]
    result = ecgflow.annotate(samples, fs=FS)
    np.testing.assert_allclose(result.labelled.found.flutter, [[20, 30]], atol=1)
    inside = result.beats[result.beats["time_s"].between(21, 29)]
    assert (set(inside["label"]), set(inside["confidence"])) == ({"Q"}, {0})
    assert inside["rr_s"].isna().all()
    assert result.beats["rr_s"].max() < 2


def test_a_quiet_loose_lead_is_unreadable_and_no_pause():
    samples = RECORD.signals.copy()
    samples[20 * FS : 26 * FS] = np.random.default_rng(0).integers(-1, 2, (6 * FS, 2)) / 200
    result = ecgflow.annotate(samples, fs=FS)
    np.testing.assert_allclose(result.unreadable[["start_s", "end_s"]], [[20, 26]], atol=1)
    assert result.beats["rr_s"].max() < 2


def test_a_mouse_s_rate_is_named():
    steady = simulate_record(7, 1, 60)
    sped_up = ecgflow.annotate(steady.signals, fs=8 * steady.fs)
    assert any("about 640 times a minute" in note for note in sped_up.notes)
    assert ecgflow.annotate(RECORD.signals, fs=FS).labelled.found.racing_rate is None
