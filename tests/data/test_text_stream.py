import io

import numpy as np
import pytest
from exports import comma, table

from ecgflow.data.formats.text_signals import open_stream
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError


class Trickle(io.BytesIO):
    def __init__(self, text, size):
        super().__init__(text.encode())
        self.size = size

    def read1(self, size):
        return super().read1(min(size, self.size))


def streamed(text, size, fs=None):
    stream = open_stream(Trickle(text, size), fs, None)
    return stream.fs, np.concatenate(list(stream.chunks))[:, 0]


TEXTS = {
    "titled": table("time (s),ECG (mV)\n", lambda i, t, x: f"{t:.3f},{x}"),
    "german": table(
        "\ufeffEKG\r\n\r\nZeit (s);EKG\r\n", lambda i, t, x: f"{comma(t)};{comma(x)}\r"
    ),
    "spaced": table("Sample Rate,250 Hz\n\n", lambda i, t, x: f"{x}\n"),
    "blank": table("Sample Rate,250 Hz\n\n", lambda i, t, x: "" if 900 < i < 1500 else f"{x}"),
    "remark": table("time,ECG\n", lambda i, t, x: f"{t:.3f},{x}" + ',by="Doe, Jane"' * (i == 2000)),
    "totals": table("time,ECG\n", lambda i, t, x: f"{t:.3f},{x}") + "112485.0,17.2\n",
    "open quote": table("t,ECG,note\n", lambda i, t, x: f"{t},{x}," + '"5 cm' * (i in (900, 2000))),
    "gap": table("time,ECG\n", lambda i, t, x: f"{t + 4 * (t > 9):.3f},{x}"),
}


@pytest.mark.parametrize("size", [997, 1 << 20])
@pytest.mark.parametrize("name", TEXTS)
def test_a_stream_reads_as_its_file_does(name, size, tmp_path):
    (file := tmp_path / "a.csv").write_bytes(TEXTS[name].encode())
    recording = open_file(file)
    fs, samples = streamed(TEXTS[name], size)
    assert fs == recording.fs
    np.testing.assert_allclose(samples, recording.read(0, recording.length)[:, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "fs", "message"),
    [
        ("", 250, "no samples"),
        ("0.1\n0.3\n" * 400, None, "--fs"),
        ("hello\n" * 400, 250, "no table"),
        ("1" * (2 << 20), 250, "one sample a line"),
        ("ECG:512,LO:0\n" * 400, 250, "have labels"),
        ("II,0.1\nV1,0.3\n" * 400, 250, "take turns"),
        (TEXTS["titled"], 500, "contradicts"),
    ],
    ids=range(7),
)
def test_a_bad_stream_is_named(text, fs, message):
    with pytest.raises(RecordError, match=message):
        streamed(text, 1 << 16, fs)
