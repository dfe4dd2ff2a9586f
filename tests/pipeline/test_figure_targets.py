import shutil
from pathlib import Path

import pytest
from project import jobs_in

from ecgflow.errors import EcgflowError
from ecgflow.pipeline import current

FILTRATION = current.files_of(Path("figures/beats-filtration.pdf"))


def test_a_figure_is_rebuilt_alone_and_without_training(finished):
    # A study whose data is not even fetched must stay out of it.
    sources = {"sklearn-digits": "all"}
    finished.configure({"explorer": {"heartbeats": None}, "data": {"sources": sources}})
    file = finished.results / "figures/beats-filtration.csv"
    data, before = file.read_bytes(), finished.written("results/demo/**/*.p*")
    file.write_bytes(data.replace(b"line", b"LINE"))
    shutil.rmtree(finished.plan().study("beats").folder)
    output = finished.run("results/demo/figures/beats-filtration.pdf")
    assert jobs_in(output) == {"summarise", "figure"}
    assert file.read_bytes() == data
    changed = dict(finished.written("results/demo/**/*.p*").items() - before.items())
    assert {path.stem for path in changed if "summaries" not in path.parts} == {file.stem}
    assert current.is_placed(finished.plan(), *current.files_of(file))


def test_a_figure_of_other_results_spoils_the_reports_seal_and_a_typo_is_named(finished):
    plan = finished.plan()
    current.place(plan, *FILTRATION)
    assert current.report_is_current(plan, ["beats"])
    with pytest.raises(EcgflowError, match="the nearest is 'beats-filtration'"):
        current.place(plan, "beats", ["figures/beats-filtraton.pdf"])

    finished.configure({"beats": {"scoring": {"resamples": 101}}})
    other = finished.plan()
    shutil.copytree(plan.study("beats").folder, other.study("beats").folder)
    (other.study("beats").folder / FILTRATION[1][0]).write_text("Of other results.")
    current.place(other, *FILTRATION)
    assert not current.report_is_current(plan, ["beats"])
