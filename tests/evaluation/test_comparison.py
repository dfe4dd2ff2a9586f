import sys

import pandas as pd
import pytest

import ecgflow.studies
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.comparison import compare
from ecgflow.evaluation.predictions import SavedRun

METRICS = """
from ecgflow.evaluation.comparison import Scorer
from ecgflow.evaluation.metrics import weighted_ratio


def errors(rows, unit, weights):
    return {"error": weighted_ratio((rows["guess"] - rows["age"]).abs(), None, unit, weights)}


def scorer(rows, own_experiment):
    return Scorer(["age"], errors, "error")
"""


def saved(folder, study, errors):
    folder.mkdir()
    rows = pd.DataFrame({"patient": list("pqr"), "age": [30, 50, 70]})
    rows.assign(guess=rows["age"] + errors).to_parquet(folder / "predictions.parquet")
    names = {"study": study, "experiment": "e", "method": folder.name, "title": folder.name}
    return [SavedRun(folder, names | {"split": 0, "seed": 0, "settings": {}, "simulated": False})]


def test_a_new_study_is_compared_by_its_own_metrics_module(tmp_path, monkeypatch):
    (study := tmp_path / "ages").mkdir()
    (study / "__init__.py").touch()
    (study / "metrics.py").write_text(METRICS)
    monkeypatch.setattr(ecgflow.studies, "__path__", [*ecgflow.studies.__path__, str(tmp_path)])
    a, b = saved(tmp_path / "a", "ages", [3, -12, 21]), saved(tmp_path / "b", "ages", [1, 10, -19])
    result = compare(a, b)
    del sys.modules["ecgflow.studies.ages"], sys.modules["ecgflow.studies.ages.metrics"]
    assert result.overall.set_index("metric").loc["error"].tolist() == pytest.approx(
        [12, 10, 2, 2, 2]
    )
    assert result.patients["a"].tolist() == [3, 12, 21]


@pytest.mark.parametrize("study", ["explorer", "absent"])
def test_a_study_without_a_scorer_is_refused(tmp_path, study):
    runs = saved(tmp_path / "a", study, [0, 0, 0])
    with pytest.raises(EcgflowError, match=f"Runs of {study} cannot be compared"):
        compare(runs, runs)
