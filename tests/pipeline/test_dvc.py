import json
import shutil

import pytest
import yaml
from project import CLINIC, PUBLISHED_RUNS, ROOT, SMALL, Project, jobs_in

from ecgflow.config.load import merge, read_yaml
from ecgflow.data.local_copy import sha256

TRACKED = "Snakefile dvc.yaml params.yaml .gitignore .dvcignore .dvc/config .dvc/.gitignore"
BALANCED = "beats.detection.modular.balanced_accuracy"


def commit(project):
    project.call("git", "add", "--all")
    project.call("git", "commit", "--message", "Record results")
    return project.call("git", "rev-parse", "HEAD").strip()


@pytest.fixture
def checkout(tmp_path, mirror, monkeypatch):
    """A copy of this repository whose `standard` preset is small, with a local remote."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "ecgflow tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")
    monkeypatch.setenv("ECGFLOW_MIRROR", str(mirror))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site-cache"))
    project = Project(tmp_path / "my project")
    for name in ("src", "workflow", "config"):
        shutil.copytree(ROOT / name, project.folder / name)
    (project.folder / ".dvc").mkdir()
    for name in [*TRACKED.split(), "profiles"]:
        shutil.copy(ROOT / name, project.folder / name, follow_symlinks=False)
    small = merge(read_yaml(ROOT / "config" / "demo.yaml"), SMALL)
    (project.folder / "config" / "standard.yaml").write_text(yaml.safe_dump(small))
    project.configure({"preset": "standard"}, "params.yaml")
    project.call("git", "init")
    project.call("dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    return project


def cloned(checkout, name):
    checkout.call("git", "clone", ".", f"../{name}")
    clone = Project(checkout.folder.with_name(name))
    clone.call("dvc", "pull")
    return clone


def test_repro_push_pull_diffs_and_experiments(checkout):
    first_commit = commit(checkout)
    checkout.call("dvc", "repro")
    commit(checkout)
    checkout.call("dvc", "push")

    clone = cloned(checkout, "a clone")
    assert "up to date" in clone.call("dvc", "status")
    workflow = ("snakemake", "--cores", "2", "--config", "preset=standard")
    assert jobs_in(clone.call(*workflow, env={"ECGFLOW_MIRROR": "nowhere"})) == {"publish"}
    assert clone.scores("standard").equals(checkout.scores("standard"))
    commits = [run.data.tags["mlflow.source.git.commit"] for run in clone.published()]
    assert commits == [first_commit] * PUBLISHED_RUNS

    # A temporary copy has none of Snakemake's records, and file times that look up to date.
    change = "config/standard.yaml:beats.training.epochs=1"
    output = clone.call("dvc", "exp", "run", "--temp", "--name", "short", "-S", change)
    assert jobs_in(output) == {"train_networks", "summarise", "write_report", "publish"}
    clone.call("dvc", "exp", "apply", "short")
    assert "beats.training.epochs" in clone.call("dvc", "params", "diff")
    changed = json.loads(clone.call("dvc", "metrics", "diff", "--json"))
    assert list(changed["results/standard/metrics.json"]) == [BALANCED]
    clone.call("dvc", "plots", "diff")
    assert (clone.folder / "dvc_plots" / "index.html").read_text().count(BALANCED) >= 2

    with (checkout.folder / "src/ecgflow/studies/beats/train/baseline.py").open("a") as source:
        source.write("# An edit.\n")
    output = checkout.call("dvc", "repro")
    assert jobs_in(output) == {"fit_baselines", "summarise", "write_report", "publish"}


def test_restricted_data_reaches_neither_the_remote_nor_mlflow(checkout, tmp_path):
    restricted = {"data": {"catalog": {"clinic": CLINIC | {"redistributable": False}}}}
    checkout.configure(restricted, "config/standard.yaml")
    commit(checkout)
    checkout.call("dvc", "repro")
    commit(checkout)
    checkout.call("dvc", "push")

    def contents(folder, pattern="*"):
        return {sha256(file) for file in folder.rglob(pattern) if file.is_file()}

    private = contents(checkout.folder / "data", "sim*") | contents(
        checkout.folder / "work", "*.npy"
    )
    shared = contents(tmp_path / "remote") | contents(checkout.folder / "mlruns")
    assert len(private) > 50
    assert not private & shared
    assert sha256(checkout.folder / "results/standard/scores.csv") in shared
    for name in ("estimator.skops", "beats-filtration.*"):
        assert not list(checkout.folder.rglob(name))

    # Whoever has access fetches it again, and trains nothing.
    output = cloned(checkout, "copie privée").call(
        "snakemake", "--cores", "2", "--config", "preset=standard"
    )
    assert jobs_in(output) == {"fetch_source", "cache_records", "publish"}
