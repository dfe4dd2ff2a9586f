"""The explorer's command, short of a browser."""

import numpy as np
import pytest
from explorer_page import page_data
from exports import PERSON, table
from typer.testing import CliRunner

from ecgflow.cli.main import app
from ecgflow.data.datasets.digits import read_bundled
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError

SIGNALS = np.random.default_rng(0).normal(size=(12, 40))


@pytest.fixture
def explore(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        line = ["explore", *map(str, arguments), "--out", "page.html"]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return page_data((tmp_path / "page.html").replace(tmp_path / "read.html"))

    return run


def test_a_recording_gets_the_beats_and_labels_of_annotate(explore, tmp_path):
    import ecgflow

    record = simulate_record(0, 15, 60)
    write_record(tmp_path / "rec", record)
    expected = ecgflow.annotate(tmp_path / "rec").beats
    shown, arrays = explore("rec")
    assert shown["sample"].tolist() == expected["sample"].tolist()
    assert shown["predicted_class"].tolist() == expected["label"].tolist()
    # Each bracket holds a steep wave.
    slopes = np.abs(arrays["increments"].reshape(len(shown), -1)[:, 1:])
    spans = (arrays["spans"].reshape(-1, 2) * 399).astype(int)
    assert all(slope[a:b].max() > 20 for slope, (a, b) in zip(slopes, spans, strict=True))

    shown, _ = explore("rec", "--beats", "atr")
    ventricular = [mark[0] for mark in record.marks if mark[1] == "V"]
    assert shown.query("true_class == 'V'")["sample"].tolist() == ventricular != []

    np.save("lead.npy", record.signals[:, 0])
    assert len(explore("lead.npy", "--fs", record.fs, "--most", 20)[0]) == 20


def test_personal_details_stay_out_of_the_page(explore, tmp_path, caplog):
    head = "Name,Jane Doe\nDate of Birth,1970-01-02\n\ntime (s),ECG (mV)\n"
    (tmp_path / "watch.csv").write_text(table(head, lambda _, t, x: f"{t:.5f},{x}"))
    shown, _ = explore("watch.csv")
    page = (tmp_path / "read.html").read_text("utf-8")
    words = page.partition('"arrays"')[0] + page.partition('"cells"')[2] + caplog.text
    assert len(shown) > 20
    assert not any(word in words for word in (*PERSON[:2], "1970-"))


@pytest.mark.parametrize("text", ["{}", "\ufeffClass\r\n\r\n{}\r\n,\r\n"])
def test_labels_are_read_as_spreadsheets_save_them(explore, tmp_path, text):
    np.save("signals.npy", SIGNALS)
    (tmp_path / "labels.csv").write_text(text.format('007\n"a, b"\n é \n' * 4), "utf-8")
    shown, _ = explore("signals.npy", "--labels", "labels.csv")
    assert shown["label"].tolist() == ["007", "a, b", "é"] * 4


def test_numbers_match_however_they_are_spelled(explore):
    np.save("signals.npy", SIGNALS)
    np.save("labels.npy", np.arange(12))
    np.savetxt("called.txt", np.arange(12))
    shown, _ = explore("signals.npy", "--labels", "labels.npy", "--predicted", "called.txt")
    assert set(shown["error"]) == {"correct"}


def test_images_give_the_same_page_however_they_are_stored(explore):
    images = read_bundled(None, [])["images"][:12]
    found = []
    for version in (images, 255 - images, images[:, None] / 255, images[..., None].repeat(3, -1)):
        np.savez("images.npz", x=version, labels=np.arange(12.0), predicted=np.arange(12) % 10)
        shown, arrays = explore("images.npz")
        found.append(arrays["pixels"])
        assert shown["error"].tolist() == ["correct"] * 10 + ["misclassified"] * 2
    assert found[0].any()
    assert all(np.array_equal(pixels, found[0]) for pixels in found)


@pytest.mark.parametrize("distance", ["bottleneck", "wasserstein"])
def test_neighbours_follow_the_chosen_distance(explore, distance):
    # One bar each: from 0.5, 0.4 and 0.1 to 1.
    np.save("signals.npy", [[0, 1, dip, 1] for dip in (0.5, 0.4, 0.1)])
    _, arrays = explore("signals.npy", "--distance", distance)
    np.testing.assert_allclose(arrays["neighbourDistances"][:2], [0.1, 0.4], rtol=0.01)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (SIGNALS[:2], [], "needs 3 examples"),
        (np.where(np.arange(12)[:, None] == 7, np.nan, SIGNALS), [], "signal 7 holds NaN"),
        (SIGNALS.astype(object), [], "not objects"),
        (SIGNALS.astype(str), [], "real numbers"),
        (np.zeros((4, 5, 5, 5)), [], r"shape \(4, 5, 5, 5\)"),
        (np.zeros((200, 512, 512), bool), [], "--most 190"),
        (SIGNALS[0], [], "--fs"),
        (np.zeros(3000), ["--fs", 250], "too few beats"),
        (SIGNALS, ["--fs", 250], "--fs does not apply"),
        (SIGNALS, ["--lag", 39], "at most 38"),
        (SIGNALS, ["--most", 20_001], "20,000"),
        (SIGNALS, ["--labels", "absent.txt"], "Cannot read absent.txt"),
        (SIGNALS, ["--labels", "long.txt"], "12 examples, but labels has 13"),
        (SIGNALS, ["--labels", "wide.txt"], "one column"),
        (SIGNALS.reshape(12, 5, 8), ["--threshold", 9], "among the pixels"),
    ],
)
def test_bad_input_is_refused_with_its_cause(explore, tmp_path, values, options, message):
    np.save("bad.npy", values)
    (tmp_path / "long.txt").write_text("N\n" * 13)
    (tmp_path / "wide.txt").write_text("1;N\n" * 12)
    with pytest.raises(EcgflowError, match=message):
        explore("bad.npy", *options)
    assert not (tmp_path / "page.html").exists()


def test_another_file_is_not_overwritten(explore, tmp_path):
    np.save("signals.npy", SIGNALS)
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(EcgflowError, match="not known to be ecgflow's"):
        explore("signals.npy")
    assert (tmp_path / "page.html").read_text() == "mine"
