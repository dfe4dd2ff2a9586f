import shutil
import subprocess

import numpy as np
import pandas as pd
import psutil
import pytest
import requests
from mlflow import MlflowClient
from playwright.sync_api import expect
from project import PUBLISHED_RUNS, browser_page, free_port, jobs_in, wait_for_server, wait_until

from ecgflow.storage import draft_of, read_json, write_json

PREDICT = """
import sys, mlflow
from ecgflow.cache.load import RecordCache
cache = RecordCache(sys.argv[2])
beats = {name: cache[name] for name in ("window", "betti", "spectrum", "features")}
mlflow.pyfunc.load_model(sys.argv[1]).predict(beats).to_csv("predicted.csv")
"""


# Forked, so that the imports are paid for once and the jobs really do start together.
AT_ONCE = """
import multiprocessing, pathlib, sys
import mlflow.store.tracking.sqlalchemy_store
from ecgflow.tracking.publish import publish
shared, *own = map(pathlib.Path, sys.argv[1:])
fork = multiprocessing.get_context("fork")
jobs = [fork.Process(target=publish, args=[[folder, shared]]) for folder in own]
for job in jobs: job.start()
for job in jobs: job.join()
assert [job.exitcode for job in jobs] == [0] * 16
"""


def run_of(runs, method):
    (run,) = (run for run in runs if run.data.params.get("method") == method)
    return run


def forget_store(project):
    (project.folder / "mlflow.db").unlink()
    shutil.rmtree(project.folder / "mlruns")


def test_a_run_has_what_the_compare_view_needs(reference):
    runs, client = reference.published(), reference.client()
    network = run_of(runs, "modular")
    assert network.info.run_name.startswith("detection modular split 0 seed 0")
    assert network.data.params["training.epochs"] == "12"
    curves = {"classifier/loss", "classifier/validation_balanced_accuracy", "autoencoder/loss"}
    assert curves <= set(network.data.metrics)
    row = "method == 'modular' and variant == 'main' and partition == 'test' and seed == '0'"
    scores = reference.scores().query(row).set_index("metric")["value"]
    assert network.data.metrics["test_f1_abnormal"] == pytest.approx(
        scores["f1_abnormal"], abs=1e-6
    )
    assert [source.dataset.name for source in network.inputs.dataset_inputs] == ["clinic"]
    assert len(network.data.tags["data_version"]) == 12
    assert "confusion.png" in {file.path for file in client.list_artifacts(network.info.run_id)}
    figures = client.list_artifacts(run_of(runs, "summary").info.run_id, "figures")
    assert "figures/beats-filtration.png" in {file.path for file in figures}


def test_a_moved_project_recomputes_nothing_and_its_model_still_loads(finished):
    assert jobs_in(finished.run()) == {"publish"}
    assert len(finished.published()) == PUBLISHED_RUNS
    run = finished.client().get_run(run_of(finished.published(), "modular").info.run_id)
    model = finished.client().get_logged_model(run.outputs.model_outputs[0].model_id)
    for location in (run.info.artifact_uri, model.artifact_location):
        assert location.startswith(finished.folder.as_uri())

    (file,) = finished.results.glob("runs/beats/*-modular-*/predictions.parquet")
    saved = pd.read_parquet(file).query("variant == 'main'")
    record = saved["record"].iloc[0]
    (cache,) = finished.folder.glob(f"work/demo/caches/{record}/[!.]*")
    finished.call("python", "-c", PREDICT, model.model_uri, str(cache))
    expected = saved.query("record == @record")["p_normal"]
    np.testing.assert_allclose(pd.read_csv("predicted.csv")["normal"], expected, atol=1e-5)


def test_sixteen_jobs_ending_at_once_on_an_empty_store(finished):
    forget_store(finished)
    (run,) = finished.results.glob("runs/beats/detection-knn-*")
    jobs = (f"results/job{number}/runs/beats/{run.name}" for number in range(16))
    copies = [shutil.copytree(run, folder) for folder in jobs]
    finished.call("python", "-c", AT_ONCE, run, *copies)
    names = sorted(run.data.tags["name"] for run in finished.published())
    assert names == sorted(["demo", *(f"job{number}" for number in range(16))])


@pytest.mark.slow
def test_a_server_that_was_down_catches_up(finished, tmp_path):
    forget_store(finished)
    port = free_port()
    server = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    finished.configure({"beats": {"training": {"epochs": 1}}})
    output = finished.run(env=server)
    assert "Not published" in output
    assert "Finished detection modular" in output
    command = (
        *("mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"),
        *("--backend-store-uri", f"sqlite:///{tmp_path}/server.db"),
        *("--artifacts-destination", str(tmp_path / "artifacts")),
    )
    with finished.started(*command, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}):
        wait_for_server(server["MLFLOW_TRACKING_URI"])
        assert jobs_in(finished.run(env=server)) == {"publish"}
        runs = finished.published(MlflowClient(server["MLFLOW_TRACKING_URI"]))
        assert [run.info.status for run in runs] == ["FINISHED"] * PUBLISHED_RUNS
    assert len(list(tmp_path.glob("artifacts/**/weights.safetensors"))) == 1
    assert not (finished.folder / "mlflow.db").exists()


def test_the_ui_shows_a_run_as_it_trains_and_stops_cleanly(finished):
    forget_store(finished)
    (run,) = finished.results.glob("runs/beats/detection-modular-*")
    draft, curves = run.rename(draft_of(run)), read_json(draft_of(run) / "curves.json")
    write_json(draft / "curves.json", {"classifier": curves["classifier"][:3]})
    url = f"http://127.0.0.1:{(port := free_port())}"
    with finished.started("ecgflow", "ui", "--port", str(port)) as ui:
        wait_for_server(url)
        client = MlflowClient(url)
        live = run_of(finished.published(client), "modular").info
        assert live.status == "RUNNING"
        assert len(client.get_metric_history(live.run_id, "classifier/loss")) == 3
        write_json(draft / "curves.json", curves)
        draft.rename(run)
        wait_until(lambda: client.get_run(live.run_id).info.status == "FINISHED", pause=0.3)
        assert len(client.get_metric_history(live.run_id, "classifier/loss")) == 12
        figure = {"run_uuid": live.run_id, "path": "confusion.png"}
        assert requests.get(f"{url}/get-artifact", figure, timeout=30).content[1:4] == b"PNG"

        children = psutil.Process(ui.pid).children(recursive=True)
        listening = [c for p in children for c in p.net_connections() if c.status == "LISTEN"]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        assert "try --port" in finished.call("ecgflow", "ui", "--port", str(port), fails=True)
        if shutil.which("chromium"):
            with browser_page() as page:
                page.route(lambda address: not address.startswith(url), lambda route: route.abort())
                page.goto(f"{url}/#/experiments/{live.experiment_id}/runs")
                expect(page.get_by_text(live.run_name).first).to_be_attached(timeout=90_000)
        ui.terminate()
        assert ui.wait(60) == 0
        wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in children), 30)


def test_the_report_opens_offline_and_keeps_markup_as_text(reference):
    with browser_page() as page:
        problems, addresses = [], []
        page.on("console", problems.append)
        page.on("request", lambda request: addresses.append(request.url))
        page.goto((reference.results / "report.html").as_uri())
        expect(page.get_by_role("cell", name="Clinic <b>one</b>")).to_be_visible()
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 4
    assert min(widths) > 300
    assert not problems
    assert all(address.startswith(("file:", "data:")) for address in addresses)


def test_help_imports_nothing_heavy(project):
    output = project.call(
        "ecgflow", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}, stdin=subprocess.DEVNULL
    )
    assert "Usage" in output
    assert not {"numpy", "mlflow", "torch", "pydantic"} & set(output.split())
