"""Every kind of table is read by the same rules."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from exports import ECG, FS, table

from ecgflow.config.schema import Cohort
from ecgflow.data.cohort.checks import read_beats
from ecgflow.data.cohort.rows import read_rows
from ecgflow.data.formats.arrays import read_label_file
from ecgflow.data.formats.sheet import read_sheet
from ecgflow.data.formats.text_signals import open_stream
from ecgflow.data.formats.wave_table import read_waves
from ecgflow.data.frames import read_frames
from ecgflow.data.readers import open_array
from ecgflow.errors import EcgflowError

ROWS = [
    ["File", "Label", "Patient", "Sample", "Note"],
    ["a 1.csv", "N", "José", "10", "seen; file lost"],
    ["a 2.csv", "V", "007", "20", "calm; 5 of 6"],
]


def cohort_labels(path):
    rows, mistakes = read_rows("ward", Cohort(sheet=path, frame_seconds=1))
    assert not mistakes.rows_of
    return [label for row in rows for label in row.labels]


READERS = {
    "cohort": cohort_labels,
    "beats": lambda path: read_beats(path, open_array(ECG, FS), Cohort(sheet=path)).beat_symbols,
    "update": lambda path: np.ravel(read_frames(path, 1, 16, 9, FS, None).labels),
}


def joined(separator, quote="", end="\n"):
    return "".join(separator.join(f"{quote}{c}{quote}" for c in row) + end for row in ROWS)


@pytest.fixture
def path(tmp_path):
    for number in (1, 2):
        np.savetxt(tmp_path / f"a {number}.csv", ECG[:FS], "%.3f")
    return tmp_path / "table.csv"


@pytest.mark.parametrize("reader", READERS)
def test_a_table_reads_the_same_however_it_is_saved(path, reader):
    for text in (
        joined(","),
        joined(", ").replace("File,", "File name,").replace("Note", "Note of the day"),
        joined("\t", end="\r"),
        joined(" ", '"'),
        joined(" | ", '"'),
        "\ufeffLabel; 2024\r\nfile list\r\n\r\n" + joined(",", end="\r\n,,\r\n"),
        joined(";", '"').replace("file lost", "file\nlost"),
    ):
        path.write_bytes(text.encode())
        assert list(READERS[reader](path)) == ["N", "V"], text
    for encoding in ("cp1252", "utf-16"):
        path.write_text(joined(","), encoding)
        assert list(READERS[reader](path)) == ["N", "V"]
        assert read_sheet(path, ["patient"]).cells("patient") == ["José", "007"]
        assert bool(read_sheet(path, ["patient"]).notes) == (encoding == "cp1252")
    book = openpyxl.Workbook()
    for row in (["Ward 7"], *ROWS):
        book.active.append(row)
    book.save(path := path.with_suffix(".xlsx"))
    assert list(READERS[reader](path)) == ["N", "V"]


@pytest.mark.parametrize("read", [*READERS.values(), lambda path: read_waves(path, "label")])
def test_an_ambiguous_table_is_refused_with_its_cause(path, read):
    for content, cause in (
        (joined(",").replace("seen", '"seen').encode(), "quotation mark"),
        (joined(",").replace("seen;", "seen,").encode(), "row 2 has more cells"),
        (joined(",").encode() + bytes(99), "zero bytes"),
    ):
        path.write_bytes(content)
        with pytest.raises(EcgflowError, match=cause):
            read(path)


def test_a_full_stop_makes_no_new_class(path):
    path.write_text("file,label,patient,x\na 1.csv,Ill,a,1\na 2.csv,ill.,b,2\n")
    assert cohort_labels(path) == read_waves(path, "label").labels.tolist() == ["Ill", "Ill"]


def test_labels_keep_their_spaces_and_may_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"left block\na|b\n")
    os.close(writing)
    assert read_label_file(Path(f"/dev/fd/{reading}"), 2).tolist() == ["left block", "a|b"]
    os.close(reading)


def test_empty_lines_do_not_change_a_streams_rate():
    text = table("time,ecg\n", lambda i, t, x: f"{t:.3f},{x}\n")
    stream = open_stream(io.BytesIO(text.encode()), None, None)
    assert stream.fs == FS
    np.testing.assert_allclose(np.concatenate(list(stream.chunks))[:, 0], ECG)


def test_planning_reads_a_sheet_without_the_heavy_libraries(path):
    path.write_text(joined(","), "utf-8")
    code = (
        "import sys; from ecgflow.config.schema import Cohort;"
        "from ecgflow.data.cohort.rows import read_rows;"
        "assert len(read_rows('ward', Cohort(sheet=sys.argv[1]))[0]) == 2;"
        "assert not {'numpy', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
