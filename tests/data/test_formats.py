import base64
import gzip
import json
import struct

import edfio
import numpy as np
import openpyxl
import pytest
from exports import ECG, FS, PERSON, SECONDS, V1, comma, table, write_edf, write_wfdb
from typer.testing import CliRunner

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.annotations import read_labels
from ecgflow.data.formats.arrays import read_arrays
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError

HISS = np.random.default_rng(0).normal(0, 0.02, len(ECG)).round(3)
BREATH = np.sin(SECONDS).round(3)
BURSTS = HISS * (1 + 9 * (SECONDS % 1 < 0.3))
SIGNALS = {"sensor": ["RESP", "ECG"], "column": ["nSeq", "A1", "A2"], "label": ["A1", "A2"]}
OPENSIGNALS = json.dumps({"00:11": SIGNALS | {"sampling rate": FS}})
BIOPAC = "Jane Doe.acq\n4 msec/sample\n2 channels\nRSP100C\nVolts\nECG100C\nmV\n"
PLAIN = table("time (s),II (µV)\n", lambda i, t, x: f"{t:.3f},{x * 1000:.0f}")


def line(values, separator):
    return separator.join(map(str, values)) + "\n"


SHAPES = {
    "one row": lambda: "fs=250\n" + line(ECG, " "),
    "leads as rows": lambda: "fs=250\n" + line(["Resp", *BREATH], ",") + line(["II", *ECG], ","),
    "long form": lambda: table("# fs=250\nlead,value\n", lambda i, t, x: f"V1,{V1[i]}\nII,{x}"),
    "long form, numbered": lambda: table(
        "time (s),channel,value (uV)\n", lambda i, t, x: f"{t},1,{x * 1000:.0f}\n{t},2,{V1[i]}"
    ),
    "long form, stacked": lambda: (
        table("time (s);lead;mV\n", lambda i, t, x: f"{t};V1;{x}", values=V1)
        + table("", lambda i, t, x: f"{t};II;{x}")
    ),
    "serial plotter": lambda: table("fs=250\n", lambda i, t, x: f"LO:0,ECG:{x}"),
    "OpenSignals": lambda: table(
        f"# OpenSignals Text File Format\n# {OPENSIGNALS}\n# EndOfHeader\n",
        lambda i, t, x: f"{i % 16}\t{BREATH[i]}\t{x}\t",
    ),
    "AcqKnowledge": lambda: table(
        BIOPAC + "CH1\tCH2\t\n7500\t7500\t\n", lambda i, t, x: f"{BREATH[i]}\t{x}\t"
    ),
    "AcqKnowledge, timed": lambda: table(
        BIOPAC + "min,CH1,CH2,\n,7500,7500,\n", lambda i, t, x: f"{t / 60:g},{BREATH[i]},{x},"
    ),
    "typographic minus": lambda: table(
        "t,ЭКГ\n", lambda i, t, x: f"{t},{x}".replace("-", "\u2212")
    ),
    "hours": lambda: table("Time (h),ECG\n", lambda i, t, x: f"{t / 3600:.10f},{x}"),
    "remarks": lambda: table(
        "time,ECG\n", lambda i, t, x: f"{t},{x}" + {9: ',by="Doe, Jane"', 99: ',5" tape'}.get(i, "")
    ),
    "open quotation marks": lambda: table(
        "t,ECG,note\n", lambda i, t, x: f"{t},{x}," + '"5 cm' * (i in (900, 2000))
    ),
    "long form, respelt": lambda: table(
        "# fs=250\nlead,value\n", lambda i, t, x: f"V1,{V1[i]}\n{'II' if i % 9 else 'ii'},{x}"
    ),
    "hiss first": lambda: table("t,Jane,Doe\n", lambda i, t, x: f"{t},{HISS[i]},{x}"),
    "breath and muscle first": lambda: table(
        "t,a,b,c\n", lambda i, t, x: f"{t},{50 * BREATH[i]:.0f},{BURSTS[i]},{x}"
    ),
    "empty lead": lambda: table("t,II,I\n", lambda i, t, x: f"{t},,{x}"),
}


def first_lead(path, **options):
    recording = open_file(path, **options)
    assert recording.fs == pytest.approx(FS)
    assert not any(word in f"{recording.notes}{recording.lead_names}" for word in PERSON)
    return recording.read(0, recording.length)[:, 0]


def assert_is_ecg(path, **options):
    np.testing.assert_allclose(first_lead(path, **options), ECG, atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_exports_of_other_shapes(tmp_path, shape):
    (path := tmp_path / "a.txt").write_text(SHAPES[shape](), "utf-8")
    assert_is_ecg(path)
    assert "left out" not in " ".join(open_file(path).notes)


@pytest.mark.parametrize(
    ("row", "lost"),
    [
        (lambda i, t, x: f"{t},{'Jane' if i in (7, 90) else 'II'},{x}", "2, such as line 9."),
        (
            lambda i, t, x: f"{t},{'II' * (i != 7)},{x}\n{t},V1,{x}" + f"\n{t},Resp,1" * (i > 99),
            "1, such as line 16.",
        ),
        (lambda i, t, x: f"{t},{'II' if i < 500 else 'V1'},{x}", "500, such as line 502."),
    ],
    ids=["another label", "no label", "one lead after another"],
)
def test_long_form_rows_that_are_left_out_are_noted(tmp_path, row, lost):
    (path := tmp_path / "a.csv").write_text(table("t,lead,value\n", row, SECONDS[:1000]))
    assert first_lead(path)[:7] == pytest.approx(ECG[:7])
    assert f"are left out: {lost}" in " ".join(open_file(path).notes)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_text_in_other_encodings_and_gzipped(tmp_path, encoding):
    (path := tmp_path / "a.csv").write_bytes(data := PLAIN.encode(encoding))
    assert_is_ecg(path)
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(data, 1))
    assert_is_ecg(path)


def test_a_gzipped_edf_outlives_its_opening(tmp_path):
    (path := tmp_path / "a.gz").write_bytes(
        gzip.compress(write_edf(tmp_path / "a.edf").read_bytes())
    )
    assert_is_ecg(path)
    assert open_file(path).path == path


def test_a_workbooks_longest_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["ECG", "Jane Doe"])
    sheet = book.create_sheet()
    for row in [("time (s)", "ECG"), *zip(SECONDS[:500], ECG, strict=False)]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_allclose(first_lead(tmp_path / "a.xlsx"), ECG[:500], atol=1e-6)


def test_numpy_in_either_orientation(tmp_path):
    for values in (ECG, np.stack([SECONDS, ECG]), np.column_stack([HISS, ECG, V1])):
        np.save(path := tmp_path / "a.npy", values)
        assert_is_ecg(path, fs=FS)
    np.testing.assert_array_equal(first_lead(path, fs=FS, lead="3"), V1)
    with pytest.raises(RecordError, match="--fs"):
        open_file(path)


def test_a_record_arrays_fields_are_not_quoted(tmp_path):
    np.save(path := tmp_path / "a.npy", np.zeros(9, [("Jane", "f4")]))
    with pytest.raises(EcgflowError, match=r"not \(9,\) of void32"):
        read_arrays(path)


def test_twenty_kilohertz(tmp_path):
    (path := tmp_path / "a.csv").write_text(table("t,II\n", lambda i, t, x: f"{i / 20_000},{x}"))
    assert open_file(path).fs == 20_000


@pytest.mark.parametrize(
    ("head", "row", "first"),
    [
        ("t,ecg\n", "{0},{1}", "0.0,-0.0x8"),
        ("t (s),II (mV)\n", "{0},{1}", "about 0,1..2"),
        ("fs=250\nindex,ecg\n", "0,{1}", "xk,x7"),
        ("fs=250\necg\n", "{1}", "5?12"),
        ("fs=250\necg\n", "{1}", "about -0.09"),
        ("fs=250\n", "{1}", "?5.1"),
    ],
)
def test_a_garbled_first_row_keeps_its_place(tmp_path, head, row, first):
    (path := tmp_path / "a.csv").write_text(
        table(head, lambda i, t, x: row.format(t, x) if i else first)
    )
    np.testing.assert_allclose(first_lead(path), [np.nan, *ECG[1:]], atol=1e-6)
    assert f"from line {len(head.splitlines()) + 1}," in " ".join(open_file(path).notes)


def test_a_damaged_line_of_a_serial_plotter_keeps_its_place(tmp_path):
    (path := tmp_path / "a.txt").write_text(
        table("", lambda i, t, x: "!" if i == 9 else f"ECG:{x}")
    )
    np.testing.assert_allclose(first_lead(path, fs=FS), [*ECG[:9], np.nan, *ECG[10:]], atol=1e-6)


@pytest.mark.parametrize(
    "resaved",
    [
        ";".join,
        "\t".join,
        ", ".join,
        lambda cells: ",".join(f'"{cell}"' for cell in cells),
        lambda cells: ",".join([*cells, "", ""][:3]),
        lambda cells: ",".join([*cells[1::-1], *cells[2:]]),
        lambda cells: ";".join(cells[::-1]),
    ],
)
def test_a_watchs_decimal_commas_that_were_split_over_two_columns(tmp_path, resaved):
    head = "Name,Jane Doe\nMessrate,250,414 Hertz\n\nAbleitung,Ableitung I\nEinheit,µV\n\n"
    microvolts = ECG * 1000 + np.random.default_rng(0).uniform(-0.5, 0.5, len(ECG))
    lines = table(head, lambda i, t, x: comma(x), values=microvolts).splitlines()
    text = "\n".join(resaved(line.split(",")) for line in lines)
    (path := tmp_path / "a.csv").write_text(text, "utf-8")
    recording = open_file(path)
    assert (recording.fs, recording.lead_names) == (250.414, ["I"])
    np.testing.assert_allclose(recording.read(0, len(ECG))[:, 0], microvolts / 1000, atol=1e-6)


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1251", "t,ЭКГ (мкВ),Дыхание"),
        ("gbk", "t,心电图 (μV),呼吸"),
        ("cp932", "t,\u2160,\u2162"),  # Roman numerals, whose second bytes are T and V.
        ("cp932", "t,ECG (\uff4dV),呼吸"),
    ],
)
def test_another_code_page_loses_names_with_a_note_and_never_scales(tmp_path, encoding, titles):
    text = table(f"{titles}\n", lambda i, t, x: f"{t},{x},{BREATH[i]}")
    (path := tmp_path / "a.csv").write_text(text, encoding)
    assert_is_ecg(path)
    assert "V" not in open_file(path).lead_names
    assert "save it as UTF-8" in " ".join(open_file(path).notes)


@pytest.mark.parametrize(
    ("signals", "shown"),
    [
        ({"ECG II": 0 * ECG, "ECG V1": 0 * ECG, "ECG I": ECG}, ["I"]),
        ({"D1": HISS, "D2": HISS, "Jane Doe": ECG}, ["signal 3"]),
        ({"ECG Jane Doe": ECG}, ["ECG"]),
        ({"I": V1, "II": ECG}, ["II", "I"]),
    ],
)
def test_an_edfs_ecg_is_found_and_shown_by_name_or_number(tmp_path, signals, shown):
    options = {"physical_dimension": "uuV", "physical_range": (-5000, 5000)}
    edf = edfio.Edf([edfio.EdfSignal(x * 1000, FS, label=n, **options) for n, x in signals.items()])
    (path := tmp_path / "a.edf").write_bytes(edf.to_bytes().replace(b"uuV", "µV".encode()))
    assert_is_ecg(path)
    assert open_file(path).lead_names == shown
    assert_is_ecg(path, lead=shown[0])


@pytest.mark.parametrize(
    "first", ["a.mat 2 250 7500 14-Mar-1970 09:30:00", "a 2 250 7500 1970-03-14"]
)
def test_wfdb_headers_with_odd_first_lines_are_read_without_warnings(tmp_path, first, recwarn):
    header = write_wfdb(tmp_path / "a").with_suffix(".hea")
    header.write_text("\n".join([first, *header.read_text().splitlines()[1:], ""]))
    assert_is_ecg(header)
    assert not recwarn


def test_ishne_with_a_lead_fault(tmp_path):
    header = bytearray(b"ISHNE1.0".ljust(522, b"\0"))
    struct.pack_into("<4ih40s", header, 10, 0, len(ECG), 522, 522, 1, b"Jane")
    for at, numbers in {156: (2, 11, 6), 206: (500, 500), 272: (FS,)}.items():
        struct.pack_into(f"<{len(numbers)}h", header, at, *numbers)
    counts = np.rint(np.column_stack([V1, ECG]) * 2000).astype("<i2")
    counts[0] = -32768
    (path := tmp_path / "a.ecg").write_bytes(header + counts.tobytes())
    np.testing.assert_allclose(first_lead(path), [np.nan, *ECG[1:]], atol=1e-6)


def test_muse_gives_its_rhythm_strip_and_not_its_median_beat(tmp_path):
    def waveform(kind, length):
        leads = "".join(
            f"<LeadData><LeadAmplitudeUnitsPerBit>4.88</LeadAmplitudeUnitsPerBit>"
            f"<LeadAmplitudeUnits>MICROVOLTS</LeadAmplitudeUnits><LeadID>{name}</LeadID>"
            f"<WaveFormData>{base64.encodebytes(counts[:length].astype('<i2').tobytes()).decode()}"
            "</WaveFormData></LeadData>"
            for name, counts in (("V1", np.rint(V1 / 0.00488)), ("II", np.rint(ECG / 0.00488)))
        )
        about = f"<WaveformType>{kind}</WaveformType><SampleBase>{FS}</SampleBase>"
        return f"<Waveform>{about}{leads}</Waveform>"

    (path := tmp_path / "a.xml").write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE RestingECG SYSTEM "restecg.dtd">\n'
        "<RestingECG><PatientDemographics><PatientLastName>Doe</PatientLastName>"
        f"</PatientDemographics>{waveform('Median', 300)}{waveform('Rhythm', 2500)}</RestingECG>"
    )
    np.testing.assert_allclose(first_lead(path), ECG[:2500], atol=0.0025)
    assert open_file(path).lead_names == ["II", "V1"]


@pytest.mark.parametrize("noise", [0, 1])
def test_a_philips_strip_ends_before_its_calibration_pulse(tmp_path, noise):
    pulse = np.repeat([0, 0, 1, 0, 0], FS // 5) + noise * HISS[:FS]
    counts = np.rint(np.r_[ECG[: 10 * FS], pulse] * 1000).astype(int)
    (path := tmp_path / "a.xml").write_text(
        "<restingecgdata><documentinfo><documenttype>PhilipsECG</documenttype>"
        "<documentversion>1.04</documentversion></documentinfo><waveforms><parsedwaveforms "
        'dataencoding="Plain" leadlabels="II" samplespersecond="250" resolution="1" '
        f'durationperchannel="11000">{line(counts, " ")}</parsedwaveforms></waveforms>'
        "</restingecgdata>",
        "utf-16",
    )
    values = first_lead(path)
    assert 10 * FS - 12 < len(values) <= 10 * FS
    np.testing.assert_allclose(values, ECG[: len(values)], atol=1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ALIVE\0\0\0Jane Doe", "Kardia ATC"),
        (b"%PDF-1.7 Jane Doe", "PDF"),
        (b"MATLAB 5.0 MAT-file", "MATLAB"),
        (b'{"name": "Jane Doe",\n "ecg": [1, 2]}', "JSON"),
        (b'<?xml version="1.0"?>\n<person name="Jane Doe"/>', "XML"),
        (b'<AnnotatedECG><subject name="Jane Doe" born="1970"/></AnnotatedECG>', "HL7 aECG"),
        (b"\x1f\x8bJane Doe, 1970", "malformed"),
        (b"\x93NUMPY\x01\x00\x08\x00Jane Doe", "malformed"),
        (b"PK\x03\x04Jane Doe", "malformed"),
    ],
)
def test_a_refusal_names_the_format_and_quotes_nothing(tmp_path, content, cause):
    (path := tmp_path / "a").write_bytes(content)
    with pytest.raises(RecordError, match=cause) as refusal:
        open_file(path)
    assert not any(word in str(refusal.value) for word in PERSON)
    assert refusal.value.__cause__ is None


def test_a_long_gap_costs_nothing_and_beats_keep_the_files_clock(tmp_path):
    def annotated(jump):
        text = table("time (s),II\n", lambda i, t, x: f"{t + jump * (t >= 15):.3f},{x}")
        (path := tmp_path / f"{jump}.csv").write_text(text)
        return ecgflow.annotate(path)

    short, long = annotated(10), annotated(2_000_010)
    assert long.recording.length == short.recording.length
    times = short.beats["time_s"]
    np.testing.assert_allclose(long.beats["time_s"], times + 2e6 * (times > 20), rtol=1e-12)
    assert long.unreadable.iloc[0, :2].tolist() == pytest.approx([15, 2_000_025], abs=0.1)
    page = long.write(tmp_path).read_text("utf-8")
    assert "shortened to 10 s" in page and "555:34:00 at 250 Hz" in page
    placed = read_labels(long.recording, "ecgflow").beat_samples
    assert placed.tolist() == short.beats["sample"].tolist()

    def alerts(jump):
        output = CliRunner().invoke(app, ["monitor", str(tmp_path / f"{jump}.csv")]).stdout
        return np.array([json.loads(line)["time_s"] for line in output.splitlines()])

    times = alerts(10)
    assert times.max() > 20
    np.testing.assert_allclose(alerts(2_000_010), times + 2e6 * (times >= 20), rtol=1e-12)
