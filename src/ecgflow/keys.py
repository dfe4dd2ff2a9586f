"""Short digests of config, code and inputs, which name every derived folder.

Code counts by its syntax tree, so comments, docstrings and formatting are in no key. From one
definition, names and imports are followed to the other definitions that it can reach, and the rest
of their modules is left out. Nothing is imported to find them.
"""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ecgflow.errors import EcgflowError

PENDING = "pending"
"""In place of a key that needs a list of files which has not been fetched yet."""

_INSTALLED = {"site-packages", "dist-packages"}
# A key holds the values of its own config section; the schema would tie it to all of them.
_IN_NO_KEY = ("ecgflow.config.", "ecgflow.keys.", "ecgflow.kernels.")
_NEVER_RUN = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
# With these, a user's code can reach a definition without naming it.
_REFLECTION = {"globals", "locals", "vars", "eval", "exec", "sys.modules"}
_CLASS_REGISTRIES = ("__subclasses__", "__init_subclass__", "metaclass")


def digest(*parts: Any) -> str:
    """Twelve hex digits for values that JSON can hold, config sections and paths among them."""
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def joint_key(keyed: Iterable[Any], *more: Any) -> str:
    """A digest of some things' `key`s, and of `more`; pending if any of those keys is."""
    keys = [one.key for one in keyed]
    return PENDING if PENDING in keys else digest(keys, *more)


def code_digest(*paths: str) -> str:
    """Digest what some definitions do.

    Args:
        paths: Each the import path of a class, a function or a whole module. An installed library
            counts by its name alone; a run records the versions.
    """
    return digest(paths, module_digests(*paths))


@cache
def module_digests(*paths: str) -> dict[str, str]:
    """For each module that these definitions reach, a digest of the part that they reach."""
    return {module.name: digest(module.text(part)) for module, part in _reach(paths).items()}


def files_used(*paths: str) -> set[Path]:
    """The source files that `code_digest` draws on."""
    return {module.file for module in _reach(paths)}


def has_source(module: str) -> bool:
    """Whether a module is ecgflow's or a user's, and not an installed library's."""
    return _module(module) is not None


def _as_json(value: Any) -> Any:
    # Imported here, since numba's kernels need digests and no pydantic.
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


@dataclass(eq=False)
class _Statement:
    node: ast.stmt
    package: str

    @cached_property
    def reading(self) -> tuple[str, set[str], set[str]]:
        """Its tree as text that Python versions agree on, its dotted names, and its imports."""
        words: list[str] = []
        names, imported = set[str](), set[str]()

        def read(node: Any) -> None:
            if name := _dotted(node):
                names.add(name)
                words.append(name)
            elif isinstance(node, ast.Constant):
                words.append(ascii(node.value))
            elif isinstance(node, list):
                words.append("[")
                for member in node:
                    if not (_is_docstring(member) or isinstance(member, ast.Pass)):
                        read(member)
                words.append("]")
            elif isinstance(node, ast.AST):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    imported.update(path for *_, path in _imports(node, self.package))
                words.append(f"({type(node).__name__}")
                for part in node._fields:
                    if part != "ctx" and (value := getattr(node, part, None)) not in (None, []):
                        words.append(part)
                        read(value)
                words.append(")")
            else:
                words.append(ascii(node))

        read(self.node)
        return " ".join(words), names, imported


@dataclass(eq=False)
class _Module:
    name: str
    file: Path
    statements: list[_Statement] = field(default_factory=list)
    bound: dict[str, list[_Statement | str]] = field(default_factory=dict)
    """For each top-level name, the statements that define it, or the path that it imports."""
    on_import: list[_Statement | str] = field(default_factory=list)
    """What may act without being named."""

    @property
    def is_users(self) -> bool:
        return self.name.partition(".")[0] != "ecgflow"

    def text(self, reached: set[_Statement | str]) -> list[str]:
        imports = sorted(one for one in reached if isinstance(one, str))
        return [*imports, *(one.reading[0] for one in self.statements if one in reached)]


def _reach(paths: tuple[str, ...]) -> dict[_Module, set[_Statement | str]]:
    found: dict[_Module, set[_Statement | str]] = {}
    waiting, seen, reflects = list(paths), set[str](), False

    def take(module: _Module, statement: _Statement) -> None:
        nonlocal reflects
        found[module].add(statement)
        text, names, imported = statement.reading
        if module.is_users:
            reflects |= bool(names & _REFLECTION) or any(w in text for w in _CLASS_REGISTRIES)
        waiting.extend(imported)
        for name in names:
            follow(module, name)

    def follow(module: _Module, dotted: str) -> None:
        name, dot, rest = dotted.partition(".")
        for origin in module.bound.get(name, ()):
            if isinstance(origin, str):
                found[module].add(f"{name}={origin}")
                waiting.append(origin + dot + rest)
            elif origin not in found[module]:
                take(module, origin)

    def enter(module: _Module) -> None:
        if module not in found:
            found[module] = set()
            for origin in module.on_import:
                if isinstance(origin, str):
                    found[module].add(origin)
                    waiting.append(origin)
                else:
                    take(module, origin)

    for package in (path.partition(".")[0] for path in paths):
        if _root(package) is None:
            raise EcgflowError(f"Cannot import {package}: there is no module of that name.")
    while waiting:
        if (path := waiting.pop()) not in seen and (modules := _modules_along(path)):
            seen.add(path)
            module = modules[-1]
            for one in modules if module.is_users else [module]:
                enter(one)
            name = path[len(module.name) + 1 :]
            for dotted in [name] if name.partition(".")[0] in module.bound else module.bound:
                follow(module, dotted)
        if reflects and not waiting:
            waiting += [one.name for one in found if one.is_users and one.name not in seen]
    return found


@cache
def _modules_along(path: str) -> list[_Module]:
    """The packages and the module that importing a path runs."""
    parts = [] if f"{path}.".startswith(_IN_NO_KEY) else path.split(".")
    modules = (_module(".".join(parts[:end])) for end in range(1, len(parts) + 1))
    return [module for module in modules if module]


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
def _module(name: str) -> _Module | None:
    package, *rest = name.split(".")
    root = None if package in sys.stdlib_module_names else _root(package)
    if root is None or (package != "ecgflow" and _INSTALLED & set(root.parts)):
        return None
    stem = root.joinpath(*rest)
    file = next((f for f in (stem / "__init__.py", Path(f"{stem}.py")) if f.is_file()), None)
    if file is None:
        return None
    try:
        tree = ast.parse(file.read_bytes(), file)
    except (SyntaxError, ValueError) as error:
        raise EcgflowError(f"Cannot read {file}: {error}") from error
    module = _Module(name, file)
    home = name if file.stem == "__init__" else name.rpartition(".")[0]
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, origin, path in _imports(node, home):
                module.bound.setdefault(alias, []).append(origin)
                module.on_import += [path] * (module.is_users or alias == "*")
        elif not (_is_docstring(node) or _is_never_run(node)):
            module.statements.append(statement := _Statement(node, home))
            names = _defined_by(node)
            for defined in names:
                module.bound.setdefault(defined, []).append(statement)
            # Our own decorators and constants have no side effects; a user's may.
            is_plain = hasattr(node, "decorator_list") and not node.decorator_list
            if not names or (module.is_users and not is_plain):
                module.on_import.append(statement)
    return module


def _imports(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, str, str]]:
    """Each name that it binds, what the name stands for, and the whole path that is imported."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name
        else:
            home = package.split(".")
            anchor = home[: len(home) - node.level + 1] if node.level else []
            path = ".".join(filter(None, [*anchor, node.module, alias.name]))
            yield alias.asname or alias.name, path, path


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = [node.target] if isinstance(node, ast.AnnAssign) else []
    targets += node.targets if isinstance(node, ast.Assign) else []  # type: ignore[arg-type]
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    return [part.id for part in parts] if all(isinstance(p, ast.Name) for p in parts) else []


def _dotted(node: Any) -> str:
    if isinstance(node, ast.Attribute):
        return (base := _dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_never_run(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in _NEVER_RUN
