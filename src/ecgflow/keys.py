"""Short digests of config, code and inputs, which name every derived folder."""

import ast
import hashlib
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ecgflow.errors import EcgflowError


def digest(*parts: Any) -> str:
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def code_digest(module: str) -> str:
    """Digest a module's source and all that it imports from its own package, without running it.

    Installed libraries count by name alone; a run records their versions.
    """
    return digest({name: _parse(name)[0] for name in modules_used(module)})


def modules_used(module: str) -> set[str]:
    package = module.partition(".")[0]
    if find_spec(package) is None:
        raise EcgflowError(f"Cannot import {module}: there is no module named {package}.")
    found: set[str] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        # A key holds the values of its own config section; the schema would tie it to all.
        if name in found or name.startswith("ecgflow.config") or _source_file(name) is None:
            continue
        found.add(name)
        waiting += [used for used in _parse(name)[1] if used.partition(".")[0] == package]
    return found


@cache
def _source_file(module: str) -> Path | None:
    package, *rest = module.split(".")
    spec = find_spec(package)
    if spec is None:
        return None
    folders = spec.submodule_search_locations
    root = Path(next(iter(folders))) if folders else Path(spec.origin or "").with_suffix("")
    if package != "ecgflow" and {"site-packages", "dist-packages"} & set(root.parts):
        return None
    stem = root.joinpath(*rest)
    return next((f for f in (stem / "__init__.py", stem.with_suffix(".py")) if f.is_file()), None)


@cache
def _parse(module: str) -> tuple[str, list[str]]:
    """Return a module's text and the names that it may import."""
    file = _source_file(module)
    assert file is not None
    text = file.read_text(encoding="utf-8")
    home = module.split(".") if file.stem == "__init__" else module.split(".")[:-1]
    names = []
    for node in ast.walk(ast.parse(text, file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            anchor = home[: len(home) - node.level + 1] if node.level else []
            base = ".".join(filter(None, [*anchor, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return text, names
