from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import wfdb

from ecgflow.cache.build import build_cache
from ecgflow.cache.entry import BEAT_INPUTS, CacheEntry
from ecgflow.cache.load import BeatSet, RecordCache
from ecgflow.config.schema import Features
from ecgflow.data.recording import RecordError
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.studies.beats.train.stretch import stretched_beats
from ecgflow.topology import betti_curves

RECORD = simulate_record(0, 6, 90)
BEATS = [mark for mark in RECORD.marks if mark[1] != "+"]


@pytest.fixture
def cached(tmp_path):
    numbers = count()

    def build(record=RECORD, beat_labels=True, damage=None, **features):
        name = f"{next(numbers):05d}"
        write_record(tmp_path / name, record)
        if damage:
            damage(tmp_path / name)
        folder = tmp_path / "caches" / name
        entry = CacheEntry("test", name, "test/p", {}, beat_labels, "key", tmp_path / name, folder)
        build_cache(entry, Features(**features))
        return RecordCache(folder)

    return build


def edit_header(old, new):
    def damage(path):
        header = path.with_suffix(".hea")
        assert old in header.read_text()
        header.write_text(header.read_text().replace(old, new))

    return damage


def assert_same_inputs(first, second):
    for name in BEAT_INPUTS:
        np.testing.assert_array_equal(first[name], second[name])


def test_a_cache_holds_each_annotated_beat(cached):
    cache = cached()
    assert list(zip(cache["sample"], cache["symbol"], strict=True)) == [b[:2] for b in BEATS]
    assert isinstance(cache["window"], np.memmap)
    assert cache.meta["record"] == "test/00000"
    assert cache["features"].shape == (len(BEATS), len(cache.meta["feature_names"]))
    window = cache["window"][:, 0]
    for side, sign in enumerate((1, -1)):
        np.testing.assert_array_equal(cache["betti"][:, 0, side], betti_curves(sign * window, 100))
    correlation = cache["features"][:, cache.meta["feature_names"].index("lead1_qrs_correlation")]
    assert correlation[cache["symbol"] == "V"].max() < np.median(
        correlation[cache["symbol"] == "N"]
    )


def test_no_input_depends_on_a_label(cached):
    symbols = np.random.default_rng(0).choice(list("NVAF"), len(BEATS)).tolist()
    shuffled = [(beat[0], symbol, "") for beat, symbol in zip(BEATS, symbols, strict=True)]
    assert_same_inputs(cached(), cached(replace(RECORD, marks=shuffled)))


def test_leads_are_chosen_by_name_and_any_other_choice_is_noted(cached):
    swapped = replace(RECORD, signals=RECORD.signals[:, ::-1], lead_names=["V1", "mlii"])
    assert_same_inputs(cached(), cached(swapped))
    assert "V5 is used" in cached(replace(RECORD, lead_names=["V5", "V2"])).meta["notes"][0]
    both = cached(leads=[["V1"], ["MLII"]])
    np.testing.assert_array_equal(both["window"][:, 1], cached()["window"][:, 0])


@pytest.mark.parametrize("gain", ["0.2(0)/uV", "200000(0)/V"])
def test_units_become_millivolts(cached, gain):
    other = cached(damage=edit_header("200.0(0)/mV", gain))
    np.testing.assert_allclose(other["signal"], cached()["signal"], atol=1e-6)


def test_rhythm_sources_get_frames_and_no_beats(cached):
    marks = [(360 * 5, "+", "(NSR\0"), (360 * 10, "N", ""), (360 * 12, "+", "(VFIB")]
    cache = cached(replace(RECORD, marks=marks), beat_labels=False)
    frames, rhythms = cache.frames()
    assert frames.shape == (22, 1, 800)
    assert rhythms[:5].tolist() == ["", "", "N", "VF", "VF"]
    assert not {"symbol", "window"} & {file.stem for file in cache.folder.iterdir()}


@pytest.mark.parametrize("samples", [[0], [7, 900], [0, 1, 2, 32399, 32400]])
@pytest.mark.parametrize("scale", [0, 1])
@pytest.mark.filterwarnings("ignore:.*outside the record")
def test_few_beats_edge_beats_and_flat_signals_stay_finite(cached, samples, scale):
    marks = [(sample, "N", "") for sample in samples]
    cache = cached(replace(RECORD, signals=RECORD.signals * scale, marks=marks))
    assert cache["sample"].tolist() == samples
    assert all(np.isfinite(cache[name]).all() for name in BEAT_INPUTS)


def test_a_gap_leaves_other_beats_alone(cached):
    signals = RECORD.signals.copy()
    signals[3600:4320] = signals[20_000] = np.nan
    gappy = cached(replace(RECORD, signals=signals))
    assert all(np.isfinite(gappy[name]).all() for name in BEAT_INPUTS)
    np.testing.assert_allclose(gappy["window"][-20:], cached()["window"][-20:], atol=0.005)


def cut(suffix, size):
    def damage(path):
        file = path.with_suffix(suffix)
        file.write_bytes(file.read_bytes()[:size])

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (cut(".dat", 3000), "its signal"),
        (cut(".hea", 0), "its header"),
        (cut(".atr", 101), "its annotations"),
        (cut(".atr", 100), "its annotations"),
        (lambda path: path.with_suffix(".atr").unlink(), "its annotations"),
        (edit_header("32400", "3600"), "the signal ends at 3600"),
        (edit_header("/mV", "/mmHg"), "0 voltage signals"),
    ],
)
def test_a_malformed_record_gives_its_cause_and_no_cache(cached, tmp_path, damage, cause):
    with pytest.raises(RecordError, match=cause):
        cached(damage=damage)
    assert not [path for path in (tmp_path / "caches").iterdir() if path.is_dir()]


def test_a_truncated_cache_is_refused(cached):
    folder = cached().folder
    cut(".npy", 500)(folder / "window")
    with pytest.raises(EcgflowError, match="missing or damaged"):
        RecordCache(folder)


def test_a_beat_set_gives_rows_in_the_order_asked(cached):
    caches = [cached(), cached(simulate_record(0, 1, 40))]
    beats = BeatSet(cache.folder for cache in caches)
    rows = beats.table.iloc[[-1, 3, -2]]
    expected = [caches[1]["window"][-1], caches[0]["window"][3], caches[1]["window"][-2]]
    np.testing.assert_array_equal(beats.arrays(rows)["window"], expected)


def test_stretching_moves_intervals_and_warping_moves_the_waveform(cached):
    cache, some = cached(), np.arange(10, 30)
    stored = {name: cache[name][some] for name in BEAT_INPUTS}
    assert_same_inputs(stretched_beats(cache, some, Features()), stored)
    slow = stretched_beats(cache, some, Features(), stretch=1.25)
    np.testing.assert_allclose(slow["window"], stored["window"], atol=1e-3)
    np.testing.assert_allclose(np.exp(slow["features"] - stored["features"])[:, 0], 1.25, rtol=1e-5)
    warped = stretched_beats(cache, some, Features(), warp=1.6)
    assert np.abs(warped["window"] - stored["window"]).max() > 0.5
    assert np.abs(warped["betti"] - stored["betti"]).mean() < 0.15 * stored["betti"].mean()


def test_the_simulator_gives_wfdb_varied_patients(tmp_path):
    records = [simulate_record(0, index, 240) for index in range(10)]
    assert {mark[1] for record in records for mark in record.marks} == set("NLRAVF+")
    assert len({mark[2] for record in records for mark in record.marks}) >= 5
    write_record(tmp_path / "one", records[0])
    stored = wfdb.read_record(tmp_path / "one", layout="uniform")
    np.testing.assert_allclose(stored.signals.values, records[0].signals, atol=0.003)
    assert "Simulated" in stored.metadata.comments[0]
