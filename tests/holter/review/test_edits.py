"""Edits on a made-up timeline: a beat each second, at 100 Hz, with noise from 20.5 to 23.5 s."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ecgflow.errors import EcgflowError
from ecgflow.holter.review.apply import apply_edits
from ecgflow.holter.review.edits import Edit, EditsFile
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.stretches import touched, within

NOISE = np.array([[20.5, 23.5]])
SAMPLES = np.arange(100, 4000, 100)


def timeline(samples=SAMPLES, label="N"):
    times = samples / 100
    intervals, unread = np.diff(times, prepend=np.nan), within(NOISE, times)
    intervals[1:][touched(NOISE, times[:-1], times[1:])] = np.nan
    called = {"predicted": np.where(unread, "Q", label), "confidence": np.where(unread, 0, 0.9)}
    return Timeline(
        100, 40, samples, intervals, called, np.full(len(times), "N"), NOISE, ("noise",)
    )


def edit(*stretches, placed=False, undone=False, **beats):
    rows = [dict(zip(("start", "end", "state"), one, strict=True)) for one in stretches]
    return Edit(id="", beats=beats, stretches=rows, placed=placed, undone=undone)


def beats_after(*edits, model=None):
    return apply_edits(model or timeline(), edits).beats.set_index("sample")


def test_only_the_edited_beats_change_and_the_last_edit_holds():
    beats = beats_after(edit(V=[500, 600, 700]), edit(S=[600]), edit(F=[700], undone=True))
    assert beats.query("reviewed")["label"].to_dict() == {500: "V", 600: "S", 700: "V"}
    assert set(beats.query("reviewed")["confidence"]) == {1}
    pd.testing.assert_frame_equal(beats.loc[800:], beats_after().loc[800:])


def test_added_moved_and_deleted_beats_change_intervals_and_events():
    edits = edit(deleted=[500, 600]), edit(V=[1050], placed=True), edit(N=[1506], placed=True)
    after = apply_edits(timeline(), edits)
    intervals = after.beats.set_index("sample")["rr_s"]
    assert intervals[[700, 1050, 1100, 1506, 1600]].tolist() == pytest.approx(
        [3, 0.5, 0.5, 1.06, 0.94]
    )
    assert after.findings.events[["kind", "start_s"]].to_numpy().tolist() == [["pause", 4]]
    assert 1050 not in beats_after(*edits, edit(deleted=[1050])).index


def test_edits_hold_for_another_models_beats():
    edits = edit(V=[500, 900], deleted=[600]), edit((2950, 3250, "complete"), N=[3000, 3100, 3200])
    # It marks beats later, misses the one at 900, finds two more, and calls them all S.
    other = timeline(np.sort(np.r_[SAMPLES[SAMPLES != 900] + 4, 3050, 3550]), "S")
    beats = beats_after(*edits, model=other)
    expected = {504: "V", 900: "V", 3004: "N", 3104: "N", 3204: "N"}
    assert beats.query("reviewed")["label"].to_dict() == expected
    assert {604, 3050, 3550} & set(beats.index) == {3550}


def test_an_unreadable_stretch_takes_its_beats_out_of_every_figure():
    after = apply_edits(timeline(), [edit(V=[1800, 1900, 2000]), edit((1750, 2150, "unreadable"))])
    assert after.unreadable_table.to_numpy().tolist() == [
        [17.5, 21.5, "marked"],
        [21.5, 23.5, "noise"],
    ]
    assert after.findings.counts == {"N": 33, "S": 0, "V": 0, "F": 0, "Q": 0}
    assert after.findings.events.empty
    assert not after.beats["reviewed"].any()


def test_noise_can_be_made_readable():
    after = apply_edits(timeline(), [edit((2000, 2400, "readable"), V=[2100, 2200, 2300])])
    assert after.readable_seconds == 40
    assert after.findings.events["kind"].tolist() == ["V run"]
    assert after.beats["rr_s"][1:].tolist() == pytest.approx([1] * 38)


def test_a_rhythm_becomes_an_episode_and_leaves_noise_unreadable():
    edits = edit((950, 3050, "AFIB")), edit((1450, 1650, "N")), edit((3450, 3750, "VFL"))
    after = apply_edits(timeline(), edits)
    assert after.episodes[["rhythm", "start_s", "end_s"]].to_numpy().tolist() == [
        ["AFIB", 9.5, 14.5],
        ["AFIB", 16.5, 20.5],
        ["AFIB", 23.5, 30.5],
        ["VFL", 34.5, 37.5],
    ]
    assert after.burden_percent["AF"] == pytest.approx(100 * 16 / 37)


def test_beats_can_be_added_where_the_model_found_none():
    empty = replace(timeline(SAMPLES[:0]), sustained=None)
    assert beats_after(edit(N=[100], V=[180]), model=empty)["label"].tolist() == ["N", "V"]


def test_writers_side_by_side_lose_nothing(tmp_path):
    def add(number):
        with EditsFile.beside(tmp_path / "a.b.html", "digest").changing() as edits:
            edits.append(Edit(id=str(number), beats={"V": [number]}))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    saved = EditsFile(tmp_path / "a.b.edits.json", "digest").read()
    assert sorted(one.beats["V"][0] for one in saved) == list(range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1, "source": "other", "edits": []}', "another recording"),
        ('{"format": 2}', "upgrade"),
        ('{"format": 1, "source": "digest", "edits": [{"id": "secret', "damaged"),
        ('{"format": 1, "source": "digest", "edits": [{"id": "a", "secret": 1}]}', "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(tmp_path, text, cause):
    (path := tmp_path / "a.edits.json").write_text(text)
    with pytest.raises(EcgflowError, match=cause) as error, EditsFile(path, "digest").changing():
        pass
    assert "secret" not in str(error.value)
    assert path.read_text() == text
