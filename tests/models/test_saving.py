"""What every kind of saved model is checked for as it loads."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from ecgflow import keys
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import PACKAGED_MODEL
from ecgflow.models.classifiers import (
    EstimatorClassifier,
    ModelSpec,
    NetworkClassifier,
    load_classifier,
)
from ecgflow.monitor.api import PACKAGED_MONITOR
from ecgflow.monitor.networks import MonitorModel
from ecgflow.storage import read_json, write_json

NETWORK = """
from torch import nn

class Net(nn.Linear):
    def __init__(self, shapes, classes):
        super().__init__(3, classes)

    def forward(self, batch):
        return super().forward(batch["features"])
"""
DERIVED = """
from ecgflow.models.context import ContextNetwork

class Net(ContextNetwork):
    pass
"""


def write_zeros(file):
    with file.open("r+b") as handle:
        handle.seek(file.stat().st_size // 2)
        handle.write(bytes(min(4096, file.stat().st_size // 4)))


@pytest.mark.parametrize(
    ("packaged", "load"), [(PACKAGED_MODEL, load_classifier), (PACKAGED_MONITOR, MonitorModel.load)]
)
def test_spoiled_or_missing_weights_are_refused(tmp_path, packaged, load):
    load(folder := shutil.copytree(packaged, tmp_path / "copy"))
    write_zeros(folder / "weights.safetensors")
    with pytest.raises(EcgflowError, match=r"weights\.safetensors does not match the SHA-256"):
        load(folder)
    (folder / "weights.safetensors").unlink()
    with pytest.raises(EcgflowError, match="damaged or in part"):
        load(folder)


def test_a_spoiled_estimator_is_refused(tmp_path):
    spec = ModelSpec("sklearn.naive_bayes.GaussianNB", {}, ["a", "b"], {"features": [4]})
    classifier = EstimatorClassifier(spec)
    classifier.fit({"features": np.eye(4)}, np.arange(4) % 2, seed=0)
    classifier.save(tmp_path)
    assert not read_json(tmp_path / "model.json")["code"]
    write_zeros(tmp_path / "estimator.skops")
    with pytest.raises(EcgflowError, match=r"estimator\.skops does not match the SHA-256"):
        load_classifier(tmp_path)


def test_another_kind_or_a_later_format_is_named(tmp_path):
    with pytest.raises(EcgflowError, match="holds a saved monitor, and no saved classifier"):
        load_classifier(PACKAGED_MONITOR)
    write_json(tmp_path / "model.json", {"format": 3})
    with pytest.raises(EcgflowError, match=r"has format 3.*upgrade"):
        load_classifier(tmp_path)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes a source file, which is then read afresh, as in a new process."""

    def forget():
        for member in vars(keys).values():
            if hasattr(member, "cache_clear"):
                member.cache_clear()

    def write(text, file=Path("saved_net.py")):
        file.write_text(text)
        forget()

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield write
    sys.modules.pop("saved_net", None)
    forget()


def test_a_users_model_loads_until_its_code_does_something_else(tmp_path, edit):
    edit(NETWORK)
    NetworkClassifier(ModelSpec("saved_net.Net", {}, ["a", "b"], {"features": [3]})).save(tmp_path)
    edit(NETWORK.replace("Linear):", 'Linear):\n    """A docstring."""  # And a comment.\n'))
    load_classifier(tmp_path)
    edit(NETWORK.replace("return super", "return -super"))
    with pytest.raises(EcgflowError, match=r"saved_net\.Net, or code that it uses, has changed"):
        load_classifier(tmp_path)


def test_a_users_model_outlives_an_edit_to_its_ecgflow_base_class(tmp_path, monkeypatch, edit):
    # Digests are read from a copy of the package, which can be edited.
    home, copy = Path(keys.__file__).parent, tmp_path / "upgraded"
    shutil.copytree(home / "models", copy / "models", ignore=shutil.ignore_patterns("__pycache__"))
    root = keys._root.__wrapped__
    monkeypatch.setattr(keys, "_root", lambda name: copy if name == "ecgflow" else root(name))
    edit(DERIVED)
    spec = ModelSpec("saved_net.Net", {}, ["a", "b"], {"interval": [8, 2], "segment": [8, 1, 128]})
    (saved := NetworkClassifier(spec)).save(tmp_path)
    assert "saved_net.Net" in read_json(tmp_path / "model.json")["code"]

    before, base = keys.code_digest("saved_net.Net"), copy / "models" / "context.py"
    edit(base.read_text().replace("(nn.Module):\n", "(nn.Module):\n    upgraded = True\n"), base)
    assert keys.code_digest("saved_net.Net") != before
    loaded = load_classifier(tmp_path)
    torch.testing.assert_close(loaded.module.state_dict(), saved.module.state_dict())
