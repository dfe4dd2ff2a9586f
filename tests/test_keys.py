"""What is in a key of code, and numba's cache under the same rule."""

import os
import shutil
import subprocess
import sys

import pytest
from project import ROOT

from ecgflow import keys
from ecgflow.errors import EcgflowError

NET = '''
from torch import nn
from . import parts
from .sizes import WIDTH

class Net(nn.Module):
    """A network."""

    def forward(self, x):
        return parts.squash(x) * WIDTH + len("a")

class Other:
    depth = 1
'''
FILES = {
    "__init__": "",
    "net": NET,
    "parts": "def squash(x):\n    return x / 2\n",
    "sizes": "WIDTH = 8\n",
    "unused": "",
}


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def digest(file="net", old="", new="", files=FILES):
        assert old in files[file]
        for name, text in (files | {file: files[file].replace(old, new, 1)}).items():
            (tmp_path / "lab" / f"{name}.py").write_text(text)
        for function in (keys.module_digests, keys._root, keys._module, keys._modules_along):
            function.cache_clear()
        return keys.code_digest("lab.net.Net")

    return digest


@pytest.mark.parametrize(
    "edit",
    [
        ("net", "class Net", "# Why.\n\n\nclass Net"),
        ("net", "A network.", "Another text."),
        ("net", '    """A network."""\n', ""),
        ("net", '("a")', "(\n'a',\n)"),
        ("net", "from torch import nn", "from .sizes import WIDTH\nfrom torch import nn"),
        ("net", "depth = 1", "depth = 2"),
        ("sizes", "8", "(8)  # Wide enough."),
        ("unused", "", "x = 1"),
    ],
)  # fmt: skip
def test_an_edit_that_cannot_change_behaviour_keeps_the_key(digest_after, edit):
    assert digest_after(*edit) == digest_after()


@pytest.mark.parametrize(
    "edit",
    [
        ("net", '"a"', '"ab"'),
        ("net", "* WIDTH", "** WIDTH"),
        ("net", "from torch import nn", "from flax import nn"),
        ("net", "class Other", "Net.forward = None\nclass Other"),
        ("net", "class Other", "@parts.squash\nclass Other"),
        ("parts", "/ 2", "/ 2.0"),
        ("sizes", "8", "9"),
        ("sizes", "8", "8\nWIDTH += 1"),
        ("__init__", "", "import torch; torch.set_default_dtype(torch.half)"),
    ],
)
def test_an_edit_that_can_change_behaviour_changes_the_key(digest_after, edit):
    assert digest_after(*edit) != digest_after()


def test_a_definition_that_is_looked_up_by_text_counts(digest_after):
    files = FILES | {"net": NET.replace('len("a")', 'globals()["Other"].depth')}
    assert digest_after("net", "depth = 1", "depth = 2", files) != digest_after(files=files)


def test_a_users_model_is_keyed_by_its_own_imports(digest_after):
    digest_after()
    used = {file.stem for file in keys.files_used("lab.net.Net")}
    assert used == {"__init__", "net", "parts", "sizes"}
    with pytest.raises(EcgflowError, match=r"Cannot read .*sizes.py"):
        digest_after("sizes", "8", "(")


KERNEL = """
from ecgflow.config.own_code import import_class
print(import_class("lab.Model").kernel(1.0))
"""
LAB = """
from numba import njit
from constants import GAIN

@njit(cache=True)
def scaled(x):
    return GAIN * x

class Model:
    kernel = staticmethod(scaled)
"""


def python(code, folder, **env):
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | env
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=env, text=True)


def test_a_users_cached_kernel_follows_a_constant_in_another_module(tmp_path):
    (tmp_path / "lab.py").write_text(LAB)
    for gain in (2.0, 3.0):
        (tmp_path / "constants.py").write_text(f"GAIN = {gain}\n")
        assert float(python(KERNEL, tmp_path)) == gain
        assert list(tmp_path.glob("__pycache__/lab.scaled-*.nbi"))


def test_our_kernels_stamps_follow_a_constant_in_another_module(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "*.safetensors")
    shutil.copytree(ROOT / "src" / "ecgflow", tmp_path / "ecgflow", ignore=ignore)
    code = (
        "from ecgflow.monitor import conditioning, detection\n"
        "kernels = [k for m in (conditioning, detection) for k in vars(m).values()]\n"
        "print([k._cache._cache_file._source_stamp for k in kernels if hasattr(k, 'py_func')])"
    )
    file, stamps = tmp_path / "ecgflow" / "signal" / "energy.py", []
    for old, new in (
        ("", ""),
        ("\nQRS_BAND", "\n# Hz\nQRS_BAND"),
        ("band_kernel(7", "band_kernel(8"),
    ):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))
        stamps.append(python(code, tmp_path))
    assert stamps[0] == stamps[1] != stamps[2]


def test_no_kernel_bypasses_the_stamp():
    sources = (file for file in (ROOT / "src").rglob("*.py") if "cache=True" in file.read_text())
    assert [f.name for f in sources if "from ecgflow.kernels import" not in f.read_text()] == []
