"""What a user may ask of the stored project, in its folder. Each answer is a table."""

import json
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import mlflow
import pandas as pd
import torch
from typer.testing import CliRunner

from ecgflow.cache.load import RecordCache
from ecgflow.cli.main import app
from ecgflow.data.readers import open_file
from ecgflow.learning.continual.saved import SavedLearner
from ecgflow.tracking.store import local_uri, open_store

RECORD = "sim0000"
FIRST_KINDS = {
    "abnormal_beat",
    "signal_lost",
    "pause",
    "ventricular_tachycardia",
    "ventricular_fibrillation",
}


def run_folder(name):
    (folder,) = Path().glob(f"results/demo/runs/*/{name}-split0-*[0-9a-f]")
    return folder


def call(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def annotate(model):
    model = model if model.startswith("models:/") else run_folder(model)
    call("annotate", f"{RECORD}.hea", "--model", model, "--out", out := mkdtemp(dir="."))
    added = ["rhythm", "group", "reviewed"]
    return pd.read_csv(f"{out}/{RECORD}.beats.csv").drop(columns=added, errors="ignore")


def pyfunc(method):
    if method == "best":
        record = open_file(Path(f"{RECORD}.hea"))
        given = {"signal": record.read(0, record.length), "fs": record.fs}
    else:
        cache = RecordCache(*Path().glob(f"work/demo/caches/simulated/*/{RECORD}-*"))
        given = {name: cache[name] for name in ("window", "betti", "spectrum", "features")}
    with open_store():  # Mends the paths of a store that has moved.
        mlflow.set_tracking_uri(local_uri(Path.cwd() / "mlflow.db"))
    try:
        return mlflow.pyfunc.load_model(f"models:/demo-ds1-ds2-{method}/1").predict(given)
    finally:
        mlflow.set_tracking_uri(None)


def monitor():
    lines = call("monitor", f"{RECORD}.hea", "--model", run_folder("vfdb-monitor")).splitlines()
    return pd.DataFrame(alert for alert in map(json.loads, lines) if alert["kind"] in FIRST_KINDS)


def update(method):
    call("update", run_folder(f"class-{method}"), "ward/task.csv", "--out", method, "--fs", 100)
    return pd.read_csv(f"{method}/forgetting.csv")


def logits(method):
    learner = SavedLearner.load(run_folder(f"class-{method}")).learner
    return pd.DataFrame(learner.logits(learner.buffer["frames"]).numpy()).rename(columns=str)


def rebuilt(autoencoder):
    return pd.DataFrame({"beat": autoencoder(torch.arange(100.0).sin()[None])[0].tolist()})


def compare(*sides):
    out = Path(mkdtemp(dir="."), "out.csv")
    call("compare", *sides, "--out", out, "--resamples", 100)
    return pd.read_csv(out)


BEAT_METHODS = ("best", "modular", "boosted-trees")
QUESTIONS = {
    **{f"annotate {m}": partial(annotate, f"ds1-ds2-{m}") for m in BEAT_METHODS},
    "annotate from the registry": partial(annotate, "models:/demo-ds1-ds2-best/1"),
    **{f"pyfunc {method}": partial(pyfunc, method) for method in BEAT_METHODS},
    "monitor": monitor,
    **{f"update {method}": partial(update, method) for method in ("clops", "best")},
    **{f"logits {method}": partial(logits, method) for method in ("clops", "best")},
    "compare beats": partial(compare, "modular", "boosted-trees"),
    "compare continual": partial(compare, "class/best", "clops"),
}
