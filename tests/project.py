"""A small project and a loopback publisher, for tests that run the real commands."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import requests
import yaml
from playwright.sync_api import sync_playwright

from ecgflow.config.load import load_config, merge, read_yaml
from ecgflow.config.root import STUDIES
from ecgflow.config.schema import Simulation
from ecgflow.data.download import fetch
from ecgflow.data.simulate import write_cohort
from ecgflow.pipeline.plan import Plan
from ecgflow.tracking.store import MlflowClient, local_uri

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
ADDRESS = "clinic.invalid/files/1"
CLINIC = {
    "title": "Clinic <b>one</b>",
    "url": f"https://{ADDRESS}",
    "version": "1",
    "licence": "MIT",
    "citation": "Simulated for the tests.",
    "redistributable": True,
    "sets": {"even": ["*[02468]"], "odd": ["*[13579]"]},
}


def emptied(preset):
    """Laid over a preset, this leaves no source and no study."""
    sources = dict.fromkeys(load_config({"preset": preset}).data.sources)
    return dict.fromkeys(STUDIES) | {"data": {"sources": sources}}


NOTHING = emptied("demo")
SMALL = NOTHING | {
    "data": merge(NOTHING["data"], {"sources": {"clinic": "all"}, "catalog": {"clinic": CLINIC}}),
    "beats": {
        "experiments": {
            "detection": {"records": ["clinic"], "splits": 1, "validation_share": 0.2},
            "typing": None,
            "ds1-ds2": None,
        },
        "networks": {"modular-no-tda": None},
        "baselines": {"knn-dtw": None, "boosted-trees": None},
        "training": {"epochs": 12, "batch_size": 16},
        "autoencoder_training": {"epochs": 2},
        "stretching": {"factors": [0.6], "per_patient_class": 5},
        "scoring": {"resamples": 100},
    },
    "compute": {"device": "cpu"},
}
SCORES = "results/demo/scores.csv"  # As a target, it spares a test the seconds of publishing.
PUBLISHED_RUNS = 3  # The network, the baseline and the summary.


def write_source(mirror):
    (mirror / ADDRESS).mkdir(parents=True)
    write_cohort(mirror / ADDRESS, Simulation(patients=8, minutes=1))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=180, pause=0.002):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(pause)
    return value


def wait_for_server(url):
    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/health", timeout=30).ok

    wait_until(answers, pause=0.2)


@contextmanager
def browser_page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def jobs_in(output):
    """The rules that a workflow's output shows running, without the targets."""
    rules = set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):$", output, re.MULTILINE))
    return rules - {"all", "fetch", "features", "report", *STUDIES}


def planned(project):
    """Its plan, once its sources are fetched."""
    plan = project.plan()
    for local in plan.local_copies.values():
        fetch(local, local.origins)
    return plan


class Project:
    WORKFLOW = ("ecgflow", "run", "--cores", "2", "--configfile", "mine.yaml", "--")

    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results" / "demo"

    @classmethod
    def create(cls, folder, mirror):
        folder.mkdir()
        (folder / "mine.yaml").write_text(yaml.safe_dump(SMALL | {"mirror": str(mirror)}))
        return cls(folder)

    def configure(self, changes, file="mine.yaml"):
        file = self.folder / file
        file.write_text(yaml.safe_dump(merge(read_yaml(file), changes)))

    def plan(self):
        return Plan(load_config(read_yaml(self.folder / "mine.yaml")))

    @contextmanager
    def started(self, *command, env=None, **options):
        """A command in the background; on leaving, it and its children get kill -9."""
        environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | (env or {})
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT} | options
        with subprocess.Popen(
            command, cwd=self.folder, env=environment, start_new_session=True, text=True, **options
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def call(self, *command, fails=False, timeout=900, **options):
        with self.started(*command, stdout=subprocess.PIPE, **options) as process:
            output = process.communicate(timeout=timeout)[0]
        assert bool(process.returncode) == fails, output
        return output

    def run(self, *targets, flags=(), **options):
        return self.call(*self.WORKFLOW[:2], *flags, *self.WORKFLOW[2:], *targets, **options)

    def scores(self, name="demo"):
        return pd.read_csv(self.results.with_name(name) / "scores.csv")

    def client(self):
        return MlflowClient(local_uri(self.folder / "mlflow.db"))

    def published(self, client=None, study="beats"):
        client = client or self.client()
        experiment = client.get_experiment_by_name(study)
        return client.search_runs([experiment.experiment_id]) if experiment else []

    def written(self, pattern):
        """When each matching file was written."""
        return {file: file.stat().st_mtime_ns for file in self.folder.glob(pattern)}


class Publisher(ThreadingHTTPServer):
    """Serves a mirror with byte ranges. `faults[name]` lists what goes wrong, in turn."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.faults, self.requests = folder, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *details):
        self.closing.set()
        self.shutdown()
        super().__exit__(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.server.folder / self.path.lstrip("/")
        faults = self.server.faults.get(file.name)
        fault = faults.pop(0) if faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((file.name, start))
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            self.send_header("Retry-After", fault[1])
            return self.end_headers()
        if isinstance(fault, int) or not file.is_file():
            return self.send_error(fault or 404)
        start = 0 if fault == "no-ranges" else start
        body = file.read_bytes()[start:]
        if not body:
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault == "wrong":
            body = bytes(len(body))
        self.wfile.write(body[: len(body) // 2] if fault in ("drop", "stall") else body)
        if fault == "stall":
            self.server.closing.wait(120)
        return None

    def log_message(self, *arguments):
        pass
