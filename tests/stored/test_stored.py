"""What commit 22cb36c stored still opens, and gives the answers that it gave. See make.py."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import requests
from mlflow import MlflowClient
from project import Project, free_port, wait_for_server
from stored.questions import QUESTIONS, rebuilt, run_folder

from ecgflow.errors import EcgflowError
from ecgflow.models.autoencoders import load_autoencoder
from ecgflow.models.classifiers import load_classifier
from ecgflow.storage import read_json

# MLflow warns of its own type hints as `pyfunc` is imported.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:mlflow")


@pytest.fixture(autouse=True)
def in_old_project(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("22cb36c.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_as_before(table, question):
    before = pd.DataFrame(read_json(Path("answers.json"))[question])
    assert len(before)
    # Another CPU may round the last printed digit otherwise.
    pd.testing.assert_frame_equal(table, before, check_dtype=False, rtol=0, atol=0.002)


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_answer_is_the_same(question):
    assert_as_before(QUESTIONS[question](), question)


def test_an_autoencoder_loads_once_it_is_told_its_length():
    with pytest.raises(EcgflowError, match="give `length`"):
        load_autoencoder(run_folder("mitdb-best"))
    assert_as_before(rebuilt(load_autoencoder(run_folder("mitdb-best"), 100)), "autoencoder")


def test_a_model_saved_anew_is_checked_when_it_is_fetched_from_mlflow():
    for file in Path("mlruns").glob("beats/models/**/weights.safetensors"):
        load_classifier(file.parent).save(file.parent)
        file.write_bytes(file.read_bytes()[:-4096] + bytes(4096))
    for question in ("annotate from the registry", "pyfunc modular"):
        with pytest.raises(EcgflowError, match="does not match the SHA-256"):
            QUESTIONS[question]()


def test_the_ui_shows_each_run_once_with_its_metrics_and_files():
    with closing(sqlite3.connect("mlflow.db")) as database:
        ids = sorted(row[0] for row in database.execute("SELECT run_uuid FROM runs"))
    url = f"http://127.0.0.1:{(port := free_port())}"
    with Project(Path.cwd()).started("ecgflow", "ui", "--port", str(port)):
        wait_for_server(url)
        client = MlflowClient(url)
        runs = client.search_runs([one.experiment_id for one in client.search_experiments()])
        assert sorted(run.info.run_id for run in runs) == ids
        for run in runs:
            file = {"run_uuid": run.info.run_id, "path": "result.json"}
            result = requests.get(f"{url}/get-artifact", file, timeout=30).json()
            assert result["metrics"].items() <= run.data.metrics.items()
