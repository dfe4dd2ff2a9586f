"""A command replaces only what it wrote itself, from the same input, unedited."""

import numpy as np
import pytest

import ecgflow
from ecgflow.data import outputs
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.studies.svm.own_table import study_table


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def record(tmp_path):
    write_record(tmp_path / "a", simulate_record(0, 1, 20))
    ecgflow.annotate(tmp_path / "a").write(tmp_path / "out")
    return tmp_path / "a"


def test_the_same_recording_replaces_its_own_results_however_it_is_named(record, tmp_path):
    before = contents(tmp_path / "out")
    ecgflow.annotate(record.with_suffix(".dat"), lead="V1").write(tmp_path / "out")
    assert contents(tmp_path / "out")["a.summary.json"] != before["a.summary.json"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda a, out: (out / "a.beats.csv").write_text("sample,label\n9,V\n"), "was edited"),
        (lambda a, out: (out / ".a.html.json").unlink(), "not known to be ecgflow's"),
        (lambda a, out: write_record(a, simulate_record(0, 2, 20)), "another input of that name"),
    ],
)
def test_anything_else_is_kept_whole(record, tmp_path, spoil, cause):
    spoil(record, out := tmp_path / "out")
    before = contents(out)
    with pytest.raises(EcgflowError, match=f"{cause}.*another --out"):
        ecgflow.annotate(record).write(out)
    assert contents(out) == before


def test_an_input_is_hashed_only_to_write_and_never_after_it_changed(record, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(outputs, "sha256", None)
        stale = ecgflow.annotate(record)
    write_record(record, simulate_record(0, 2, 20))
    ecgflow.annotate(record).write(out := tmp_path / "new")
    with pytest.raises(EcgflowError, match="another input of that name"):
        stale.write(out)

    orphan = ecgflow.annotate(record)
    record.with_suffix(".dat").unlink()
    assert orphan.write(tmp_path / "other") == orphan.write(tmp_path / "other")


def test_a_write_that_was_cut_short_blocks_nothing(tmp_path, monkeypatch):
    own = outputs.Outputs(tmp_path / "a", "input")
    own.write({"a": b"1", "b": b"1"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        replacing = outputs.replacing
        patch.setattr(outputs, "replacing", lambda f: replacing(f) if f.name == "a" else 1 / 0)
        own.write({"a": b"2", "b": b"2"})
    own.write({"a": b"3", "b": b"3"})
    assert (tmp_path / "b").read_bytes() == b"3"


def test_waveforms_refuses_before_it_works(tmp_path):
    waves = np.random.default_rng(0).normal(size=(20, 3)).round(2)
    rows = [f"{n % 2},{','.join(map(str, wave))}" for n, wave in enumerate(waves)]
    (table := tmp_path / "w.csv").write_text("\n".join(["class,x,y,z", *rows]))
    (tmp_path / "w.scores.csv").write_text("Mine.")
    with pytest.raises(EcgflowError, match=r"w\.scores\.csv is not known"):
        study_table(table, "class", None, tmp_path, None, [], 700)
    assert (tmp_path / "w.scores.csv").read_text() == "Mine."
