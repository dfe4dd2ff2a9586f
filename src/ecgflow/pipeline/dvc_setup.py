"""Make the working folder a DVC project, with the stages of the checkout's dvc.yaml."""

import json
import os
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

import yaml

from ecgflow.config.load import read_yaml, workflow_home
from ecgflow.config.root import Config
from ecgflow.errors import EcgflowError
from ecgflow.learning.provenance import git
from ecgflow.pipeline.plan import RESULTS

PIPELINE, INPUTS = Path("dvc.yaml"), Path(".inputs")


def set_up(config: Config, files: list[Path], arguments: list[str]) -> None:
    """Add what is missing, and change nothing that is there.

    Args:
        files: The user's config files.
        arguments: The options of `ecgflow run` that give `config`.
    """
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    if any(argument.startswith("mirror=") for argument in arguments):
        raise EcgflowError("dvc.yaml goes into git, so give the mirror as ECGFLOW_MIRROR instead.")
    stages = _adapted(config, [*map(_inside, files)], arguments)
    if not shutil.which("git"):
        raise EcgflowError("DVC needs git, which is not installed.")
    if git("rev-parse", "--git-dir") is None:
        git("init")
    for name in (".gitignore", ".dvcignore"):
        add_lines(Path(name), (workflow_home() / name).read_text("utf-8").splitlines())
    try:
        with Repo() if Path(".dvc").is_dir() else Repo.init(subdir=True) as repo:
            if unset := {"analytics", "check_update"} - repo.config.load_one("repo")["core"].keys():
                with repo.config.edit() as settings:
                    settings["core"].update(dict.fromkeys(sorted(unset), "false"))
    except DvcException as error:
        raise EcgflowError(f"Cannot set DVC up: {error}") from error
    if not PIPELINE.exists():
        PIPELINE.write_text(stages, "utf-8")


def check_pipeline(config: Config, arguments: list[str]) -> None:
    """Refuse a dvc.yaml that would record this config beside another's results."""
    text = json.dumps(read_yaml(PIPELINE)).replace("${preset}", config.preset)
    for ending in (shlex.join(arguments), *outputs(config).values()):
        if json.dumps(ending)[1:] not in text:
            raise EcgflowError(
                f"{PIPELINE} lacks `{ending}`, so it is for another config. Edit it, or delete it "
                "and run `ecgflow dvc` with this config's options."
            )


def outputs(config: Config) -> dict[str, str]:
    """The folders that DVC versions, by their names in the checkout's dvc.yaml."""
    folders = {"data": config.data_dir, "work": config.work_dir, "results": RESULTS / config.name}
    return {f"{kind}/${{preset}}": _inside(folder) for kind, folder in folders.items()}


def within_project(path: Path) -> Path | None:
    """The path from the working folder; None if it lies outside."""
    relative = Path(os.path.relpath(path))
    return None if ".." in relative.parts else relative


def add_lines(file: Path, lines: Iterable[str]) -> None:
    """Append those that the file lacks."""
    held = file.read_bytes() if file.exists() else b""
    known = set(held.splitlines())
    if new := [line for line in map(os.fsencode, lines) if line not in known]:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as end:
            end.write(b"\n" * (held[-1:] not in b"\n") + b"\n".join(new) + b"\n")


def _inside(path: Path) -> str:
    if not (relative := within_project(path)):
        raise EcgflowError(f"DVC versions only what lies in this folder, and {path} does not.")
    return relative.as_posix()


def _adapted(config: Config, files: list[str], arguments: list[str]) -> str:
    """The checkout's stages, with the user's config in place of its preset, and no source code."""
    folders = outputs(config)
    text = json.dumps(read_yaml(workflow_home() / PIPELINE))
    for old, new in (folders | {"--config preset=${preset}": shlex.join(arguments)}).items():
        text = text.replace(old, json.dumps(new)[1:-1])
    pipeline = json.loads(text)
    for name, stage in list(pipeline["stages"].items()):
        chosen = files if "config/${preset}.yaml" in stage["deps"] else []
        kept = [d for d in stage["deps"] if d in folders.values() or d.startswith(INPUTS.name)]
        stage["deps"] = chosen + kept
        if "params" in stage:
            stage["params"] = [{file: None} for file in files]
        if not stage["deps"]:
            del pipeline["stages"][name]
    return yaml.safe_dump(pipeline, sort_keys=False, allow_unicode=True, width=200)
