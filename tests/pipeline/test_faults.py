import os
import resource
import shutil
import signal
import subprocess

import pytest
from project import ADDRESS, PUBLISHED_RUNS, SCORES, jobs_in, wait_until

from ecgflow.data.simulate import write_listing
from ecgflow.errors import EcgflowError
from ecgflow.models.classifiers import load_classifier
from ecgflow.storage import read_json

NETWORK_DRAFT = "results/demo/runs/beats/.*-modular-*.partial"


def assert_published_once(project):
    runs = project.published()
    assert [run.info.status for run in runs] == ["FINISHED"] * PUBLISHED_RUNS
    (network,) = (run for run in runs if run.data.params["method"] == "modular")
    curve = project.client().get_metric_history(network.info.run_id, "classifier/loss")
    assert sorted(point.step for point in curve) == list(range(1, 13))
    assert len(project.client().search_logged_models([network.info.experiment_id])) == 2


def test_kill_9_at_every_stage_loses_nothing(project, publisher, reference):
    def kill_at(pattern, ready=lambda file: True):
        with project.started(*project.WORKFLOW) as process:
            wait_until(
                lambda: process.poll() is not None or any(map(ready, project.folder.glob(pattern)))
            )
            assert process.poll() is None
            os.killpg(process.pid, signal.SIGKILL)

    project.configure({"mirror": publisher.url})
    publisher.faults = {"sim0000.dat": ["stall"]}
    kill_at("data/demo/*/.sim0000.dat.partial", lambda file: file.stat().st_size)
    kill_at("work/demo/caches/*/*/.*.partial/signal.npy")
    assert max(start for name, start in publisher.requests if name == "sim0000.dat") > 0
    kill_at(f"{NETWORK_DRAFT}/curves.json", lambda file: "classifier" in read_json(file))
    (curves,) = project.folder.glob(f"{NETWORK_DRAFT}/curves.json")
    first_epoch = read_json(curves)["classifier"][0]
    kill_at(".mlflow.db.partial")
    kill_at("mlruns/beats/*/artifacts/confusion.png")
    project.run()

    assert project.scores().equals(reference.scores())
    (curves,) = project.results.glob("runs/beats/*-modular-*/curves.json")
    assert read_json(curves)["classifier"][0] == first_epoch
    assert_published_once(project)


def test_two_workflows_in_one_folder_take_turns(project, reference):
    with (
        project.started(*project.WORKFLOW, stdout=subprocess.PIPE) as first,
        project.started(*project.WORKFLOW, stdout=subprocess.PIPE) as second,
    ):
        outputs = [process.communicate(timeout=400)[0] for process in (first, second)]
    assert [first.returncode, second.returncode] == [0, 0], outputs
    assert sum("Waiting for another workflow" in output for output in outputs) == 1
    assert project.scores().equals(reference.scores())
    assert_published_once(project)


@pytest.mark.slow
def test_a_write_that_finds_no_room_leaves_nothing_half_done(project, reference):
    def limit(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    for target, size in (("fetch", 40_000), ("features", 60_000), (SCORES, 300_000)):
        assert "File too large" in project.run(target, fails=True, preexec_fn=limit(size))
        project.run(target)
    assert project.scores().equals(reference.scores())


def test_cut_and_deleted_files_are_rebuilt_without_training_again(finished):
    cut = [
        next(finished.folder.glob("data/demo/*/sim0001.dat")),
        next(finished.folder.glob("work/demo/caches/*/sim0002/*/window.npy")),
        finished.results / "scores.csv",
    ]
    edited = next(finished.folder.glob("work/demo/caches/*/sim0004/*/symbol.npy"))
    deleted = next(finished.folder.glob("work/demo/caches/*/sim0003/*/betti.npy"))
    whole = {file: file.read_bytes() for file in [*cut, edited, deleted]}
    edited.write_bytes(whole[edited][:-4] + "F".encode("utf-32-le"))
    for file in cut:
        file.write_bytes(whole[file][:200])
    shutil.rmtree(deleted.parent)
    output = finished.run("features", SCORES)
    assert jobs_in(output) == {"fetch_source", "cache_records", "write_report"}
    assert {file: file.read_bytes() for file in whole} == whole


def test_zeros_in_the_weights_are_refused_and_make_the_run_due(finished, mirror):
    (weights,) = finished.results.glob("runs/beats/*-modular-*/weights.safetensors")
    with weights.open("r+b") as file:
        file.seek(weights.stat().st_size // 2)
        file.write(bytes(4096))
    with pytest.raises(EcgflowError, match="damaged"):
        load_classifier(weights.parent)
    output = finished.run(flags=["-n"])
    assert "seed 0: weights.safetensors is damaged" in output
    assert jobs_in(output) == {"train_beats", "summarise", "write_report", "publish"}


def test_a_malformed_record_stops_the_run_until_it_is_excluded(project, mirror, tmp_path):
    source = shutil.copytree(mirror, tmp_path / "mirror") / ADDRESS
    (source / "sim0004.hea").write_text("sim0004 two signals\n")
    write_listing(source)
    project.configure(
        {"mirror": str(tmp_path / "mirror"), "beats": {"networks": {"modular": None}}}
    )
    assert "clinic/sim0004 is malformed: cannot read its header" in project.run(fails=True)
    assert not (project.results / "scores.csv").exists()
    project.configure({"data": {"exclude": {"clinic/sim0004": "<i>bad</i> header"}}})
    project.run(SCORES)
    report = (project.results / "report.html").read_text("utf-8")
    assert "<td>clinic/sim0004</td><td>&lt;i&gt;bad&lt;/i&gt; header</td>" in report


def test_a_job_whose_plan_has_changed_writes_nothing(finished):
    step = (
        "python",
        "-m",
        "ecgflow.cli.steps",
        "demo",
        "train_beats",
        "results/demo/runs/beats/detection-modular-split0-seed0-0123456789ab/contents.json",
    )
    assert "changed after this job was planned" in finished.call(*step, fails=True)
