"""ecgflow away from its checkout. Building it needs a package index."""

import json
import subprocess
import sys

import pytest
from project import ROOT, Project, free_port, wait_for_server

from ecgflow.data.simulate import simulate_record, write_record

pytestmark = pytest.mark.release
PIP = (sys.executable, "-m", "pip")


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_commands_work_in_an_empty_folder(route, tmp_path, mirror):
    package, site = f"git+{ROOT.as_uri()}", tmp_path / "site"
    if route == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*PIP, "install", "--no-deps", "--target", site, package], check=True)
    project, env = Project.create(tmp_path / "empty", mirror), {"PYTHONPATH": str(site)}
    project.configure({"data": {"sources": {"sklearn-digits": "all"}}})
    project.configure({"explorer": {"digits": {"examples": 50}, "heartbeats": None}})

    assert str(site / "ecgflow" / "_bundle") in project.run(env=env)
    assert (project.results / "explorer" / "digits.html").exists()
    project.call("ecgflow", "dvc", "--configfile", "mine.yaml", env=env)
    assert "results/demo" in project.call("dvc", "stage", "list", env=env)
    write_record(project.folder / "a", simulate_record(0, 6, 90, "ASYS"))
    project.call("ecgflow", "annotate", "a", "--out", "out", env=env)
    assert (project.folder / "out" / "a.beats.csv").exists()
    alerts = map(json.loads, project.call("ecgflow", "monitor", "a", env=env).splitlines())
    assert "pause" in [alert["kind"] for alert in alerts]
    with project.started("ecgflow", "ui", "--port", str(port := free_port()), env=env):
        wait_for_server(f"http://127.0.0.1:{port}")
