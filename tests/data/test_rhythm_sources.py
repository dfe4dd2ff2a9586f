"""The readers of strips and of beat times, on small files in their publishers' layouts."""

import io
from zipfile import ZipFile

import numpy as np
import pytest
import wfdb
from scipy.io import savemat

from ecgflow.config.load import load_config
from ecgflow.data.catalog import load_catalog
from ecgflow.data.datasets import beat_times, challenges
from ecgflow.data.local_copy import select
from ecgflow.data.strips import stored_strips
from ecgflow.errors import EcgflowError


def write_marks(stem, annotator, marks):
    samples, symbols, notes = zip(*marks, strict=True)
    written = wfdb.Annotation(
        stem.name, annotator, np.array(samples), list(symbols), aux_note=list(notes)
    )
    wfdb.write_annotations(stem.with_suffix(f".{annotator}"), written)


def test_handheld_strips_keep_their_lengths_verdicts_and_fixed_sides(tmp_path):
    verdicts = {"A04800": "N", "A04801": "A", "A05600": "~", "A05601": "O"}
    with ZipFile(tmp_path / "training2017.zip", "w") as archive:
        for number, name in enumerate(verdicts, 1):
            savemat(file := io.BytesIO(), {"val": np.full((1, 300 * number), 500, np.int16)})
            archive.writestr(f"training2017/{name}.mat", file.getvalue())
    (tmp_path / "REFERENCE-v3.csv").write_text("".join(f"{n},{v}\n" for n, v in verdicts.items()))
    arrays = challenges.read_handheld(tmp_path, [])
    found = {
        side: [(s.name, len(s.samples) / s.fs, *s.labels) for s in stored_strips(arrays, side)]
        for side in ("train", "validation", "test")
    }
    assert found == {
        "train": [("A04800", 1, "verdict:normal")],
        "validation": [("A04801", 2, "verdict:AF"), ("A05600", 3, "verdict:noisy")],
        "test": [("A05601", 4, "verdict:other")],
    }
    assert set(arrays["samples"].ravel()) == {0.5}


def test_an_alarm_keeps_its_ecg_up_to_the_alarm_alone(tmp_path):
    (folder := tmp_path / "training").mkdir()
    (folder / "ALARMS").write_text("v104l,Ventricular_Tachycardia,1\na105s,Asystole,0\n")
    wfdb.write_signals(
        folder / "v104l",
        np.tile([1.0, 2.0], (330 * 250, 1)),
        fs=250,
        kind="physical",
        formats="16",
        channel_names=["PLETH", "II"],
        units=["NU", "mV"],
        adc_gain=[200.0] * 2,
        baseline=[0] * 2,
    )
    (strip,) = stored_strips(challenges.read_alarms(tmp_path, ["training/v104l.hea"]), "test")
    assert strip.labels == {"true-alarm:Ventricular_Tachycardia"}
    np.testing.assert_array_equal(strip.samples, np.tile([2, np.nan], (300 * 250, 1)))


def test_beat_times_need_no_signal_and_a_person_stays_on_one_side(tmp_path):
    for name, patient in (("I01", 5), ("I02", 6), ("I03", 6)):
        (tmp_path / f"{name}.hea").write_text(f"{name} 0 100 0\n# patient {patient}\n")
        marks = [(50, "N", ""), (90, "+", "(AFIB"), (120, "V", ""), (130, "~", "")]
        write_marks(tmp_path / name, "atr", marks)
    arrays = beat_times.read(tmp_path, ["I01.atr", "I01.hea", "I02.hea", "I03.hea"])
    assert arrays["partition"].tolist() == ["train", "validation", "validation"]
    assert arrays["starts"].tolist() == [0, 2, 4, 6]
    beats = zip(*(arrays[name][:2].tolist() for name in ("time", "labels", "rhythm")), strict=True)
    assert list(beats) == [(0.5, b"N", b""), (1.2, b"V", b"AFIB")]

    write_marks(tmp_path / "I01", "qrs", [(60, "N", ""), (100, "N", ""), (200, "N", "")])
    arrays = beat_times.read_afdb(tmp_path, ["I01.hea"])
    assert arrays["rhythm"].tolist() == [b"", b"AFIB", b"AFIB"]
    assert arrays["partition"].tolist() == ["test"]
    with pytest.raises(EcgflowError, match=r"Record I02 .* is malformed"):
        beat_times.read_afdb(tmp_path, ["I02.hea"])


def test_qtdb_holds_out_nobody_whom_another_source_trains_on():
    sets = load_catalog(load_config({"preset": "large"}).data)["qtdb"].sets
    excerpts = ["sel100", "sel232", "sel803", "sel14046", "sel16265", "sel17453"]
    assert select(excerpts, sets["large"]) == ["sel14046", "sel16265", "sel17453"]
    assert not select(excerpts, sets["validation"] + sets["test"])
