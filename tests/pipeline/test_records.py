"""`ecgflow.load`, against wfdb and scikit-learn. Simulated records stand in for mitdb's."""

import json
import pickle
import shutil
import tracemalloc

import numpy as np
import pytest
import sklearn
import torch
import wfdb
from matplotlib import pyplot
from project import ROOT
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from torch.utils.data import DataLoader

import ecgflow
from ecgflow.config.load import load_config
from ecgflow.data.datasets import simulated_frames
from ecgflow.data.simulate import simulate_record, write_listing, write_record
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import Plan

MITDB = "physionet.org/files/mitdb/1.0.0"
NAMES = ["100", "101", "103", "201", "202"]
AAMI = dict(zip("NLRejAaJSVEF/fQ", "NNNNNSSSSVVFQQQ", strict=True))


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    mirror = tmp_path_factory.mktemp("stand-in")
    (mirror / MITDB).mkdir(parents=True)
    for index, name in enumerate(NAMES):
        write_record(mirror / MITDB / name, simulate_record(0, index, 60))
    write_listing(mirror / MITDB)
    shutil.copytree(mirror / MITDB, mirror / MITDB.replace("mitdb", "vfdb"))
    return mirror


@pytest.fixture(scope="module")
def records(stand_in, tmp_path_factory):
    return ecgflow.load("mitdb", folder=tmp_path_factory.mktemp("étude"), mirror=stand_in)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def assert_as_wfdb_reads(record, stem):
    signals = wfdb.read_record(stem, layout="uniform").signals.values
    marks = wfdb.read_annotations(stem, annotator="atr")
    beats = [
        [at, s, AAMI[s]] for at, s in zip(marks.sample, marks.symbol, strict=True) if s in AAMI
    ]
    np.testing.assert_array_equal(record.signal, signals)
    assert record.fs == wfdb.read_header(stem).fs
    assert record.beats[["sample", "symbol", "label"]].to_numpy().tolist() == beats


def test_records_are_as_wfdb_reads_them(records, stand_in):
    assert [record.name for record in records] == NAMES
    for record in pickle.loads(pickle.dumps(records)):
        assert_as_wfdb_reads(record, stand_in / MITDB / record.name)
    assert records["201"].leads == ["V1", "MLII"]
    np.testing.assert_array_equal(records["101"].read(2, 3), records[1].signal[500:1250])
    assert repr(records) == "<Records mitdb: 5 records of 4 patients>"
    assert len(repr(records[0])) < 100


def test_ds2_has_the_published_beats(real_mirror):
    records = ecgflow.load("mitdb:ds2", mirror=real_mirror)
    assert len(records) == len(records.patients) == 22
    assert records.table[["S", "V", "F", "Q"]].sum().tolist() == [1837, 3221, 388, 7]
    assert_as_wfdb_reads(records["202"], real_mirror / MITDB / "202")


def test_only_the_set_is_fetched_to_the_workflows_place(stand_in, monkeypatch, caplog):
    monkeypatch.setenv("ECGFLOW_MIRROR", str(stand_in))
    records = ecgflow.load("mitdb:ds2", "mitdb/100")
    plan = Plan(load_config({"preset": "standard"}))
    assert [record.name for record in records] == ["100", "103", "202"]
    assert "mitdb/105 is left out" in caplog.text
    assert len(list(plan.local_copies["mitdb"].folder.glob("*.dat"))) == 3
    assert records[0].cache().folder == plan.entries("mitdb")["100"].folder.absolute()

    assert len(ecgflow.load("mitdb:ds2", mirror="nowhere")) == 3
    records[0].path.with_suffix(".dat").write_bytes(b"damaged")
    with pytest.raises(EcgflowError, match=r"Cannot fetch mitdb's 100\.dat"):
        ecgflow.load("mitdb:ds2", mirror="nowhere")
    assert_as_wfdb_reads(ecgflow.load("mitdb:ds2")[0], stand_in / MITDB / "100")


def test_a_loop_over_signals_holds_one(records):
    one = records[0].signal.nbytes
    tracemalloc.start()
    assert all(len(record.signal) for record in records)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1.5 * one


def test_selections(records):
    table = records.table
    for key in (["101", "mitdb/103"], [1, 2], slice(1, 3), table.index.str.contains("10[13]")):
        assert records[key].table.equals(table[1:3])
    assert "100" in records
    assert "100" not in records[1:]
    with pytest.raises(KeyError, match="the nearest is"):
        records["104"]
    with pytest.raises(IndexError, match="give a name as text"):
        records[100]
    with pytest.raises(EcgflowError, match="holds no record"):
        records[:0].arrays()


def test_arrays_and_the_dataset_follow_the_table_of_beats(records):
    chosen = records[["202", "100"]]
    (X, y, patients), beats, dataset = chosen.arrays(), chosen.beats, chosen.dataset()
    windows = np.concatenate([record.cache()["window"] for record in chosen])
    np.testing.assert_array_equal(X, windows.astype(np.float32), strict=True)
    assert X.shape == (len(beats), 1, 400)
    assert (y.tolist(), patients.tolist()) == (beats["label"].tolist(), beats["patient"].tolist())
    assert (patients[0], patients[-1]) == ("mitdb/201", "mitdb/100")
    assert chosen.arrays("features").X.shape == (len(y), len(chosen.feature_names))

    order = np.random.default_rng(0).permutation(len(dataset))
    ((inputs, targets),) = DataLoader(pickle.loads(pickle.dumps(dataset)), len(y), sampler=order)
    assert torch.equal(inputs, torch.from_numpy(X[order]))
    assert np.array(dataset.classes)[targets].tolist() == y[order].tolist()
    assert torch.equal(dataset[-1][0], torch.from_numpy(X[-1]))


def test_settings_shape_the_windows(stand_in):
    features = {"leads": [["MLII"], ["V1"]], "window_samples": 128}
    records = ecgflow.load("mitdb/100", mirror=stand_in, features=features)
    assert records.arrays().X.shape[1:] == (2, 128)


def test_folds_are_scikit_learns_with_201_and_202_as_one_person(records):
    X, y, patients = records.arrays("features")
    people, model = (
        records.beats["record"].replace("mitdb/202", "mitdb/201"),
        KNeighborsClassifier(),
    )
    expected = cross_val_predict(model, X, y, groups=people, cv=LeaveOneGroupOut())
    assert (cross_val_predict(model, X, y, cv=records.folds(4)) == expected).all()
    assert (expected != y).any()

    search = GridSearchCV(model, {"n_neighbors": [1]}, cv=records.folds(2))
    with pytest.raises(EcgflowError, match="as `groups`"):
        search.fit(X[::2], y[::2])
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X[::2], y[::2], groups=patients[::2])
    for train, test in records.folds(2).split(X[::-1], groups=patients[::-1]):
        assert set(patients[::-1][train]).isdisjoint(patients[::-1][test])


def test_a_split_keeps_a_person_on_one_side(records):
    splits = [records.split(0.5, seed) for seed in range(8)]
    assert all(("201" in test) == ("202" in test) != ("201" in train) for train, test in splits)
    assert len({tuple(test.patients) for _, test in splits}) > 1
    with pytest.raises(EcgflowError, match="a patient on each side"):
        records[["201", "202"]].split()


def test_a_source_without_beat_labels_has_rhythms_alone(stand_in):
    records = ecgflow.load("vfdb/100", mirror=stand_in)
    assert records[0].beats.empty
    assert records[0].rhythms["end_s"].iloc[-1] == 60
    with pytest.raises(EcgflowError, match="vfdb/100 has no beat labels"):
        records.arrays()


def test_a_plot_has_each_beats_label(records):
    beats = records[1].beats.query("20 <= time_s <= 25")
    axes = records.plot(start=20, seconds=5)
    letters = [(text.get_position()[0], text.get_text()) for text in axes[1].texts]
    assert len(axes) == 4
    assert set(zip(beats["time_s"], beats["label"], strict=True)) <= set(letters)


def test_strips(monkeypatch):
    monkeypatch.setattr(simulated_frames, "PATIENTS", 4)
    strips, stored = ecgflow.load("simulated-frames"), simulated_frames.read(ROOT, [])
    X, y, patients = strips.arrays("rhythm")
    np.testing.assert_array_equal(X, stored["frames"])
    np.testing.assert_array_equal(
        y, stored["labels"][:, np.isin(stored["classes"], strips.classes())]
    )
    np.testing.assert_array_equal(strips["sim0000.2"].signal, X[1].T)
    assert strips[:1].classes() == strips.classes()
    assert [one.tolist() for one in strips.dataset()[5]] == [X[5].tolist(), y[5].tolist()]
    assert [len(set(patients[test])) for _, test in strips.folds(2).split(X)] == [2, 2]
    assert all(
        "simulated" in text.partition("frames")[2] for text in map(repr, [strips, strips[0]])
    )
    assert "(simulated)  rhythm:" in strips[0].plot().get_title("left")


@pytest.mark.parametrize(
    ("names", "settings", "cause"),
    [
        (["mitbih"], {}, "Cannot load mitbih: unknown source 'mitbih'; the nearest is 'mitdb'"),
        (["mitdb:DS2"], {}, "the nearest is 'ds2'"),
        (["mnist"], {}, "holds no ECG recordings"),
        (["ltafdb"], {}, "holds no ECG recordings"),
        (["ptb-xl", "mitdb"], {}, "one at a time"),
        (["ptb-xl/00001_lr"], {}, "read as a whole"),
        (["./holter.edf"], {}, "use `ecgflow.annotate`"),
        (["mitdb"], {"miror": "x"}, "takes no miror"),
        (["ward"], {"data": {"cohorts": {"ward": {"sheet": "a.csv"}}}}, "is a cohort"),
        ([], {}, "Name what to load"),
    ],
)
def test_refusals_come_before_any_download(names, settings, cause, tmp_path):
    with pytest.raises(EcgflowError, match=cause):
        ecgflow.load(*names, **settings)
    assert not list(tmp_path.iterdir())


def test_the_tutorial_runs_on_the_demos_data():
    cells = json.loads((ROOT / "docs" / "tutorial.ipynb").read_text("utf-8"))["cells"]
    made = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        assert not cell["outputs"]
        exec("".join(cell["source"]), made)
    assert "simulated data" in repr(made["train"])
    assert "(simulated)" in made["record"].plot().get_title("left")
    assert made["record"].path.parent.samefile(
        Plan(load_config({})).local_copies["simulated"].folder
    )
    assert made["scores"].mean() > 0.8
    ((windows, targets),) = DataLoader(made["fitting"], len(made["fitting"]))
    right = made["network"](windows).argmax(1) == targets
    assert right[targets == made["train"].classes.index("V")].float().mean() > 0.7
    assert len(pyplot.get_fignums()) == 4
