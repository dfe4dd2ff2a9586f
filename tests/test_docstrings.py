"""The examples in the source's docstrings give what they show."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import ecgflow

HOME = Path(ecgflow.__file__).parent
MODULES = sorted(
    ".".join(file.relative_to(HOME.parent).with_suffix("").parts)
    for file in HOME.rglob("*.py")
    if ">>> " in file.read_text("utf-8")
)


@pytest.mark.parametrize("module", MODULES)
def test_examples(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed
