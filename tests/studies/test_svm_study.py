import csv
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from project import NOTHING, browser_page
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from ecgflow.cli import steps
from ecgflow.cli.main import app
from ecgflow.config.load import load_config, merge
from ecgflow.config.svm import WaveProtocol
from ecgflow.data.datasets import wave_sets
from ecgflow.data.formats.wave_table import read_waves
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import Plan
from ecgflow.studies.svm import figures, own_table
from ecgflow.studies.svm.analysis import analyse
from ecgflow.studies.svm.metrics import any_difference, run_metrics
from ecgflow.studies.svm.plan import METHODS
from ecgflow.studies.svm.train import load_waves
from ecgflow.studies.svm.waves import WaveSet

QUICK = {"outer_folds": 3, "repeats": 1, "grid_step": 3, "comparison_step": 7, "cooling": 0.8}
QUICK |= {"subsets": 2, "permutations": 39, "leave_one_out_up_to": 60}
ILL = np.arange(24) // 2 % 3 == 0
WAVES = (
    np.random.default_rng(0).normal(size=(24, 12)) + 4 * np.outer(ILL, np.arange(12) // 3 == 2)
).round(2)
TITLES = ["Person", "Class", *(f"{10 * i - 20} ms" for i in range(12))]
ROWS = [[f"p{i // 2}", "ill" if ILL[i] else "well", *WAVES[i].tolist()] for i in range(24)]


def write(path, rows, separator=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def changed(row, column, cell):
    rows = [list(one) for one in (TITLES, *ROWS)]
    rows[row][column] = cell
    return rows


def planned(experiments, sources):
    svm = {"experiments": experiments, "protocol": QUICK, "resamples": 50}
    if demo := load_config({}).svm:
        svm["experiments"] = dict.fromkeys(demo.experiments) | experiments
    data = {"sources": sources, "simulation": {"patients": 6, "minutes": 1}}
    plan = Plan(load_config(merge(NOTHING, {"data": data, "svm": svm})))
    for source in sources:
        steps.fetch_source(plan, source)
        steps.cache_records(plan, list(plan.entries(source).values()))
    return plan


def test_the_studys_scores_follow_from_predictions_on_unseen_people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    experiment = {"records": ["simulated-retinas"], "positive": ["abnormal"], "seeds": [0, 1]}
    plan = planned({"eyes": experiment}, {"simulated-retinas": "all"})
    study = plan.study("svm")
    steps.train(plan, study.runs, 0)
    steps.summarise(plan, study)
    scores = pd.read_csv(study.folder / "scores.csv", dtype={"seed": str})
    assert scores["simulated"].all()
    values = scores.set_index(["method", "variant", "seed", "metric"])["value"].to_dict()
    for run in [run for run in study.runs if run.method in METHODS]:
        rows = pd.read_parquet(run.folder / "predictions.parquet")
        rows["right"] = (rows["decision"] > 0) == rows["positive"]
        nested, key = rows.query("variant == 'main'"), (run.method, "main", str(run.seed))
        assert sorted(nested["example"]) == list(range(60))
        assert nested.groupby("patient")["fold"].nunique().max() == 1
        areas = [roc_auc_score(f["positive"], f["decision"]) for _, f in nested.groupby("fold")]
        unnested = rows.query("variant == 'unnested'")["right"].mean()
        found = [values[*key, metric] for metric in ("auc", "accuracy", "accuracy_unnested")]
        assert found == pytest.approx([np.mean(areas), nested["right"].mean(), unnested], abs=1e-5)
        assert np.mean(areas) > 0.85
    assert {"leave-one-out", "balanced", "view-betti", "confidence-rsde"} <= set(scores["variant"])
    assert values["grid", "views", "all", "p_any_difference"] < 0.05
    assert len(list(study.folder.glob("figures/svm-*.png"))) == 6


def test_beats_are_cut_around_their_peaks_and_a_missing_class_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    beats = {"records": ["simulated"], "positive": ["V"], "negative": ["N"], "beats_per_patient": 3}
    plan = planned({"v": beats, "typo": beats | {"positive": ["v"]}}, {"simulated": "all"})
    runs = {run.experiment: run for run in plan.study("svm").runs}
    dataset = load_waves(runs["v"])
    assert pd.crosstab(dataset.people, dataset.positive).max(axis=None) == 3
    assert abs(dataset.positions[np.abs(dataset.waves[~dataset.positive]).mean(0).argmax()]) < 12
    with pytest.raises(EcgflowError, match=r"typo.*'v' is in 0"):
        load_waves(runs["typo"])


@pytest.mark.parametrize("method", METHODS)
def test_only_the_unnested_score_is_fooled_by_repeated_people(method):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    waves = rng.normal(size=(30, 10))[people] + rng.normal(0, 0.05, (120, 10))
    dataset = WaveSet(waves, people % 2 == 0, people, ("a", "b"))
    table = analyse(method, dataset, WaveProtocol(**QUICK), 0)[0]
    scores = run_metrics(table)
    assert scores["test_accuracy_unnested"] > 0.9 > 0.72 > scores["test_accuracy"]

    # Nor does one tested wave move the result for another, as it would through a shared scaler.
    tested = table.query("variant == 'main' and fold == 0")
    moved = waves.copy()
    moved[tested["example"].iloc[0]] = 1000
    again = analyse(method, replace(dataset, waves=moved), WaveProtocol(**QUICK), 0)[0]
    pd.testing.assert_frame_equal(again.query("variant == 'main' and fold == 0")[1:], tested[1:])


def test_the_paired_test_matches_the_sign_test():
    right = np.array([[1, 0]] * 9 + [[0, 1]] * 3 + [[1, 1]] * 20)
    assert any_difference(right, 4000) == pytest.approx(2 * (1 + 12 + 66 + 220) / 2**12, abs=0.02)


def test_tables_read_the_same_however_they_are_saved(tmp_path):
    commas = [[str(cell).replace(".", ",") for cell in row] for row in ROWS]
    untidy = [
        [i, f" {r[0].upper() if i % 2 else r[0]}", r[1], *r[2:], 40 + i, "x"]
        for i, r in enumerate(ROWS)
    ]
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Waves")
    for row in [["Class"], [], TITLES, *ROWS]:
        sheet.append([None, *row])
    book.save(tmp_path / "book.XLSX")
    files = [
        write(tmp_path / "clean.csv", [TITLES, *ROWS]),
        write(
            tmp_path / "de.csv", [["Study; 2024"], [], TITLES, *commas, [""] * 14], ";", "utf-8-sig"
        ),
        write(tmp_path / "quoted.csv", [TITLES, *commas[:9], [], TITLES, *commas[9:]]),
        write(tmp_path / "untidy.txt", [["", *TITLES, "age", "note"], *untidy, ["Total"]], "\t"),
        write(tmp_path / "reversed.csv", [row[::-1] for row in (TITLES, *ROWS)]),
        tmp_path / "book.XLSX",
    ]
    for file in files:
        table = read_waves(file, "class", "PERSON")
        assert table.waves.tolist() == WAVES.tolist(), file
        assert [table.groups.tolist(), table.labels.tolist()] == [
            [r[i] for r in ROWS] for i in (0, 1)
        ]
        assert table.positions.tolist() == list(range(-20, 100, 10))
    assert "These columns are not used: 16, 17." in read_waves(files[3], "Class", "Person").notes


def test_measurements_lose_their_identifier_and_incomplete_rows(tmp_path):
    rows = [["Sample ID", "size", "shape", "age", "kind"], [7, 1, 2, 50, "1.0"], [8, "?", 2, 51, 0]]
    file = write(tmp_path / "cells.csv", [*rows, [9, 3, 4, 52, 1]])
    table = read_waves(file, "kind", ignore=["age"])
    assert (table.waves.tolist(), table.positions) == ([[1, 2], [3, 4]], None)
    assert (len(set(table.labels)), table.rows.tolist()) == (1, [2, 4])
    assert "Rows with a missing value are left out: 3." in table.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(0, 1, "Klass"), "nearest is in row 1, column 2"),
        (changed(0, 0, "class"), "columns 1, 2 are all titled"),
        (changed(3, 4, "1.5 mV"), "row 4, column 5 is no plain number"),
        (changed(3, 4, "1,5"), "row 4, column 5"),
        (changed(3, 4, "1e200"), "row 4, column 5"),
        (changed(5, 0, ""), "row 6, column 1 names no person"),
        (changed(5, 1, "odd"), "'the class of row 6' is in 1"),
        ([TITLES, *ROWS, [*ROWS[0], 5]], "row 26 has more cells"),
        ([TITLES, *([r[0], "ill", *r[2:]] for r in ROWS)], "two classes"),
        ([TITLES, *([r[0], r[2], *r[2:]] for r in ROWS)], "at most 10 classes"),
        ([TITLES, *([*r[:2], *["1,234", "987"] * 6] for r in ROWS)], "thousands"),
        ([TITLES], "no row is left"),
        (b"", "empty"),
        (b'Person,Class,a\n1,"ill,2\n', "quotation mark"),
        (b"Person,Class\n" + bytes(99), "CSV UTF-8"),
        (b"PK\x03\x04 cut short", "cannot be read as xlsx"),
        (None, "no such file"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    file = tmp_path / "bad.csv"
    if isinstance(content, bytes):
        file.write_bytes(content)
    elif content:
        write(file, content)
    with pytest.raises(EcgflowError, match=f"bad.csv: .*{message}") as refusal:
        own_table.study_table(file, "Class", "Person", tmp_path / "out", None, [], 700)
    assert not (tmp_path / "out").exists()
    assert not re.search(r"\b(Klass|ms|odd|ill|well)\b", str(refusal.value).partition("bad.csv")[2])


def test_a_misspelt_option_is_answered_with_a_place(tmp_path):
    file = write(tmp_path / "a.csv", [TITLES, *ROWS])
    for group, positive, place in (("Persons", None, "column 1"), (None, "wel", r"row \d+")):
        with pytest.raises(EcgflowError, match=f"the nearest is in {place}$"):
            own_table.study_table(file, "Class", group, tmp_path, positive, [], 700)


@pytest.mark.filterwarnings("error:Glyph")
def test_the_command_finds_the_difference_and_keeps_text_as_text(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(own_table, "PROTOCOL", WaveProtocol(**QUICK))
    monkeypatch.chdir(tmp_path)
    odd = "=<img src=x>$_{患"
    rows = [[f"Doe {r[0]}", r[1].replace("ill", odd), *r[2:]] for r in ROWS]
    rows[4][1] = odd  # A wave that looks well, and so is called wrongly.
    write(tmp_path / "mine.csv", [[*TITLES[:2], *(f"Jane {t}" for t in TITLES[2:])], *rows])
    drawn, draw = [], figures.density_figures
    monkeypatch.setattr(figures, "density_figures", lambda x: drawn.extend(draw(x)) or drawn)
    command = "waveforms mine.csv --label Class --group Person --max-waves 21"
    caplog.set_level("INFO", "ecgflow")
    done = CliRunner().invoke(app, command, catch_exceptions=False)
    said = done.output + caplog.text
    assert done.exit_code == 0 and "column 3 to column 14" in said
    assert not any(word in said for word in (odd, " ms"))
    found = pd.read_csv("mine.significance.csv").query("measure == 'fisher' and window == 1")
    assert found["position"][found["significant"]].tolist() == [40, 50, 60]
    assert set(pd.read_csv("mine.scores.csv")["experiment"]) == {f"class {odd}"}
    assert not any(
        re.search(b"Jane |Doe ", file.read_bytes()) for file in tmp_path.glob("mine.*.*")
    )

    calls = pd.read_csv("mine.predictions.csv")
    assert calls.query("method != 'best'")[["confidence", "abstained"]].isna().all(axis=None)
    calls = calls.query("method == 'best'")
    assert len(calls) == 21 and calls["patient"].tolist() == (calls["row"] // 2 * 2).tolist()
    truths = [rows[number - 2][1] for number in calls["row"]]
    called = [odd if decision > 0 else "well" for decision in calls["decision"]]
    assert calls["positive"].tolist() == [truth == odd for truth in truths] and truths != called
    for column, names in (("true_class", truths), ("call", called)):
        assert calls[column].tolist() == [name.replace("=<", "'=<") for name in names]
    assert calls["abstained"].tolist() == (calls["assurance_rsde"] < 0.8).tolist()
    marks = {line.get_label(): line.get_xydata() for line in drawn[1].axes[1].lines}
    for label, waves in (("RSDE", calls), ("RSDE abstains", calls.query("abstained == True"))):
        shown = marks[label][marks[label][:, 0].argsort()]
        assert len(shown)
        expected = waves.sort_values("decision")[["decision", "confidence"]]
        np.testing.assert_allclose(shown, expected, rtol=1e-5)

    with browser_page() as page:
        page.goto((tmp_path / "mine.waveforms.html").as_uri())
        text = page.inner_text("body")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
        listed = [row.split("\t") for row in page.locator(".calls tbody tr").all_inner_texts()]
    for words in (f"Class {odd} against well", "40 ms to 60 ms", "21 of the 24"):
        assert words in text
    yes = {True: "yes", False: "no"}
    assert listed == [
        [f"{w.row}", f"{w.patient}", a, b, yes[a == b], f"{w.confidence:.3f}", yes[w.abstained]]
        for w, a, b in zip(calls.itertuples(), truths, called, strict=True)
    ]


def test_real_sets_have_their_published_counts(real_mirror):
    folder = real_mirror / "physionet.org/files/perg-ioba-dataset/1.0.0"
    perg = wave_sets.read_perg(folder, [f"csv/{file.name}" for file in folder.glob("csv/*")])
    assert perg["channels"].shape == (336, 2, 255)
    assert (len(set(perg["people"])), np.sum(perg["labels"] == "normal")) == (304, 106)
    assert set(perg["people"][np.array([3, 49, 154, 271, 329]) - 1]) == {3}
    file = next(real_mirror.glob("archive.ics.uci.edu/**/breast-cancer-wisconsin.data"))
    cells = wave_sets.read_wisconsin(file.parent, [file.name])
    assert (cells["waves"].shape, np.sum(cells["labels"] == "malignant")) == ((683, 9), 239)
