"""A labelled cohort of an ECG and a file of intervals, and `ecgflow review` serving a copy."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from typer.testing import CliRunner

from ecgflow.cli.main import app
from ecgflow.data.simulate import simulate_record, write_record

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="session")
def labelled_ward(tmp_path_factory):
    root = tmp_path_factory.mktemp("ward")
    (root / "in").mkdir()
    write_record(root / "in/holter", simulate_record(0, 15, 120))
    intervals = np.random.default_rng(0).normal(800, 10, 300)
    intervals[[100, 200]] = 2600, 3100
    np.savetxt(root / f"in/{MARKUP}.txt", intervals, "%d")
    (root / "in/ward.csv").write_text(f"file,patient\nholter,{MARKUP}\n{MARKUP}.txt,B\n")
    line = ["annotate", str(root / "in/ward.csv"), "--out", str(root / "out"), "--jobs", "1"]
    assert CliRunner().invoke(app, line).exit_code == 0
    return root


@pytest.fixture
def ward(labelled_ward, tmp_path):
    return shutil.copytree(labelled_ward, tmp_path / "ward")


@dataclass
class Review:
    process: subprocess.Popen
    address: str
    out: Path

    def ask(self, route, body=None, headers=None, **query):
        with requests.Session() as session:
            session.trust_env = False
            url, query = f"{self.address.split('#')[0]}{route}", {"name": "holter"} | query
            method = "GET" if body is None else "POST"
            return session.request(method, url, params=query, json=body, headers=headers)

    def decide(self, **decision):
        return self.ask("api/decide", decision, model=self.ask("api/overview").json()["model"])

    def beats(self):
        return pd.read_csv(self.out / "holter.beats.csv")


@pytest.fixture(scope="session")
def reviewing():
    @contextmanager
    def run(out, *arguments):
        line = [Path(sys.executable).with_name("ecgflow"), "review", "--no-browser"]
        with subprocess.Popen([*line, *(arguments or [out])], stdout=subprocess.PIPE) as process:
            try:
                yield Review(process, process.stdout.readline().split()[2].decode(), out)
            finally:
                process.kill()

    return run
