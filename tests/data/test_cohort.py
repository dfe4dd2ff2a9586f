"""A user's own recordings and sheet as a source."""

import shutil
from functools import cache

import edfio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import wfdb
from hypothesis import given, settings
from hypothesis import strategies as st
from project import ADDRESS, NOTHING, SMALL

from ecgflow.cache.load import RecordCache
from ecgflow.cli import steps
from ecgflow.config.load import load_config, merge
from ecgflow.data.annotations import BEAT_SYMBOLS, read_labels
from ecgflow.data.cohort import checks
from ecgflow.data.cohort.fingerprints import fingerprint, identical_pairs, windows
from ecgflow.data.readers import open_array, open_file
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import Plan

FS = 360
SHEET = """File name,Patient ID,Name,Set,Rate
w0,MRN7001,Jane Doe,train,
w1.dat,mrn7001,Jane Doe,Train,
Doe 2.edf,MRN7002,John Doe,train,
sub\\Doe_3.csv,MRN7003,Jean Doe,test,360
"""
STUDY = {
    "experiments": {"own": {"task": "aami", "records": ["ward:train"]}},
    "baselines": {"knn": {"model": "sklearn.neighbors.KNeighborsClassifier"}},
}


@cache
def simulated(number):
    return simulate_record(77 + number, 0, 30)


def beats_of(record):
    return [(at, symbol) for at, symbol, _ in record.marks if symbol in BEAT_SYMBOLS]


def write_edf(path, signal, beats):
    lead = edfio.EdfSignal(signal * 1000, FS, label="ECG II", physical_dimension="uV")
    edfio.Edf([lead], patient=edfio.Patient(name="John_Doe")).write(path)
    rows = "".join(f"{at / FS:.4f};{symbol}\n".replace(".", ",") for at, symbol in beats[::-1])
    path.with_suffix(".beats.csv").write_text(f"Time (s);Label\n{rows}")


def write_csv(path, signal, beats):
    np.savetxt(path, signal, "%.3f", header="ECG of Jean Doe", comments="")
    rows = "".join(f"{at},{at / FS:.4f},{symbol},0.9\n" for at, symbol in beats)
    path.with_suffix(".beats.csv").write_text(f"sample,time_s,label,confidence\n{rows}")


@pytest.fixture
def ward(project, tmp_path):
    """The user's folder, which lies outside the project."""
    (folder := tmp_path / "ward" / "sub").mkdir(parents=True)
    write_csv(folder / "Doe_3.csv", simulated(3).signals[:, 0], beats_of(simulated(3)))
    write_edf(folder.parent / "Doe 2.edf", simulated(2).signals[:, 0], beats_of(simulated(2)))
    for number in (0, 1):
        write_record(folder.parent / f"w{number}", simulated(number))
    (folder.parent / "sheet.csv").write_text(SHEET)
    return folder.parent


def planned(ward, changes=(), **cohort):
    data = {"cohorts": {"ward": {"sheet": str(ward / "sheet.csv"), **cohort}}}
    config = load_config(merge(NOTHING, {"data": data}))
    return Plan(type(config).model_validate(merge(config.model_dump(), dict(changes))))


def fetched(ward, changes=(), **cohort):
    plan = planned(ward, changes, **cohort)
    for name, local in plan.local_copies.items():
        if not local.is_fetched():
            steps.fetch_source(plan, name)
        assert local.is_fetched()
    return plan


def by_row(plan):
    records = plan.local_copies["ward"].manifest()["records"]
    return {records[name]["row"]: entry for name, entry in plan.entries("ward").items()}


def mistakes(ward, **cohort):
    with pytest.raises(EcgflowError) as caught:
        planned(ward, **cohort).local_copies["ward"].is_fetched()
    return str(caught.value)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def contents(folder):
    return {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in folder.rglob("*") if f.is_file()}


def test_each_format_keeps_its_samples_labels_patient_and_set(ward):
    plan = fetched(ward)
    entries = by_row(plan)
    for row, entry in entries.items():
        original, copy = simulated(row - 2), open_file(entry.raw)
        labels = read_labels(copy)
        # The WFDB originals are stored in steps of 5 microvolts.
        np.testing.assert_allclose(copy.read(0, 30 * FS)[:, 0], original.signals[:, 0], atol=0.003)
        assert [*zip(labels.beat_samples, labels.beat_symbols, strict=True)] == beats_of(original)
    rhythms = [
        read_labels(open_file(path)).rhythms.tolist() for path in (ward / "w0", entries[2].raw)
    ]
    assert rhythms[0] == rhythms[1] != []
    assert entries[2].patient == entries[3].patient
    assert len({entry.patient for entry in entries.values()}) == 3
    assert plan.select(["ward:test"]) == [entries[5]]


@pytest.mark.parametrize(("scale", "unit"), [(1e-3, "V"), (1e3, "µV"), (200, "200"), (1e5, "mV")])
def test_a_file_without_a_unit_takes_the_given_one_and_keeps_its_gaps(ward, scale, unit):
    signal = simulated(3).signals[:, 0].round(3)
    signal[4000:4100] = np.nan
    np.savetxt(ward / "sub/Doe_3.csv", signal * scale, "%.6f")
    assert "row 5: the file has no unit, and its values are not mV" in mistakes(ward)
    copy = open_file(by_row(fetched(ward, unit=unit))[5].raw).read(0, len(signal))[:, 0]
    np.testing.assert_allclose(copy, signal * (scale if unit == "mV" else 1), 1e-6, 1e-6)


def test_a_workbook_with_a_heading_and_other_titles_gives_the_same_records(ward):
    before = fetched(ward).entries("ward")
    book = openpyxl.Workbook()
    titles, *rows = (line.split(",") for line in SHEET.replace("Patient ID", "MRN").splitlines())
    for row in (["Ward 7"], [], titles, *rows[::-1]):
        book.active.append(row)
    book.save(sheet := ward.parent / "sheet.xlsx")
    assert "it has no column for the patient" in mistakes(ward, sheet=sheet, folder=ward)
    plan = fetched(ward, sheet=sheet, folder=ward, columns={"patient": "mrn"})
    assert plan.entries("ward") == before


def test_every_mistake_is_reported_at_once_before_any_job(project, ward):
    for number in range(4, 10):
        write_csv(ward / f"{number}.csv", simulated(number).signals[:, 0], beats_of(simulated(4)))
    (ward / "5.beats.csv").unlink()
    (ward / "7.beats.csv").write_text("sample,label\n5,N\n400,PVC\n")
    (ward / "8.beats.csv").write_text("time_s,label\n5,N\n400,V\n")
    (ward / "w1.dat").write_bytes((ward / "w1.dat").read_bytes()[:-300])
    write_edf(ward / "copy.edf", open_file(ward / "w0").read(0, 20 * FS)[:, 1], [(9, "N")])
    rows = {
        "gone.edf,a,,train,": "the file that column 1 names is not in",
        "w0.hea,b,,train,": "the file is on row 2 too",
        "4.csv,,,train,360": "the patient is not given",
        "5.csv,MRN7003,,train,360": "row 5 puts this patient in another set",
        "6.csv,c,,train,fast": "the rate is not a number of Hz",
        "7.csv,d,,train,360": "in its table of beats, line 3: that is no label of a beat",
        "8.csv,e,,train,360": "in its table of beats, line 3: the beat lies outside",
        "9.csv,f,,train,250": "in its table of beats, lines 2, 3",
        "copy.edf,g,,test,": "the recording is identical to row 2's",
    }
    (ward / "sheet.csv").write_text(SHEET + "\n".join(rows))
    project.configure({"data": {"cohorts": {"ward": {"sheet": str(ward / "sheet.csv")}}}})
    output = project.run(fails=True)
    for number, mistake in enumerate(rows.values(), 6):
        assert f"row {number}: {mistake}" in output
    assert "row 3: cannot read its signal" in output
    assert "row 9: no beat labels" in output
    assert not any(word in output for word in ("Traceback", "rule ", "MRN", "Doe", "gone"))


def test_a_change_reruns_what_depends_on_it_and_opens_nothing_else(ward, monkeypatch):
    def keys():
        return {row: entry.key for row, entry in by_row(fetched(ward)).items()}

    def changed():
        nonlocal before
        opened.clear()
        earlier, before = before, keys()
        return [row for row in before if before[row] != earlier[row]], {*opened}

    before, opened = keys(), []
    monkeypatch.setattr(
        checks, "open_file", lambda f, *a: opened.append(f.name) or open_file(f, *a)
    )
    edit(ward / "sheet.csv", "Jean Doe,test", "Jean Roe,train")
    assert changed() == ([], set())
    assert len(planned(ward).select(["ward:train"])) == 4
    (ward / "w0.dat").touch()
    assert changed() == ([], {"w0.hea"})
    edit(ward / "Doe 2.beats.csv", ";N", ";L")
    assert changed() == ([4], {"Doe 2.edf"})
    (ward / "w1.dat").write_bytes(bytes(3) + (ward / "w1.dat").read_bytes()[3:])
    assert changed() == ([3], {"w1.hea"})
    edit(ward / "sheet.csv", "mrn7001", "MRN7004")
    assert changed() == ([3], set())
    by_row(planned(ward))[2].raw.with_suffix(".dat").write_bytes(b"damaged")
    assert changed() == ([], {"w0.hea"})
    withdrawn = by_row(planned(ward))[5].raw
    edit(ward / "sheet.csv", "sub\\Doe_3.csv,MRN7003,Jean Roe,train,360", "")
    assert changed() == ([], set())
    assert not list(withdrawn.parent.glob(f"{withdrawn.name}*"))


def test_a_copy_of_a_public_record_is_refused_across_a_split_alone(ward, mirror):
    public = min((mirror / ADDRESS).glob("*3.hea"))
    write_csv(ward / "sub/Doe_3.csv", open_file(public).read(0, 25 * FS)[:, 0] + 1, [(9, "N")])

    def study(records, tests):
        experiment = {"own": {"records": records, "test_records": tests}}
        beats = merge(STUDY, {"experiments": experiment})
        data = {"sources": {"clinic": "all"}, "catalog": SMALL["data"]["catalog"]}
        return fetched(ward, {"data": data, "beats": beats, "mirror": str(mirror)}).study("beats")

    for sides in ((["clinic"], ["ward:test"]), (["clinic", "ward"], [])):
        with pytest.raises(EcgflowError, match=f"row 5 of ward's sheet is clinic/{public.stem}"):
            study(*sides)
    assert study(["clinic:even"], ["ward:test", "clinic:odd"]).runs
    assert study(["clinic"], ["ward:train"]).runs


@settings(max_examples=25)
@given(st.floats(0.5, 1000), st.floats(-100, 100), st.integers(4 * FS, 30 * FS))
def test_a_rescaled_and_shortened_copy_is_found_but_not_a_likeness(gain, offset, length):
    signal = simulated(0).signals[:, 0]
    noisier = signal + np.random.default_rng(0).normal(0, 0.01, len(signal))
    same_opening = np.r_[signal[: 4 * FS], simulated(1).signals[4 * FS :, 0]]
    signals = [
        signal,
        noisier,
        same_opening,
        0 * signal,
        (signal * gain + offset).round(3)[:length],
    ]
    original, *others = (fingerprint(windows(open_array(one, FS))) for one in signals)
    assert list(identical_pairs([original], others)) == [(0, 3)]
    assert not list(identical_pairs(others[2:3], others[2:3]))


def test_a_cohort_trains_and_tests_and_nothing_personal_comes_out(project, ward):
    before = contents(ward)
    beats = merge(STUDY, {"experiments": {"own": {"test_records": ["ward:test"]}}})
    plan = fetched(ward, {"beats": beats})
    steps.cache_records(plan, plan.select(["ward"]))
    steps.train(plan, (runs := plan.study("beats").runs), 0)
    tested = pd.read_parquet(runs[0].folder / "predictions.parquet")
    assert tested["sample"].tolist() == [at for at, _ in beats_of(simulated(3))]
    assert set(tested["patient"]) == {by_row(plan)[5].patient}
    assert contents(ward) == before
    for file, (content, _) in contents(project.folder).items():
        path = file.relative_to(project.folder)
        assert not any(
            word in content + bytes(path) for word in (b" Doe", b"Doe_", b"MRN7", b"mrn7")
        )
        assert path.parts[0] not in ("data", "work") or "restricted" in path.parts


def test_a_cohort_of_labelled_recordings_is_a_new_continual_task(ward):
    rows = []
    for number in range(10):
        signal = simulated(number).signals[: 7 * FS, 0].copy()
        signal[5] = np.nan if number == 0 else 0
        np.savetxt(ward / f"{number}.csv", signal, "%.3f")
        rows.append(f"{number}\t{number}\t{('af', 'AFIB', 'paced', 'Paced')[number % 4]}\n")
    (ward / "sheet.csv").write_text("record\tsubject\trhythm\n" + "".join(rows))
    cohort = {"frame_seconds": 3, "rate": FS, "classes": ["AFIB", "PACED"]}
    assert "rows 2, 6, 10: the label is none of" in mistakes(ward, **cohort)
    tasks = [{"name": "public", "leads": ["MLII"]}, {"name": "ours", "source": "ward"}]
    continual = {
        "scenarios": {"move": {"source": "simulated-frames", "tasks": tasks, "epochs": 2}},
        "methods": {"finetune": {"strategy": "ecgflow.learning.continual.strategy.Strategy"}},
    }
    changes = {"data": {"sources": {"simulated-frames": "all"}}, "continual": continual}
    plan = fetched(ward, changes, rename={"AF": "AFIB"}, **cohort)
    run = plan.study("continual").runs[0]
    for entry in run.entries:
        steps.cache_records(plan, [entry])
    cache = RecordCache(plan.select(["ward"])[0].folder)
    assert cache["frames"].shape == (19, 1, 750)
    assert cache["classes"].tolist() == ["rhythm:AFIB", "rhythm:PACED"]
    assert cache["labels"].sum(0).tolist() == [11, 8]
    assert cache.meta["notes"] == ["1 frames with gaps are left out."]

    from ecgflow.studies.continual.scenario import load_scenario

    parts = load_scenario(run.settings["scenario"], run.entries).partitions(0, 256)
    assert sum(len(tasks[1].examples["frames"]) for tasks in parts.values()) == 19


def test_two_cohorts_are_compared_by_samples_and_by_patient_id(ward, caplog):
    (other := ward / "other.csv").write_text("file,patient\nw1,Mrn7003\n")
    beats = merge(STUDY, {"experiments": {"own": {"test_records": ["other"]}}})
    plan = fetched(ward, {"beats": beats, "data": {"cohorts": {"other": {"sheet": other}}}})
    assert "other and ward have 1 patient ids in common" in caplog.text
    with pytest.raises(EcgflowError, match="row 2 of other's sheet is row 3 of ward's sheet"):
        plan.study("beats")


def test_annotations_may_be_named_and_the_copy_and_public_names_are_kept_apart(ward):
    shutil.move(ward / "w0.atr", ward / "sub" / "checked.qrs")
    (ward / "sheet.csv").write_text("file,patient,annotations\nw0,1,sub/checked.qrs\n")
    copy = by_row(fetched(ward, rename={"N": "L"}, rate=250))[2].raw
    symbols = set(wfdb.read_annotations(copy, annotator="atr").symbol)
    assert "L" in symbols and "N" not in symbols
    (ward / "sheet.csv").write_text(f"file,patient\n{copy.absolute()},1\n")
    assert "row 2: move the file out of data/demo/restricted/ward-own" in mistakes(ward)
    with pytest.raises(EcgflowError, match="mitdb is a public source's name"):
        planned(ward, {"data": {"cohorts": {"mitdb": {"sheet": "sheet.csv"}}}})
