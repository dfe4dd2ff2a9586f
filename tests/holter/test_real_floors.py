"""Floors under the model card's scores, on its test people; these run with ECGFLOW_MIRROR."""

from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import ecgflow
from ecgflow.api import choose_model
from ecgflow.config.load import load_config
from ecgflow.data.annotations import AAMI, read_labels
from ecgflow.data.catalog import load_catalog
from ecgflow.data.datasets import beat_times, challenges, twelve_lead
from ecgflow.data.local_copy import select
from ecgflow.data.readers import open_file
from ecgflow.data.strips import stored_strips
from ecgflow.evaluation.calibration import calibration_sums, expected_calibration_error
from ecgflow.studies.beats.holter import measures
from ecgflow.studies.beats.holter.corpus import real_noises

SOURCES = load_catalog(load_config({"preset": "large"}).data)
MODEL = choose_model(None)


@pytest.fixture
def folder_of(real_mirror):
    return lambda name: real_mirror / SOURCES[name].addresses[-1].removeprefix("https://")


@pytest.fixture
def records(folder_of):
    def of(source, group):
        names = [file.stem for file in folder_of(source).glob("*.hea")]
        return [folder_of(source) / name for name in select(names, SOURCES[source].sets[group])]

    return of


@pytest.fixture
def handheld(folder_of):
    if not (folder_of("challenge-2017") / "training2017.zip").exists():
        pytest.skip("the mirror lacks the handheld strips")
    return challenges.read_handheld(folder_of("challenge-2017"), [])


def ratios(counts):
    sums = pd.DataFrame(counts, columns=["metric", "top", "bottom"]).groupby("metric").sum()
    return sums["top"].astype(float) / sums["bottom"].astype(float)


def measured(paths, noises=()):
    def as_cache(recording):
        return SimpleNamespace(recording=lambda: recording, labels=lambda: read_labels(recording))

    caches = (as_cache(open_file(path)) for path in paths)
    return ratios(c for cache in caches for c in measures.record_counts(MODEL, cache, noises))


def labelled(paths):
    return pd.concat(
        ecgflow.annotate(path, beats="atr", model=MODEL).beats.assign(
            record=path.name, true=[AAMI[s] for s in read_labels(open_file(path)).beat_symbols]
        )
        for path in paths
    )


def f1(beats, label):
    return f1_score(beats["true"] == label, beats["label"] == label)


def test_ds2(records):
    beats = labelled(records("mitdb", "ds2"))
    assert f1(beats, "V") > 0.95
    assert f1(beats, "S") > 0.83
    assert f1(beats.query("record != '232'"), "S") > 0.48
    calls = beats.query("label == 'S'")
    sums = calibration_sums(calls["confidence"], calls["true"] == "S", [0] * len(calls), 1)
    assert expected_calibration_error(sums[0]) < 0.16
    found = measured(records("mitdb", "ds2"))
    assert found["sensitivity_AF"] > 0.95
    assert found["predictivity_AF"] > 0.93


def test_svdb(records):
    beats = labelled(records("svdb", "test"))
    assert f1(beats, "V") > 0.93
    assert f1(beats, "S") > 0.68


def test_exercise_and_ischaemia_are_not_called_s(records):
    assert measured(records("qtdb", "test"))["false_S_per_1000"] < 3


def test_a_record_in_fibrillation_says_so(folder_of, tmp_path):
    result = ecgflow.annotate(folder_of("mitdb") / "210")
    assert result.burden_percent["AF"] > 95
    assert "atrial fibrillation" in result.write(tmp_path).read_text("utf-8").lower()


def test_fibrillation_from_beat_times(folder_of):
    names = [file.name for file in folder_of("afdb").glob("*.hea")]
    arrays = beat_times.read_afdb(folder_of("afdb"), names)
    found = ratios(count for _, count in measures.timing_counts(MODEL, arrays, "test"))
    assert found["sensitivity_AF"] > 0.955
    assert found["predictivity_AF"] > 0.98


def test_resting_strips(folder_of):
    table = pd.read_csv(folder_of("ptb-xl") / "ptbxl_database.csv").query("strat_fold == 10")
    names = [n for n in table["filename_lr"] + ".hea" if (folder_of("ptb-xl") / n).exists()]
    strips = stored_strips(twelve_lead.read_ptb_xl(folder_of("ptb-xl"), names), "test")
    found = ratios(count for strip in strips for count in measures.strip_counts(MODEL, strip))
    floors = {"f1_AF": 0.88, "V_in_PVC": 0.95, "S_in_PAC": 0.88}
    ceilings = {
        "not_N_in_normal": 0.02,
        "not_N_in_block": 0.05,
        "S_in_AF": 0.06,
        "S_in_sinus_arrhythmia": 0.25,
    }
    assert not {name: found[name] for name, floor in floors.items() if found[name] < floor}
    assert not {name: found[name] for name, most in ceilings.items() if found[name] > most}


def test_handheld_strips(handheld):
    strips = stored_strips(handheld, "test")
    found = ratios(count for strip in strips for count in measures.strip_counts(MODEL, strip))
    assert found["f1_AF"] > 0.73
    assert found["V_in_normal"] < 0.03


def test_v_beats_under_real_artefact(records, handheld):
    found = measured(records("mitdb", "ds2"), real_noises([handheld], "test"))
    assert found["sensitivity_V_in_noise"] > 0.9
    assert found["predictivity_V_in_noise"] > 0.9
