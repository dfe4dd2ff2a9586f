"""Short digests of config, code and inputs, which name every derived folder."""

import ast
import hashlib
import json
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ecgflow.errors import EcgflowError

_INSTALLED = {"site-packages", "dist-packages"}


def digest(*parts: Any) -> str:
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def code_digest(module: str) -> str:
    """Digest a module's source and all of its own that it imports, without running it.

    Its own are its package, the modules that lie beside a user's, and ecgflow. Installed libraries
    count by name alone; a run records their versions.
    """
    return digest({name: _parse(name)[0] for name in modules_used(module)})


def modules_used(module: str) -> set[str]:
    package = module.partition(".")[0]
    if (root := _root(package)) is None:
        raise EcgflowError(f"Cannot import {module}: there is no module named {package}.")

    def is_own(name: str) -> bool:
        if (other := name.partition(".")[0]) in (package, "ecgflow"):
            return True
        beside = _root(other) if package != "ecgflow" else None
        return beside is not None and beside.parent in (root.parent, Path.cwd())

    found: set[str] = set()
    waiting = [module]
    while waiting:
        name = waiting.pop()
        # A key holds the values of its own config section; the schema would tie it to all.
        if name in found or name.startswith("ecgflow.config") or _source_file(name) is None:
            continue
        found.add(name)
        waiting += filter(is_own, _parse(name)[1])
    return found


@cache
def _root(package: str) -> Path | None:
    """A top-level package's folder, or a lone module's file without its suffix."""
    # The running script has no spec to find.
    spec = find_spec(package) if package not in ("", "__main__") else None
    if (spec := spec or PathFinder.find_spec(package, [str(Path.cwd())])) is None:
        return None
    folders = spec.submodule_search_locations
    return Path(next(iter(folders))) if folders else Path(spec.origin or "").with_suffix("")


@cache
def _source_file(module: str) -> Path | None:
    package, *rest = module.split(".")
    root = _root(package)
    if root is None or (package != "ecgflow" and _INSTALLED & set(root.parts)):
        return None
    stem = root.joinpath(*rest)
    return next((f for f in (stem / "__init__.py", stem.with_suffix(".py")) if f.is_file()), None)


@cache
def _parse(module: str) -> tuple[str, list[str]]:
    """Return a module's text and the names that it may import."""
    file = _source_file(module)
    assert file is not None
    try:
        tree = ast.parse(text := decode_source(file.read_bytes()), file)
    except (SyntaxError, UnicodeError) as error:
        raise EcgflowError(f"Cannot read {file}: {error}") from error
    home = module.split(".") if file.stem == "__init__" else module.split(".")[:-1]
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            anchor = home[: len(home) - node.level + 1] if node.level else []
            base = ".".join(filter(None, [*anchor, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return text, names
