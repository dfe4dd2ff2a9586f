"""Snakemake's own flags, as its users would try them."""

import re
import shutil

import pytest
from project import BIN, CLINIC, PUBLISHED_RUNS, ROOT, SCORES, Project, jobs_in

from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES
from ecgflow.pipeline.plan import Plan
from ecgflow.storage import read_json

NO_NETWORK = {"beats": {"networks": {"modular": None}}}
MODELS = """
import os, time
from pathlib import Path
from torch import nn

class Net(nn.Linear):
    def __init__(self, shapes, classes, company=1, fails=False):
        super().__init__(shapes["features"][0], classes)
        if fails:
            raise RuntimeError("on purpose")
        Path(f"card {os.environ['CUDA_VISIBLE_DEVICES']} of {os.getpid()}").touch()
        deadline = time.monotonic() + 60
        while len(list(Path().glob("card *"))) < company and time.monotonic() < deadline:
            time.sleep(0.01)

    def forward(self, batch):
        return super().forward(batch["features"].tanh())
"""


def with_own_network(project, seeds=(0,), **params):
    (project.folder / "nets.py").write_text(MODELS)
    own = {"model": "nets.Net", "params": params, "training": {"epochs": 1}}
    experiments = {"detection": {"seeds": list(seeds)}}
    project.configure({"beats": {"networks": {"own": own}, "experiments": experiments}})


def started(project, method):
    (file,) = project.results.glob(f"runs/beats/detection-{method}-split*/run.json")
    return read_json(file)["started"]


def test_an_empty_folder_names_each_run_without_fetching_anything(tmp_path):
    empty, plan = Project(tmp_path), Plan(load_config({"preset": "standard"}))
    plan.pending = set(plan.sources)
    runs = [run for name in STUDIES for run in plan.study(name).runs]
    assert len(runs) > 400
    standard = ("--config", "preset=standard")
    listed = empty.call("ecgflow", "run", "-n", *standard)
    named = re.findall(r"^Due: (.*): it has not run yet$", listed, re.MULTILINE)
    assert sorted(named) == sorted(f"{run.study} {run.title}" for run in runs)
    assert jobs_in(listed) >= {"fetch_source", "cache_records", *(f"train_{s}" for s in STUDIES)}

    nodes = [
        {name: value.split("+") for name, value in re.findall(r"\\n(\w+): ([^\\]+)", label)}
        for label in re.findall(
            r'label = "(.*?)"', empty.call("ecgflow", "run", "--dag", *standard)
        )
    ]
    shown = {
        (node["experiment"][0], method, int(seed))
        for node in nodes
        if node.keys() >= {"experiment", "method", "seed"}
        for method in node["method"]
        for seed in node["seed"]
    }
    # Snakemake leaves out of a node what it shares with the nodes before it.
    assert shown >= {(r.experiment, r.method, r.seed) for r in runs if not r.needs}
    assert [file.name for file in tmp_path.iterdir()] == [".snakemake"]


@pytest.mark.slow
def test_until_stops_and_files_are_targets(project):
    project.configure(NO_NETWORK)
    (run,) = project.plan().study("beats").runs
    assert "Due: beats detection knn-euclidean split 0 seed 0" in project.run(flags=["-n"])
    output = project.run(flags=["--until", "fit_baselines"])
    assert jobs_in(output) == {"fetch_source", "cache_records", "fit_baselines"}
    assert "Nothing to be done" in project.run(f"{run.folder}/contents.json")
    names = ("filtration.pdf", "mean-curves.png")
    figures = [f"results/demo/figures/beats-{name}" for name in names]
    assert jobs_in(project.run(*figures, SCORES)) == {"summarise", "figure", "write_report"}
    assert all((project.folder / file).stat().st_size > 1000 for file in figures)
    assert set(project.scores()["method"]) == {"knn-euclidean"}
    assert "Nothing to be done" in project.run(*figures, SCORES)
    other = f"{run.folder}/contents.json".replace(run.key, "0" * 12)
    assert "This config does not make" in project.run(other, fails=True)


def test_forcing_a_rule_trains_again_and_keeps_the_users_notes(finished):
    scores, before = finished.scores(), [started(finished, m) for m in ("modular", "knn-*")]
    (notes,) = (
        run / "notes.txt" for run in finished.results.glob("runs/beats/detection-modular-*")
    )
    notes.write_text("Mine.")
    output = finished.run(flags=["--forcerun", "train_beats"])
    assert jobs_in(output) == {"train_beats", "summarise", "write_report", "publish"}
    assert started(finished, "modular") > before[0]
    assert started(finished, "knn-*") == before[1]
    assert finished.scores().equals(scores)
    assert notes.read_text() == "Mine."
    names = [run.info.run_name for run in finished.published()]
    assert (len(names), sum("(replaced)" in name for name in names)) == (PUBLISHED_RUNS + 2, 2)

    # Progress reaches the terminal and the log alike.
    (log,) = finished.folder.glob("logs/demo/train_beats/*.log")
    line = r"detection modular split 0 seed 0.*epoch 12/12.*loss \d.*left"
    assert re.search(line, output) and re.search(line, log.read_text())
    (benchmark,) = finished.folder.glob("logs/demo/train_beats/*.tsv")
    assert "max_rss" in benchmark.read_text()


def test_forceall_rebuilds_shards_and_batches(finished):
    everything = jobs_in(finished.run(flags=["-n", "--forceall"]))
    assert everything >= {"fetch_source", "cache_records", "train_beats", "summarise", "publish"}
    # Their keys are the same, so nothing is trained again.
    again = finished.run("beats", flags=["-n", "--forcerun", "cache_records"])
    assert jobs_in(again) == {"cache_records", "publish"}
    caches, fitted = finished.written("work/**/symbol.npy"), started(finished, "knn-*")
    finished.run(flags=["--forceall", "--until", "fit_baselines"])
    assert not finished.written("work/**/symbol.npy").items() & caches.items()
    assert started(finished, "knn-*") > fitted
    # The summary is of the earlier fit, and knows it.
    assert jobs_in(finished.run(flags=["-n"])) == {"summarise", "write_report", "publish"}


def test_keep_going_finishes_the_studies_that_a_failure_spares(finished):
    absent = CLINIC | {"url": "https://absent.invalid/files"}
    pca = {"model": "sklearn.decomposition.PCA"}
    experiment = {"records": ["absent:even"], "test_records": ["absent:odd"]}
    experiments = {"ecg5000": None, "mitdb": None, "own": experiment | {"baselines": {"pca": pca}}}
    finished.configure(
        {
            "data": {"sources": {"absent": "all"}, "catalog": {"absent": absent}},
            "anomaly": {"experiments": experiments, "monitors": {"vfdb": None}},
            "beats": {"scoring": {"resamples": 101}},
        }
    )
    output = finished.run(fails=True)
    assert "Cannot read absent's list of files" in output
    assert not jobs_in(output)
    output = finished.run(flags=["--keep-going"], fails=True)
    assert "Cannot read absent's list of files" in output
    assert jobs_in(output) == {"fetch_source", "summarise"}
    assert set(finished.scores()["study"]) == {"beats"}
    assert len(finished.published()) == PUBLISHED_RUNS + 1


def test_a_failure_names_its_run_and_mlflow_marks_it(finished):
    with_own_network(finished, fails=True)
    output = finished.run(fails=True)
    assert "The run detection own split 0 seed 0 failed" in output
    assert "on purpose" in output
    status = {run.data.params["method"]: run.info.status for run in finished.published()}
    assert (status["own"], status["modular"]) == ("FAILED", "FINISHED")
    assert not list(finished.results.glob("runs/beats/detection-own-*"))


def test_summary_report_and_lint(finished):
    (run,) = finished.results.glob("runs/beats/detection-modular-*")
    (finished.results / "scores.csv").write_text("Edited.")
    rows = [line.split("\t") for line in finished.run(flags=["--summary"]).splitlines()]
    plans = {row[0]: (row[2], row[-1]) for row in rows if len(row) == 6}
    seal = str(run.relative_to(finished.folder) / "contents.json")
    assert plans[seal] == ("train_beats", "no update")
    assert plans[SCORES] == ("write_report", "update pending")

    finished.run(flags=["--report", "snakemake.html"])
    page = (finished.folder / "snakemake.html").read_text("utf-8")
    figures = [file.name for file in finished.results.glob("figures/*.png")]
    assert len(figures) == 4 and all(name in page for name in figures)

    advice = re.findall(r"^ +\* (.*)$", finished.run(flags=["--lint"], fails=True), re.MULTILINE)
    assert set(advice) == {"Specify a conda environment or container for each rule.:"}


def test_resources_for_a_rule_that_does_not_exist_are_refused(project):
    output = project.run(flags=["-n", "--set-resources", "train_networks:gpu=1"], fails=True)
    assert "train_networks, which is no rule" in output


def test_local_gpus_are_counted_and_each_job_sees_its_own(finished):
    with_own_network(finished, seeds=(0, 1), company=2)
    finished.configure({"compute": {"device": "auto", "runs_per_job": 1}})
    finished.configure({"beats": {"networks": {"modular": None}}})
    output = finished.run(flags=["--until", "train_beats"], env={"CUDA_VISIBLE_DEVICES": "105,107"})
    assert re.search(r"Provided resources:.* gpu=\D*2", output)
    assert sorted(file.name.split()[1] for file in finished.folder.glob("card *")) == ["105", "107"]


def test_cluster_generic_submits_each_job_with_its_resources(finished, tmp_path):
    (qsub := tmp_path / "qsub").write_text(
        f'#!/bin/bash\necho "$*" >> {tmp_path}/submitted\nbash "${{@: -1}}" >&2\necho $$\n'
    )
    qsub.chmod(0o755)
    scores = finished.scores()
    shutil.rmtree(finished.results / "runs")
    profile = ("--workflow-profile", str(ROOT / "workflow/profiles/pbs"))
    flags = (*profile, "--seconds-between-status-checks", "1", "--retries", "0")
    finished.run(SCORES, flags=flags, env={"PATH": f"{tmp_path}:{BIN}:/usr/bin:/bin"})
    assert finished.scores().equals(scores)
    asked = re.findall(
        r"mem=4000mb:ngpus=(\d) .*snakejob\.(\w+)", (tmp_path / "submitted").read_text()
    )
    assert sorted(asked) == [("0", "fit_baselines"), ("0", "summarise"), ("1", "train_beats")]
