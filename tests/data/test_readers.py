import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import wfdb
from exports import ECG, FS, PERSON, RECORD, SECONDS, V1, comma, iso, table, write_edf, write_wfdb

from ecgflow.data.annotations import read_labels
from ecgflow.data.formats import delimited, timeline
from ecgflow.data.formats.leads import best_leads
from ecgflow.data.readers import open_file
from ecgflow.data.recording import Channel, RecordError
from ecgflow.data.simulate import write_record

WATCH = 'Name,Jane Doe\nDate of Birth,"Jan 1, 1970"\nSample Rate,250.000 hertz\n\nUnit,µV\n\n'
WATCH_DE = "Name,Jane Doe\nMessrate,250,000 Hertz\n\nAbleitung,Ableitung I\nEinheit,µV\n\n"
TIMED = {
    "seconds": ("Time (s),II (mV)\n", lambda i, t, x: f"{t:.3f},{x}"),
    "volts, reversed": ("ecg_V\tt_ms\n", lambda i, t, x: f"{x / 1000:.6e}\t{t * 1000:.0f}"),
    "spreadsheet": (
        "\ufeffJane Doe;\r\n;\r\nZeit;EKG\r\ns;mV\r\n",
        lambda i, t, x: f"{comma(t)};{comma(x)}\r" + "\n;\r" * (i % 999 == 5),
    ),
    "quoted commas": ('"t","ECG [mV]"\n', lambda i, t, x: f'"{comma(t)}","{comma(x)}"'),
    "strap": (
        "Phone timestamp;sensor timestamp [ns];ecg [uV]\n",
        lambda i, t, x: f"{iso(t // 0.5 / 2)};{599616 * 10**12 + round(t * 1e9)};{x * 1000:.0f}",
    ),
    "ragged": (
        "time,ecg,hr,rr,marker\n",
        lambda i, t, x: f"{17 * 10**17 + round(t * 1e9)},{x}" + ",66,905" * (i % 130 == 9),
    ),
    "spaced": ("t, II (M V)\n-, -\n", lambda i, t, x: f"{t * 1000:.0f}, {x}"),
    "twelve hours": (
        "ecg_time,sample\n",
        lambda i, t, x: f"Mar 1 2026 {11 + (t >= 10)}{iso(t)[13:]} {'AM' if t >= 10 else 'PM'},{x}",
    ),
    "iso": ("timestamp, ecg\n", lambda i, t, x: f"{iso(t)}, {x}"),
    "zoned": ("timestamp,ecg\n", lambda i, t, x: f"{iso(t)}+01:00,{x}"),
    "past midnight": ("Time,Resp,Lead II\n", lambda i, t, x: f"{iso(t)[11:]},3,{x}"),
    "local dates": (
        "Date;ECG\n",
        lambda i, t, x: f"01.03.2026 {iso(t)[11:].replace('.', ',')};{x}",
    ),
    "rdsamp": (
        "'Elapsed time','MLII'\n'hh:mm:ss.mmm','mV'\n",
        lambda i, t, x: f"'{t // 60:.0f}:{t % 60:06.3f}',{x}",
    ),
    "untitled, aligned": ("", lambda i, t, x: f"{t:10.3f} {x:8.3f} "),
    "index and counts": ("n,time_seconds,ch1,ch2\n", lambda i, t, x: f"{i},{t:.3f},{x},{i % 7}"),
}
UNTIMED = {
    "watch": (WATCH, lambda i, t, x: f"{x * 1000:.3f}"),
    "German watch": (WATCH_DE, lambda i, t, x: comma(x * 1000 + 0.001 * (i % 20 == 0))),
    "resaved watch": ("fs,250,\nLead,Lead I,\nUnit,mV,\n", lambda i, t, x: f"{x},,"),
    "heading": ("# fs = 250\n# low-pass 150 Hz\nECG Jane Doe 1970\n", lambda i, t, x: f"{x}"),
    "name above numbers": ("Rate: 250 Hz\nJane Doe\n", lambda i, t, x: f"{x}"),
    "index": ("Sampling rate (Hz),250\n,ecg\n", lambda i, t, x: f"{i},{x}"),
    "ragged": ("fs,250\necg,marker\n", lambda i, t, x: f"{x}" + ",pressed" * (i == 70)),
    "setting above numbers": ("fs,250\nWorn by,Jane\n", lambda i, t, x: f"{i},{x}"),
    "counter and constant": ("# fs: 250\n", lambda i, t, x: f"{i % 16}\t0\t{x}"),
    "numbered titles": ("# fs: 250\n,0\n", lambda i, t, x: f"{i},{x}"),
    "old Mac": ("Sample interval;4 ms\rECG\r", lambda i, t, x: f"{x}"),
}


@pytest.fixture
def opened(tmp_path, monkeypatch):
    # Small, so that every file has seams.
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(timeline, "_CHUNK_ROWS", 3000)

    def open_text(text, **options):
        (tmp_path / "export.csv").write_bytes(text.encode())
        return open_file(tmp_path / "export.csv", **options)

    return open_text


def assert_holds(recording, *leads, fs=FS, atol=1e-4):
    assert recording.fs == pytest.approx(fs)
    expected = np.column_stack(leads)
    np.testing.assert_allclose(recording.read(0, recording.length), expected, atol=atol)
    starts = range(0, len(expected), 777)
    with ThreadPoolExecutor(2) as pool:
        parts = list(pool.map(lambda start: recording.read(start, start + 777), starts))
    np.testing.assert_allclose(np.concatenate(parts), expected, atol=atol)
    assert not any(word in f"{recording.notes}{recording.lead_names}" for word in PERSON)


def without(values, rows):
    values = values.copy()
    values[rows] = np.nan
    return values


@pytest.mark.parametrize("shape", TIMED)
def test_a_jump_in_any_kind_of_time_column_becomes_missing_samples(opened, shape):
    assert_holds(opened(table(*TIMED[shape])), ECG)
    lost = np.r_[1000:1500, 2999, 3003, 6000:6010]
    recording = opened(table(*TIMED[shape], np.delete(SECONDS, lost), np.delete(ECG, lost)))
    assert_holds(recording, without(ECG, lost))
    assert "4 gaps of 2.048 s" in " ".join(recording.notes)


@pytest.mark.parametrize("shape", UNTIMED)
def test_the_rate_comes_from_the_preamble(opened, shape):
    text = table(*UNTIMED[shape])
    recording = opened(text.replace("\n", "\r") if shape == "old Mac" else text)
    assert_holds(recording, ECG)
    assert recording.in_millivolts == ("watch" in shape)


@pytest.mark.parametrize("fs", [100, 130, 256, 360, 512.414, 900, 1000, 2000])
@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_rounded_times_give_the_true_rate_and_no_gaps(opened, fs, decimals):
    row = lambda i, t, x: f"{i / fs:.{decimals}f},{x}"  # noqa: E731
    recording = opened(table("time,ecg\n", row))
    assert (recording.fs, recording.length) == (pytest.approx(fs, rel=2e-4), len(ECG))


@pytest.mark.parametrize("within_batch", [0, 2e-6, 1 / FS])
@pytest.mark.parametrize("lost", [0, 500])
def test_batches_that_arrive_unevenly_are_no_gaps(opened, within_batch, lost):
    batch, place = np.divmod(np.arange(len(ECG)), 50)
    lateness = np.random.default_rng(0).uniform(0, 0.04, batch.max() + 1)[batch]
    times = batch * 50 / FS + lateness + place * within_batch
    kept = np.r_[:4000, 4000 + lost : len(ECG)]
    recording = opened(table("time,ecg\n", lambda i, t, x: f"{t:.6f},{x}", times[kept], ECG[kept]))
    assert recording.fs == pytest.approx(FS, rel=1e-3)
    values = recording.read(0, recording.length)[:, 0]
    assert np.isnan(values).sum() == pytest.approx(lost, rel=0.02)
    np.testing.assert_allclose(values[~np.isnan(values)], ECG[kept], atol=1e-4)


@pytest.mark.parametrize("cell", ["", '""', "NaN", "n/a", "#DIV/0!", "inf", "-"])
def test_missing_values_keep_their_place(opened, cell):
    lost = {*range(700, 1200), 5000, 5001}
    for head, start in (("fs: 250\necg\n", ""), ("time,ecg\n", "{:.3f},")):
        text = table(head, lambda i, t, x: start.format(t) + (cell if i in lost else f"{x}"))  # noqa: B023
        assert_holds(opened(text + "\n\nEnd of export\n"), without(ECG, list(lost)))


def test_a_row_of_totals_is_no_sample(opened):
    assert_holds(opened(table(*TIMED["seconds"]) + f"{SECONDS.sum()},{ECG.sum()}\n"), ECG)


def test_a_time_on_only_some_rows_is_enough(opened):
    assert_holds(opened(table("t,ecg\n", lambda i, t, x: f"{'' if i % 50 else t},{x}")), ECG)


def test_hours_of_jitter_make_no_false_gap():
    batch, place = np.divmod(np.arange(130 * 7200), 73)
    lateness = np.random.default_rng(0).normal(0, 0.01, batch[-1] + 1)[batch]
    times = np.delete(np.round((73 * batch + place) / 130 + lateness, 3), np.s_[7300:7373])
    fs, runs = timeline.fit_timeline(lambda start, stop: times[start:stop], len(times))
    assert (fs, runs.bounds[1:-1].tolist(), runs.shifts.tolist()) == (130, [7300], [0, 73])


def test_fs_supplies_a_rate_and_never_overrules_one(opened):
    for head, row in (("", "{1}"), ("time,ecg\n", "{0},{1}")):
        text = table(head, lambda i, t, x: row.format(i, x))  # noqa: B023
        with pytest.raises(RecordError, match="--fs"):
            opened(text)
        assert_holds(opened(text, fs=360), ECG, fs=360)
    for text in (table(*TIMED["iso"]), table(*UNTIMED["watch"])):
        assert_holds(opened(text, fs=251), ECG)
        with pytest.raises(RecordError, match=r"--fs 500 contradicts .* 250 Hz"):
            opened(text, fs=500)
    restarting = table(*TIMED["seconds"], SECONDS % 20)
    assert "ignored" in opened(restarting, fs=250).notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: "", "empty"),
        (lambda: WATCH, "no table"),
        (lambda: "t\0,\0e\0", "UTF-8"),
        (lambda: table(*TIMED["seconds"], SECONDS * 5), "50 Hz is outside"),
        (lambda: table(*TIMED["seconds"], SECONDS / 160), "outside"),
        (lambda: table(*TIMED["seconds"], SECONDS % 20), "backward at row 5,001"),
        (lambda: table(*TIMED["seconds"], np.minimum(SECONDS, 5 + SECONDS / 2)), "steady rate"),
        (lambda: "fs: 500\n" + table(*TIMED["seconds"]), "250 Hz, where .* 500 Hz"),
        (lambda: table("time,hr\n", lambda i, t, x: f"{t},{x}"), r"\(column 2\).*--lead"),
        (lambda: table("time,ecg\n", lambda i, t, x: f"{comma(t)},{comma(x)}"), "more fields"),
        (
            lambda: table("fs,250\n", lambda i, t, x: ",".join(comma(x).split(",")[::-1])),
            "more fields",
        ),
        (lambda: table("t;ecg\n", lambda i, t, x: f"{i * 4};{x * 2000:,.0f}"), "thousands"),
        (lambda: table(WATCH, lambda i, t, x: f"({x})" if i > 9 else "1"), "at line 17"),
        (lambda: table("", lambda i, t, x: f"5,{i * 37 % 9 + 1}"), "could be one column"),
    ],
)
def test_a_refusal_names_its_cause_and_no_person(opened, text, cause):
    with pytest.raises(RecordError, match=cause) as refusal:
        opened(text())
    assert not any(word in str(refusal.value) for word in PERSON)


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["V5", "mlii"], ["mlii", "V5"]),
        (["I", "II", "III", "aVR", "V1", "V2"], ["II", "V1"]),
        (["ECG2", "RESP", "ECG1"], ["ECG1", "ECG2"]),
        (["ECG HR", "ECG_Resp", "ecg_marker", "lead off", "Pleth", "EKG"], ["EKG"]),
        (["ecg_filtered", "ecg_raw"], ["ecg_raw"]),
        (["EEG Fpz", "V", "Lead II", "ABP"], ["Lead II", "V"]),
        (["accX", "channel_10", "channel_2", "index", "pulse"], ["channel_2"]),
    ],
)
def test_leads_are_chosen_by_name_in_any_order(names, chosen):
    for order in (names, names[::-1]):
        leads, notes = best_leads([Channel(i, name, 1.0) for i, name in enumerate(order)])
        assert [lead.name for lead in leads] == chosen
        assert bool(notes) == chosen[0].startswith("channel")


@pytest.mark.parametrize("storage", ["16", "24", "32", "80", "212", "508", "516", "524"])
def test_wfdb_by_any_of_its_names(tmp_path, storage):
    stem = write_wfdb(tmp_path / "04015", (V1, ECG), ("V1", "MLII"), storage)
    for suffix in ("", ".hea", ".dat"):
        assert_holds(open_file(stem.with_suffix(suffix)), ECG, V1, atol=0.02)


@pytest.mark.parametrize("storage", [8, 61, 160, 310, 311])
def test_wfdb_formats_that_can_only_be_read(tmp_path, storage):
    (tmp_path / "a.dat").write_bytes(np.random.default_rng(0).bytes(12_000))
    (tmp_path / "a.hea").write_text(f"a 1 250\na.dat {storage} 200/mV 10 0 0 0 0 II\n")
    whole = wfdb.read_record(tmp_path / "a", layout="uniform").signals.values
    assert_holds(open_file(tmp_path / "a"), whole)


def test_wfdb_without_a_length(tmp_path):
    header = write_wfdb(tmp_path / "a", storage="212").with_suffix(".hea")
    header.write_text(header.read_text().replace(f" {len(ECG)}", "", 1))
    assert_holds(open_file(header), ECG, V1, atol=0.002)


def test_wfdb_with_several_rates(tmp_path):
    stem = write_wfdb(tmp_path / "a", (V1[::5], ECG), ("V1", "II"), per_frame=[1, 5], fs=FS / 5)
    wfdb.wrann("a", "qrs", np.array([10, 60]), ["N", "V"], write_dir=str(tmp_path))
    assert_holds(open_file(stem), ECG)
    assert read_labels(open_file(stem), "qrs").beat_samples.tolist() == [50, 300]


def test_wfdb_in_segments_of_varying_layout(tmp_path):
    write_wfdb(tmp_path / "one", (ECG[:3000], V1[:3000]))
    write_wfdb(tmp_path / "two", (ECG[3500:],), ("MLII",), "24")
    layout = "".join(f"~ 0 200/mV 16 0 0 0 0 {name}\n" for name in ("V1", "MLII"))
    (tmp_path / "layout.hea").write_text(f"layout 2 250 0\n{layout}")
    (tmp_path / "a.hea").write_text("a/4 2 250 7500\nlayout 0\none 3000\n~ 500\ntwo 4000\n")
    expected = without(ECG, slice(3000, 3500)), without(V1, slice(3000, None))
    assert_holds(open_file(tmp_path / "a"), *expected)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "a.rec"])
def test_edf_leads_at_their_own_rates(tmp_path, name):
    path = write_edf(tmp_path / name)
    assert_holds(open_file(path), ECG, V1)
    assert_holds(open_file(path, lead="v5"), ECG[::2], fs=FS / 2)
    with pytest.raises(RecordError, match="signal 1, V1, II, V5"):
        open_file(path, lead="aVF")
    with pytest.raises(RecordError, match="25 Hz is outside"):
        open_file(path, lead="accelerometer_x")


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
def test_a_discontinuous_edf_has_gaps(tmp_path, name):
    path = write_edf(tmp_path / name, annotations=[])
    data = path.read_bytes().replace(b"DF+C", b"DF+D")
    for second in range(29, 11, -1):
        data = data.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 2))
    path.write_bytes(data)
    assert_holds(open_file(path), *(np.insert(x, [3000] * 500, np.nan) for x in (ECG, V1)))


def test_a_cut_edf_gives_what_it_has(tmp_path):
    path = write_edf(tmp_path / "a.edf")
    data = path.read_bytes()
    path.write_bytes(data[:-10])
    assert_holds(open_file(path), ECG[:-FS], V1[:-FS])
    assert "29 of 30" in open_file(path).notes[0]
    path.write_bytes(data[:4] + data[:5] * 48 + b"Jane Doe" * 99)
    with pytest.raises(RecordError, match="its header") as refusal:
        open_file(path)
    assert "Jane" not in str(refusal.value)


def test_annotations_beside_any_format(tmp_path):
    write_record(tmp_path / "a", RECORD)
    beats = [mark[0] for mark in RECORD.marks if mark[1] != "+"]
    labels = read_labels(open_file(write_edf(tmp_path / "a.edf")))
    assert labels.beat_samples.tolist() == beats


def test_a_format_loads_only_its_own_library(tmp_path):
    code = (
        "import sys; from ecgflow.data.readers import open_file; open_file(sys.argv[1]);"
        "assert not {'wfdb', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write_edf(tmp_path / "a.edf")], check=True)
