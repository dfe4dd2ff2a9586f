import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from project import browser_page

from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES
from ecgflow.config.svm import WaveExperiment
from ecgflow.report.figure_data import figure_data
from ecgflow.report.page import Section, _compare, write_results
from ecgflow.report.published import load_paper
from ecgflow.report.spreadsheets import spreadsheet_csv
from ecgflow.report.style import new_figure
from ecgflow.report.summary import SCORE_COLUMNS, Summary
from ecgflow.report.templates import render
from ecgflow.report.verdicts import Estimate, Evidence, assess
from ecgflow.seals import seal
from ecgflow.studies.svm.summary import _published

TUTORIAL = ("ecg5000", "paper", "source-protocol", "balanced_accuracy")


def facts(preset):
    records = {"ecg5000": 5000, "cardiology": 313, "chapman": 10_246}
    return load_config({"preset": preset}).model_dump(mode="json") | {"records": records}


WHOLE_DS2 = {"records_used": {"ds1-ds2": 44}}
PAPER, STANDARD = facts("paper"), facts("standard")


def score_table(study, scores, simulated=False, seed="all", partition="test"):
    rows = [
        (study, experiment, method, variant, partition, "all", seed, metric, *values, simulated)
        for (experiment, method, variant, metric), values in scores.items()
    ]
    return pd.DataFrame([[str(cell) for cell in row] for row in rows], columns=SCORE_COLUMNS)


def assessed(study, words, scores, settings=PAPER, **options):
    paper = load_paper(study)
    (claim,) = (claim for claim in paper.claims if words in claim.title)
    return assess(paper, claim, Evidence(score_table(study, scores, **options), settings, False))


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ((0.97, 0.95, 0.98), "reproduced"),  # The tutorial got 284 of 290.
        ((0.995, 0.99, 1.0), "reproduced"),
        ((0.96, 0.94, 0.979), "not reproduced"),
        ((0.99, "", ""), "not comparable"),
    ],
)
def test_a_value_is_reproduced_if_our_interval_reaches_it(values, verdict):
    assert assessed("anomaly", "tutorial", {TUTORIAL: values}).verdict == verdict


@pytest.mark.parametrize(
    ("options", "reason", "holds"),
    [
        ({"settings": STANDARD}, "Epochs: 12 here; 150 there.", True),
        ({"settings": PAPER | {"records": {"mine": 5000}}}, "Beats: none here; 5000 there.", True),
        ({"simulated": True}, "The data are simulated.", None),
        ({"seed": 0}, "scores.csv has no score", None),
        ({"partition": "validation"}, "scores.csv has no score", None),
    ],
)
def test_a_perfect_score_proves_nothing_unless_it_is_comparable(options, reason, holds):
    found = assessed("anomaly", "tutorial", {TUTORIAL: (1, 1, 1)}, **options)
    assert (found.verdict, found.holds_as_run) == ("not comparable", holds)
    assert reason in " ".join(found.reasons)


@pytest.mark.parametrize(("low", "verdict"), [(0.001, "reproduced"), (0, "not reproduced")])
def test_a_gain_needs_its_paired_interval_above_zero_and_the_papers_data(low, verdict):
    def scores(name):
        return {(name, "clops minus finetune", "main", "average_auc"): (0.02, low, 0.04)}

    found = assessed("continual", "classes, CLOPS beats fine", scores("class"), STANDARD)
    assert found.verdict == verdict
    assert found.checks[0].published == pytest.approx(0.796 - 0.770)
    assert assessed("continual", "new leads", scores("domain")).verdict == verdict
    elsewhere = assessed("continual", "new leads", scores("domain"), STANDARD)
    assert elsewhere.verdict == "not comparable"
    assert "Data: ptb-xl here; cpsc there." in elsewhere.reasons


def test_an_unpaired_difference_has_the_interval_of_independent_normal_errors():
    rng = np.random.default_rng(0)
    draws = rng.normal([0.8, 0.7], [0.03, 0.04], (200_000, 2))
    first, second, gap = (
        Estimate(*np.quantile(values, [0.5, 0.025, 0.975]))
        for values in (*draws.T, draws[:, 0] - draws[:, 1])
    )
    assert first.minus(second) == pytest.approx(gap, abs=1e-3)


@pytest.mark.parametrize("study", STUDIES)
def test_the_paper_preset_meets_every_setting_that_a_comparison_needs(study):
    paper = load_paper(study)
    compared = [*paper.claims, *paper.tables, *(row for one in paper.tables for row in one.rows)]
    needed = {name for one in compared for name in one.needs}
    assert needed | {name for one in compared for name in one.remarks} == set(paper.conditions)
    for name, conditions in paper.conditions.items():
        for condition in (one for one in conditions if one.setting):
            holder = PAPER | WHOLE_DS2
            for part in condition.setting.split("."):  # A misspelt path would read as none.
                holder = (holder[0] if isinstance(holder, list) else holder)[part]
            assert name not in needed or not condition.difference(PAPER | WHOLE_DS2)


def shown(study, scores, settings):
    """The text of a study's published tables and claims."""
    paper, evidence = load_paper(study), Evidence(score_table(study, scores), settings, False)
    section = Section(
        study,
        paper,
        [assess(paper, claim, evidence) for claim in paper.claims],
        SimpleNamespace(
            about={"simulated": False, "notes": [], "pages": {}, "captions": {}}, headline=dict
        ),
        [_compare(paper, table, evidence) for table in paper.tables],
    )
    empty = {"abouts": [], "sources": {}, "libraries": {}, "verdicts": [], "left_out": {}}
    return render(
        "ecgflow.report", "report.html", name="a", warning="", sections=[section], **empty
    )


@pytest.mark.parametrize(
    ("study", "address", "departure", "reason"),
    [
        (
            "beats",
            ("ds1-ds2", "best", "main", "f1_V"),
            {"records_used": {"ds1-ds2": 6}},
            "Records used: 6 here; 44 there.",
        ),
        ("anomaly", TUTORIAL, STANDARD, "Epochs: 12 here; 150 there."),
        ("continual", ("domain", "clops", "main", "average_auc"), STANDARD, "Data: ptb-xl here"),
        (
            "continual",
            ("class", "clops", "main", "average_auc"),
            {"records": {"cardiology": 30}},
            "patients: 30 here",
        ),
        ("svm", ("wisconsin", "grid", "main", "accuracy_unnested"), {"svm": {}}, "Data: none here"),
    ],
)
def test_a_score_stands_beside_published_ones_only_on_their_records_and_protocol(
    study, address, departure, reason
):
    scores = {address: (0.123, 0.1, 0.2)}
    assert "0.123" in shown(study, scores, PAPER | WHOLE_DS2)
    text = shown(study, scores, PAPER | WHOLE_DS2 | departure)
    assert "0.123" not in text
    assert re.search(f"Our scores are left out of [^<]*{reason}", text)


@pytest.mark.parametrize(
    ("source", "positive", "text"),
    [("iris", "virginica", "97.1 ± 0.77"), ("iris", "setosa", "100"), ("mine", "setosa", "none")],
)
def test_the_svm_figure_finds_boardmans_value_by_the_data(source, positive, text):
    run = SimpleNamespace(
        settings={"experiment": WaveExperiment(records=[source], positive=[positive])}
    )
    assert _published(load_paper("svm"), run).removesuffix(" on these data") == text


def test_a_figures_data_is_what_was_drawn():
    figure = new_figure(6, 3)
    left, middle, right = figure.subplots(1, 3)
    left.plot([1, 2], [3, 4], color="red", label="best")
    left.fill_between([1, 2], [2, 3], [5, 7], color="red", alpha=0.2)
    left.axhline(0.5, color="black", label="_chance")
    left.set(title="Curves", xlabel="Epoch")
    left.legend()
    middle.barh(["one", "two"], [4, 6], 0.5, [1, 0], label="found")
    middle.hlines([1.15], [5], [7])
    figure.colorbar(right.imshow([[1, 2], [3, 4]]))
    data = figure_data(figure).astype(object).fillna("")

    def drawn(query, *columns):
        return data.query(query)[list(columns)].to_numpy().tolist()

    assert drawn("kind == 'line'", "title", "x_axis", "series", "x", "y") == [
        ["Curves", "Epoch", "best", 1, 3],
        ["Curves", "Epoch", "best", 2, 4],
        *[["Curves", "Epoch", "chance", "", 0.5]] * 2,
    ]
    assert drawn("kind == 'band'", "series", "y", "y_end") == [["best", 2, 5], ["best", 3, 7]]
    assert drawn("panel == 2", "kind", "series", "y_name", "x", "x_end") == [
        ["segment", "", "two", 5, 7],
        ["bar", "found", "one", 1, 5],
        ["bar", "found", "two", 0, 6],
    ]
    assert drawn("panel > 2", "y", "x", "value") == [[0, 0, 1], [0, 1, 2], [1, 0, 3], [1, 1, 4]]


@given(st.text('=+-@\t\r\n ,"1.aé', max_size=6))
def test_no_text_of_a_csv_is_a_formula(text):
    stored = spreadsheet_csv(pd.DataFrame({"text": [text], "value": [-1.5]}))
    ((cell, value),) = pd.read_csv(io.BytesIO(stored), dtype=str, na_filter=False).to_numpy()
    assert value == "-1.5"
    assert cell.removeprefix("'").split() == text.split()
    if cell.startswith(tuple("=+-@\t\r")):
        float(cell)


def test_the_page_shows_verdicts_and_tables_and_all_its_links_lead_somewhere(tmp_path):
    folder, results = tmp_path / "summary", tmp_path / "results"
    folder.mkdir()
    address = ("wisconsin", "grid", "main", "accuracy_unnested")
    scores = score_table("svm", {address: (0.9, 0.85, 0.95)})
    summary = Summary(folder, {}, simulated=False)
    summary.add_scores(scores, scores.astype(dict.fromkeys(SCORE_COLUMNS[8:11], float)), {})
    figure = new_figure(3, 2)
    figure.subplots().plot([1, 2])
    summary.add_figure("svm-line", figure, "A <b>line</b>.")
    code = {"ecgflow": "1", "git_commit": "none", "git_dirty": False}
    libraries = {"numpy": "2.1", "wfdb": "7.2"}
    summary.finish(
        study="svm",
        key="k",
        simulated=False,
        data={},
        data_version="d",
        code=code,
        libraries=libraries,
    )
    seal(folder, [file for file in folder.rglob("*") if file.is_file()])
    write_results(results, [folder], {}, {}, STANDARD)

    verdicts = pd.read_csv(results / "verdicts.csv")
    assert set(verdicts["study"]) == set(STUDIES)
    assert verdicts.query("verdict != 'not comparable'")[
        ["bound", "value"]
    ].to_numpy().tolist() == [[0.969, 0.9]]
    with browser_page() as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto((results / "report.html").as_uri())
        assert "lies below 0.969: fails" in page.inner_text("article.not-reproduced")
        row = page.inner_text("table.comparison tbody tr").split()
        assert " ".join(row[:8]) == "Wisconsin 0.969 ± 0.0018 0.900 0.850 to 0.950"
        assert "A <b>line</b>." in page.inner_text("figcaption")
        assert page.locator("h2").all_inner_texts()[-3:] == ["Data", "Versions", "Citations"]
        assert "numpy 2.1, wfdb 7.2." in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
        assert {"figures/svm-line.pdf", "figures/svm-line.csv", "#svm_claims"} <= set(links)
        for link in links:
            assert page.locator(link).count() == 1 if link[0] == "#" else (results / link).exists()
