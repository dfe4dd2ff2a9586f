"""One way to save and load every kind of model, without pickle.

A model is a folder. Its `model.json` says how to build it, and holds the SHA-256 of each other file
and a digest of any user's class that it needs. Format 1 had neither, so it loads unchecked.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from safetensors import SafetensorError

from ecgflow.errors import EcgflowError
from ecgflow.keys import digest, has_source, module_digests
from ecgflow.storage import read_json, replacing, write_json

if TYPE_CHECKING:
    from torch import Tensor

FORMAT = 2
SPEC, WEIGHTS, ESTIMATOR = "model.json", "weights.safetensors", "estimator.skops"
ADAPTER = "adapter.safetensors"
_FORMAT_1_SPECS = {SPEC: "classifier", "monitor.json": "monitor", "learner.json": "learner"}
_DAMAGE = (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError, BadZipFile)


def save_model(
    folder: Path,
    kind: str,
    about: Mapping[str, Any],
    files: Mapping[str, bytes],
    classes: Iterable[str] = (),
) -> None:
    """Write a model's folder.

    Args:
        kind: What `open_model` must ask for.
        about: All that is needed to build the model again.
        files: Their contents, by path within the folder.
        classes: The import paths of the classes that it is built from.
    """
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    checks = {
        "sha256": {name: sha256(content).hexdigest() for name, content in files.items()},
        "code": {path: _users_code(path) for path in classes if _is_users(path)},
    }
    write_json(folder / SPEC, {"format": FORMAT, "kind": kind, **about, **checks})


def as_safetensors(tensors: Mapping[str, "Tensor"]) -> bytes:
    from safetensors.torch import save

    # Copies, since safetensors refuses tensors that share memory.
    return save({name: t.to("cpu", copy=True).contiguous() for name, t in tensors.items()})


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    about: dict[str, Any]
    checksums: dict[str, str] | None = None

    def read(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        if self.checksums is not None and sha256(content).hexdigest() != self.checksums[name]:
            raise ValueError(f"{name} does not match the SHA-256 in {SPEC}")
        return content

    def has(self, name: str) -> bool:
        return name in self.checksums if self.checksums else (self.folder / name).exists()

    def tensors(self, name: str = WEIGHTS) -> dict[str, "Tensor"]:
        from safetensors.torch import load

        return load(self.read(name))


@contextmanager
def open_model(folder: Path | str, kind: str) -> Iterator[SavedModel]:
    """Open a model's folder, or its run's. An error in the block is reported as damage to it."""
    folder = Path(folder) / "model" if Path(folder, "model").is_dir() else Path(folder)
    try:
        about = _description(folder, kind)
        if (version := about.pop("format")) > FORMAT:
            raise EcgflowError(
                f"{folder} has format {version} and this ecgflow reads {FORMAT}: upgrade it."
            )
        if (found := about.pop("kind")) != kind:
            raise EcgflowError(f"{folder} holds a saved {found}, and no saved {kind}.")
        for path, recorded in about.pop("code", {}).items():
            if _is_users(path) and _users_code(path) != recorded:
                raise EcgflowError(
                    f"{path}, or code that it uses, has changed since the {kind} in {folder} was "
                    "saved. Train it again, or put that code back."
                )
        yield SavedModel(folder, about, about.pop("sha256") if version > 1 else None)
    except _DAMAGE as error:
        raise EcgflowError(f"The {kind} in {folder} is damaged or in part: {error}") from error


def _description(folder: Path, kind: str) -> dict[str, Any]:
    for name, format_1_kind in _FORMAT_1_SPECS.items():
        if (folder / name).is_file():
            return {"kind": format_1_kind, **read_json(folder / name)}
    # In format 1, only its run described an autoencoder.
    if (folder / WEIGHTS).is_file() and (run := folder.parent / "run.json").is_file():
        method = read_json(run)["settings"]["method"]
        return {"format": 1, "kind": "autoencoder", **{n: method[n] for n in ("model", "params")}}
    advice = (
        " Of each method in `continual.saved`, the run with split 0 and the first seed has one."
    )
    raise EcgflowError(f"{folder} holds no saved {kind}.{advice * (kind == 'learner')}")


def _users_code(path: str) -> str:
    """Without ecgflow's part in it, such as a base class, so that a model outlives an upgrade."""
    return digest({m: part for m, part in module_digests(path).items() if _is_users(f"{m}.")})


def _is_users(path: str) -> bool:
    return not path.startswith("ecgflow.") and has_source(path.rpartition(".")[0])
