import json
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import yaml
from dvc.repo import Repo
from project import CLINIC, PUBLISHED_RUNS, ROOT, SMALL, Project, jobs_in
from typer.testing import CliRunner

from ecgflow.cli.main import app
from ecgflow.config.load import merge, read_yaml
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.seals import sha256

TRACKED = "Snakefile dvc.yaml params.yaml .gitignore .dvcignore .dvc/config .dvc/.gitignore"
BALANCED = "beats.detection.modular.balanced_accuracy"
STAGES = {"raw", "features", "train"}
OWN_CODE = {
    "own_bayes.py": "from own_base import Base\n\nclass Bayes(Base): pass\n",
    "own_base.py": "from sklearn.naive_bayes import GaussianNB as Base\n",
}
SHEET = "file,patient\nDoe0,MRN7000\nDoe1,MRN7001\n"


def commit(project):
    project.call("git", "add", "--all")
    project.call("git", "commit", "--message", "Record results")
    return project.call("git", "rev-parse", "HEAD").strip()


def changed(project):
    """The stages that `dvc status` lists."""
    with chdir(project.folder), Repo() as repo:
        return set(repo.status())


def set_up(*arguments):
    result = CliRunner().invoke(app, ["dvc", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def write_cohort(folder):
    folder.mkdir(parents=True)
    for number in (0, 1):
        write_record(folder / f"Doe{number}", simulate_record(77 + number, 0, 30))
    (folder / "sheet.csv").write_text(SHEET)
    return {"sheet": str(folder / "sheet.csv")}


def notices(project, file, stages=STAGES):
    """Whether an edit shows in `dvc status`, and stops showing once it is undone."""
    content = file.read_bytes()
    # As an editor saves: into a new file.
    file.with_name("saved").write_bytes(content + b"\n")
    file.with_name("saved").replace(file)
    after = changed(project)
    file.write_bytes(content)
    return after & STAGES == stages and not changed(project)


@pytest.fixture(autouse=True)
def environment(tmp_path, mirror, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "ecgflow tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")
    monkeypatch.setenv("ECGFLOW_MIRROR", str(mirror))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site-cache"))


@pytest.fixture
def checkout(tmp_path):
    """A copy of this repository with a local remote. `standard` is small, and omits sections."""
    project = Project(tmp_path / "my project")
    for name in ("src", "workflow", "config"):
        shutil.copytree(ROOT / name, project.folder / name)
    (project.folder / ".dvc").mkdir()
    for name in [*TRACKED.split(), "profiles"]:
        shutil.copy(ROOT / name, project.folder / name, follow_symlinks=False)
    small = merge(read_yaml(ROOT / "config" / "demo.yaml"), SMALL)
    base = {name: small[name] for name in ("data", "compute")}
    (project.folder / "config" / "base.yaml").write_text(yaml.safe_dump(base))
    standard = {"extends": "base", "beats": small["beats"]}
    (project.folder / "config" / "standard.yaml").write_text(yaml.safe_dump(standard))
    project.configure({"preset": "standard"}, "params.yaml")
    project.call("git", "init")
    project.call("dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    return project


def cloned(checkout, name):
    checkout.call("git", "clone", ".", f"../{name}")
    clone = Project(checkout.folder.with_name(name))
    clone.call("dvc", "pull")
    return clone


@pytest.mark.slow
def test_repro_push_pull_diffs_and_experiments(checkout):
    first_commit = commit(checkout)
    checkout.call("dvc", "repro")
    assert not changed(checkout)
    commit(checkout)
    checkout.call("dvc", "push")

    clone = cloned(checkout, "a clone")
    assert "up to date" in clone.call("dvc", "status")
    assert notices(clone, clone.folder / "config" / "base.yaml")
    assert notices(clone, clone.folder / "config" / "paper.yaml", set())
    workflow = ("snakemake", "--cores", "2", "--config", "preset=standard")
    assert jobs_in(clone.call(*workflow, env={"ECGFLOW_MIRROR": "nowhere"})) == {"publish"}
    assert clone.scores("standard").equals(checkout.scores("standard"))
    commits = [run.data.tags["mlflow.source.git.commit"] for run in clone.published()]
    assert commits == [first_commit] * PUBLISHED_RUNS

    # A temporary copy has none of Snakemake's records, and file times that look up to date.
    change = "config/standard.yaml:beats.training.epochs=1"
    output = clone.call("dvc", "exp", "run", "--temp", "--name", "short", "-S", change)
    assert jobs_in(output) == {"train_beats", "summarise", "write_report", "publish"}
    clone.call("dvc", "exp", "apply", "short")
    assert "beats.training.epochs" in clone.call("dvc", "params", "diff")
    metrics = json.loads(clone.call("dvc", "metrics", "diff", "--json"))
    assert list(metrics["results/standard/metrics.json"]) == [BALANCED]
    clone.call("dvc", "plots", "diff")
    assert (clone.folder / "dvc_plots" / "index.html").read_text().count(BALANCED) >= 2

    for file, edit in (("errors", "# A comment."), ("studies/beats/train/baseline", "print()")):
        with (checkout.folder / f"src/ecgflow/{file}.py").open("a") as source:
            source.write(f"{edit}\n")
    output = checkout.call("dvc", "repro")
    assert jobs_in(output) == {"fit_baselines", "summarise", "write_report", "publish"}


def test_a_run_folder_follows_own_code_and_cohorts_and_shares_nothing_private(project, tmp_path):
    for name, text in OWN_CODE.items():
        Path(name).write_text(text)
    restricted = {"data": {"catalog": {"clinic": CLINIC | {"redistributable": False}}}}
    own = {"baselines": {"own": {"model": "own_bayes.Bayes"}}, "training": {"epochs": 1}}
    project.configure(restricted | {"beats": own})
    options = ("--configfile", "mine.yaml", "--config", "name=standard")
    project.call("ecgflow", "dvc", *options)
    project.call("dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    project.call("dvc", "repro")
    assert not changed(project)
    commit(project)
    project.call("dvc", "push")

    def contents(folder, pattern="*"):
        return {sha256(file) for file in folder.rglob(pattern) if file.is_file()}

    private = contents(project.folder / "data", "sim*") | contents(project.folder / "work", "*.npy")
    shared = contents(tmp_path / "remote") | contents(project.folder / "mlruns")
    assert len(private) > 50
    assert not private & shared
    assert sha256(project.folder / "results/standard/scores.csv") in shared
    for name in ("estimator.skops", "beats-filtration.*"):
        assert not list(project.folder.rglob(name))

    clone = cloned(project, "copie privée")
    assert not changed(clone)
    assert all(notices(clone, clone.folder / name) for name in OWN_CODE)
    # Whoever has access fetches it again, and trains nothing.
    output = clone.call("ecgflow", "run", "--cores", "2", *options)
    assert jobs_in(output) == {"fetch_source", "cache_records", "publish"}

    # A module is deleted with its import, and cohorts are added inside the project and outside.
    Path("own_bayes.py").write_text(OWN_CODE["own_base.py"] + "class Bayes(Base): pass\n")
    Path("own_base.py").unlink()
    cohorts = {"here": write_cohort(Path("our [ward]")), "there": write_cohort(tmp_path / "ward")}
    project.configure({"data": {"cohorts": cohorts}})
    output = project.call("dvc", "exp", "run")
    assert jobs_in(output) >= {"fetch_source", "cache_records", "fit_baselines"}
    assert not changed(project)
    for name in ("sheet.csv", "Doe0.hea", "Doe0.dat", "Doe1.atr"):
        assert notices(project, tmp_path / "ward" / name)
    assert notices(project, Path("our [ward]/Doe1.dat"))

    commit(project)
    project.call("dvc", "push")
    # The experiment's commits too, with names, contents and the links' targets.
    history = project.call("git", "log", "--all", "--patch")
    assert "own_bayes.py" in history and not re.search("Doe|MRN7", history)
    for file in (tmp_path / "remote").rglob("*"):
        assert file.is_dir() or not re.search(rb"Doe\d\.|MRN700", file.read_bytes())
    assert not contents(tmp_path / "ward") & contents(tmp_path / "remote")

    # A patient withdraws.
    (tmp_path / "ward" / "sheet.csv").write_text(SHEET.rpartition("Doe1")[0])
    (tmp_path / "ward" / "Doe1.dat").unlink()
    project.call("dvc", "repro", "links", "links-direct", "links-indirect")
    assert changed(project) == STAGES


def test_a_reader_and_a_module_outside_the_project_are_linked(project, tmp_path, monkeypatch):
    (outside := tmp_path / "library").mkdir()
    (outside / "far_reader.py").write_text("def read(folder, names): pass")
    Path("near_reader.py").write_text("from far_reader import read")
    monkeypatch.syspath_prepend(outside)
    project.configure({"data": {"catalog": {"clinic": {"reader": "near_reader.read"}}}})
    set_up("--configfile", "mine.yaml")
    linked = {link.resolve() for link in Path(".inputs").glob("*/[!.]*")}
    assert linked == {project.folder / "near_reader.py", outside / "far_reader.py"}
    commit(project)
    assert "library" not in project.call("git", "log", "--patch")


def test_a_config_that_fetches_nothing_has_a_raw_stage_too(project):
    project.configure({"data": {"sources": {"clinic": None, "iris": "all"}}, "beats": None})
    set_up("--configfile", "mine.yaml")
    project.call("dvc", "repro", "raw")
    assert "raw" not in changed(project)


def test_setting_up_again_changes_nothing_that_the_user_wrote(project):
    project.call("git", "init", "..")
    Path(".gitignore").write_text("notes.txt")
    project.configure({"data": {"cohorts": {"ward": write_cohort(Path("ward"))}}})
    options = (
        "--configfile",
        "mine.yaml",
        "--config",
        "work_dir=my caches",
        "compute={threads: 2}",
    )
    set_up(*options)
    assert not Path(".git").exists()
    assert "ward" not in project.call("git", "status", "--porcelain", "--untracked-files=all")
    assert {"notes.txt", "/data/", "restricted/"} <= set(Path(".gitignore").read_text().split())
    assert "restricted/" in Path(".dvcignore").read_text().split()
    stage = read_yaml(Path("dvc.yaml"))["stages"]["features"]
    assert shlex.split(stage["cmd"]) == ["ecgflow", "run", "features", *options]
    assert stage["outs"] == [{"my caches": {"persist": True}}]
    with Repo() as repo:
        assert repo.config.load_one("repo")["core"] == {
            "analytics": "false",
            "check_update": "false",
        }

    files = [*map(Path, ("dvc.yaml", ".gitignore", ".dvcignore", ".dvc/config"))]
    for file in files:
        file.write_text(f"{file.read_text()}# Mine.\n")
    before = [file.read_text() for file in files]
    set_up(*options)
    with pytest.raises(EcgflowError, match="lacks `--config name=other`"):
        set_up("--config", "name=other")
    assert [file.read_text() for file in files] == before

    # DVC would otherwise record this config beside the results of the old name.
    project.configure({"name": "renamed"})
    with pytest.raises(EcgflowError, match="lacks `results/renamed`"):
        set_up("--links", *options)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("mirror=https://me:secret@mirror.invalid", "ECGFLOW_MIRROR"),
        ("data_dir=../shared", "only what lies in this folder"),
        ("name", "takes key=value"),
        ("data={cohorts: {ward: {sheet: data/demo/ward/sheet.csv}}}", "where DVC would push it"),
    ],
)
def test_what_dvc_cannot_keep_or_would_leak_is_refused(project, setting, message):
    write_cohort(Path("data/demo/ward"))
    with pytest.raises(EcgflowError, match=message):
        set_up("--config", setting)
