import shutil
import tarfile
from pathlib import Path

import pytest
from mlflow import MlflowClient

from ecgflow.report import summary
from ecgflow.seals import seal
from ecgflow.storage import write_json
from ecgflow.tracking.receipts import DATABASE
from ecgflow.tracking.store import experiment_id, local_uri, open_store
from ecgflow.tracking.ui import try_publish


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """An old project's, since a new one takes seconds to make."""
    folder = tmp_path_factory.mktemp("store")
    with tarfile.open(Path(__file__).parents[1] / "stored" / "22cb36c.tar.xz") as archive:
        archive.extractall(folder, [m for m in archive if m.name.endswith(".db")], filter="data")
    return folder / DATABASE


def test_each_folder_of_one_process_has_its_own_store(database, tmp_path, monkeypatch):
    for name in ("plain", "a b?mode=ro #%20 100% é"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        shutil.copyfile(database, DATABASE)
        with open_store() as client:
            assert client.get_experiment_by_name("new") is None
            experiment_id(client, "new")
        assert {file.name for file in Path().glob("[!.]*")} == {"mlflow.db", "mlruns"}


def test_a_failing_artifact_store_is_a_warning(database, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    server = local_uri(Path(shutil.copyfile(database, "server.db")))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    (blocked := tmp_path / "artifacts").write_text("A file, where a folder should be.")
    MlflowClient(server).create_experiment("new", (blocked / "new").as_uri())
    (folder := Path("results/demo/summaries/new-1")).mkdir(parents=True)
    about = {"format": 1, "study": "new", "key": "1", "made": 1, "simulated": True}
    about |= {"code": dict.fromkeys(["git_dirty", "git_commit", "ecgflow"], "0")}
    write_json(folder / summary.ABOUT, about | {"data_version": "1", "data": {}, "headline": []})
    (folder / "scores.csv").write_text("scores")
    seal(folder, list(folder.iterdir()))
    assert try_publish([folder]) is None
    assert "its artifact store" in caplog.text
    blocked.unlink()
    assert try_publish([folder]) == 1
