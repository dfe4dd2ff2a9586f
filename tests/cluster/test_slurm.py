"""On the one-node Slurm that `with-slurm` starts. Its GPU is declared, not real."""

import subprocess

import pytest
from project import PUBLISHED_RUNS, ROOT, wait_until

from ecgflow.storage import read_json

pytestmark = pytest.mark.cluster
SLURM = (
    *("--workflow-profile", str(ROOT / "workflow/profiles/slurm")),
    *("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"),
)


@pytest.fixture(autouse=True)
def own_cluster():
    assert "ecgflow-test" in slurm("scontrol", "show", "config"), "run `make test-cluster`"


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def submitted(project):
    """What each of the project's jobs asked for, by rule, in order."""
    jobs = {}
    for line in slurm("scontrol", "--oneliner", "show", "job").splitlines():
        if f"WorkDir={project.folder} " in line:
            job = dict(part.split("=", 1) for part in line.split() if "=" in part)
            rule = next(
                r for r in ("cache", "train", "fit", "summarise", "") if f"rule_{r}" in line
            )
            jobs.setdefault(rule, []).append(job)
    return jobs


def test_a_cancelled_training_is_retried_larger_and_ends_with_the_local_scores(project, reference):
    project.configure({"compute": {"records_per_job": 4, "memory_mb": 3000, "minutes": 10}})
    command = (*project.WORKFLOW[:2], *SLURM, *project.WORKFLOW[2:])
    log = project.folder / "workflow.log"
    with log.open("w") as output, project.started(*command, stdout=output) as workflow:

        def first_epoch():
            assert workflow.poll() is None, log.read_text()
            curves = project.results.glob("runs/beats/.*-modular-*/curves.json")
            return next((read_json(file).get("classifier") for file in curves), None)

        epoch = wait_until(first_epoch)[0]
        slurm("scancel", submitted(project)["train"][0]["JobId"])
        assert workflow.wait(400) == 0, log.read_text()

    assert project.scores().equals(reference.scores())
    (curves,) = project.results.glob("runs/beats/*-modular-*/curves.json")
    assert read_json(curves)["classifier"][0] == epoch
    assert len(project.published()) == PUBLISHED_RUNS

    jobs = submitted(project)
    counts = {rule: len(attempts) for rule, attempts in jobs.items()}
    assert counts == {"cache": 2, "train": 2, "fit": 1, "summarise": 1}
    for rule, attempts in jobs.items():
        for job in attempts:
            assert job.get("TresPerJob") == ("gres:gpu:1" if rule == "train" else None)
            assert job["NumTasks"] == "1"
    asked = [(job["MinMemoryNode"], job["TimeLimit"]) for job in jobs["train"]]
    assert asked == [("3000M", "00:10:00"), ("6000M", "00:20:00")]


def test_a_gpu_job_that_finds_none_fails_and_says_so(project):
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine has a GPU")
    project.run("features")
    project.configure(
        {"compute": {"device": "auto"}, "beats": {"baselines": {"knn-euclidean": None}}}
    )
    project.run(flags=(*SLURM, "--retries", "0"), fails=True)
    (log,) = project.folder.glob("logs/demo/train_beats/*.log")
    assert "asked for a GPU" in log.read_text()


def test_a_full_disk_stops_the_run_and_loses_nothing(project, reference):
    # Here because mounting needs the root and the private mounts that `with-slurm` provides.
    for name in ("data", "work", "results"):
        (project.folder / name).mkdir()
        slurm("mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", name)
    try:
        for name in ("data", "work", "results"):
            assert "No space left on device" in project.run(fails=True)
            slurm("mount", "-o", "remount,size=100m", name)
        project.run()
        assert project.scores().equals(reference.scores())
    finally:
        slurm("umount", "data", "work", "results")
