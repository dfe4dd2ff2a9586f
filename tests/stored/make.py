"""Write `22cb36c.tar.xz`: a tiny project as that commit stored it, and the answers that it gave.

All of its data is simulated. Run this with that commit's code:

    git worktree add ../old 22cb36c
    PYTHONPATH=../old/src python tests/stored/make.py

Summaries, reports, figures and most caches are left out, and paths are moved under /old.
"""

import json
import re
import shutil
import sqlite3
import tarfile
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from questions import QUESTIONS, rebuilt, run_folder
from safetensors.torch import load_file

import ecgflow
from ecgflow.cli import steps
from ecgflow.config.load import load_config
from ecgflow.data import simulate_frames
from ecgflow.models.autoencoders import FoldedAutoencoder
from ecgflow.pipeline.plan import Plan
from ecgflow.tracking.publish import publish

STUDIES = ["beats", "anomaly", "continual"]
UNUSED_METHODS = ["finetune", "joint", "gem", "mir", "derpp", "replay"]
CONFIG = {
    "data": {
        "sources": dict.fromkeys(["simulated-retinas", "iris", "sklearn-digits"]),
        "simulation": {"patients": 8, "minutes": 1},
        # So that the learners point into the cache, and hold no frames.
        "catalog": {"simulated-frames": {"redistributable": False}},
    },
    "features": {"betti_levels": 32},
    "beats": {
        "experiments": {"detection": None, "typing": None},
        "sequence_networks": {"best": {"params": {"width": 16, "blocks": {"list": [1, 0]}}}},
        "networks": {
            "modular-no-tda": None,
            "modular": {
                "params": {
                    "channels": ["features", "spectrum"],
                    "components": 2,
                    "feature_widths": {"list": [16]},
                    "small_widths": {"list": [4]},
                    "head_widths": {"list": [16]},
                }
            },
        },
        "baselines": {
            "knn-euclidean": None,
            "knn-dtw": None,
            "boosted-trees": {"params": {"max_iter": 3, "max_depth": 2}},
        },
        "training": {"epochs": 20, "batch_size": 16},
        "stretching": {"factors": [1], "per_patient_class": 2},
    },
    "anomaly": {
        "experiments": {
            "ecg5000": None,
            "mitdb": {
                "autoencoders": {"best": {"params": {"hidden": 8}}},
                "baselines": {"pca": None, "isolation-forest": None},
            },
        },
        "monitors": {"vfdb": {"width": 12, "beat_training": {"epochs": 20}}},
    },
    "continual": {
        "scenarios": {"domain": None, "class": {"validation_share": 0.25, "test_share": 0.25}},
        "methods": dict.fromkeys(UNUSED_METHODS)
        | {"best": {"network": {"params": {"widths": {"list": [8]}}}}},
    },
    "explorer": None,
    "svm": None,
}


def run_project():
    simulate_frames.PATIENTS, simulate_frames.MOST_OF_A_RHYTHM = 24, 1
    plan = Plan(load_config(CONFIG))
    for source in plan.sources:
        steps.fetch_source(plan, source)
        steps.cache_records(plan, list(plan.entries(source).values()))
    for study in map(plan.study, STUDIES):
        steps.train(plan, study.runs, 0)
        steps.summarise(plan, study)
    steps.write_report(plan, STUDIES, {})
    publish(sorted(plan.results.glob("runs/*/[!.]*")))

    first = plan.select(["simulated"])[0]
    for file in first.raw.parent.glob(f"{first.raw.name}.*"):
        shutil.copy(file, ".")
    (collection,) = plan.select(["simulated-frames"])
    write_task(collection.folder)
    kept = [first.folder, collection.folder, plan.results / "runs", plan.results / "current.json"]
    return [*kept, *Path().glob("sim0000.*"), Path("ward"), Path("mlflow.db"), Path("mlruns")]


def write_task(cache):
    """Eight frames of two rhythms, from the lead that no learner saw."""
    Path("ward").mkdir()
    frames, labels = (np.load(cache / f"{name}.npy") for name in ("frames", "labels"))
    lines = ["file,label,patient"]
    for label, column in (("N", 2), ("VT", 4)):
        for row in np.flatnonzero(labels[:, column])[:4]:
            np.savetxt(f"ward/{row}.csv", frames[row, 1], "%.2f", header="V1", comments="")
            lines.append(f"{row}.csv,{label},p{row}")
    Path("ward/task.csv").write_text("\n".join(lines))


def neutral(text):
    text = text.replace(str(Path.cwd()), "/old/project")
    text = text.replace(str(Path(ecgflow.__file__).parent), "/old/ecgflow")
    return re.sub(r"(uri: )/\S+/model", r"\1/old/model", text)


def forget_this_machine():
    with closing(sqlite3.connect("mlflow.db")) as database:
        script = neutral("\n".join(database.iterdump()))
    Path("mlflow.db").unlink()
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript(script)
    for file in Path("mlruns").rglob("MLmodel"):
        file.write_text(neutral(file.read_text()))


def without_extras(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.endswith((".png", ".lock", "__pycache__")) else member


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name("22cb36c.tar.xz")
    with TemporaryDirectory() as scratch, chdir(scratch):
        kept = run_project()
        # Asked in a copy, since asking writes files.
        with TemporaryDirectory() as other, chdir(shutil.copytree(scratch, Path(other, "copy"))):
            answers = {name: ask().to_dict("list") for name, ask in QUESTIONS.items()}
        autoencoder = FoldedAutoencoder(100, code=4, hidden=8)  # That commit had no loader.
        autoencoder.load_state_dict(
            load_file(run_folder("mitdb-best") / "model/weights.safetensors")
        )
        answers["autoencoder"] = rebuilt(autoencoder).to_dict("list")
        Path("answers.json").write_text(json.dumps(answers))
        forget_this_machine()
        with tarfile.open(archive, "w:xz") as tar:
            for path in [*kept, "answers.json"]:
                tar.add(path, filter=without_extras)
