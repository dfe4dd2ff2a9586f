"""The links through which DVC sees the files that a config leads to.

dvc.yaml cannot list them: they change with the config, and a recording's name may be personal. Of
a folder of links, dvc.lock holds one digest. Links to the project's own code go into git, so that a
clone is up to date. Git ignores all others, and no link is named after a cohort's file.
"""

import os
import re
from pathlib import Path

from ecgflow.config.load import preset_chain
from ecgflow.config.own_code import classes_named
from ecgflow.config.root import Config
from ecgflow.data.catalog import load_catalog
from ecgflow.data.cohort.rows import files_of, read_rows
from ecgflow.data.local_copy import RESTRICTED
from ecgflow.errors import EcgflowError
from ecgflow.keys import files_used
from ecgflow.learning.provenance import git
from ecgflow.pipeline.dvc_setup import INPUTS, add_lines, outputs, within_project

_PRIVATE = "private."


def refresh_links(config: Config) -> None:
    """`direct` gets the files that the config names, and `indirect` those that they name."""
    sheets, recordings = {}, {}
    for name, cohort in config.data.cohorts.items():
        rows, mistakes = read_rows(name, cohort)
        # Otherwise a file that is missing now would get no link once it is there.
        mistakes.report()
        sheets[f"{_PRIVATE}{name}.sheet"] = cohort.sheet.expanduser()
        for row in rows:
            for number, file in enumerate(files_of(row.file, row.annotations)):
                recordings[f"{_PRIVATE}{name}.row-{row.number}.{number}"] = file
    _keep_private(config, [*sheets.values()], [*recordings.values()])

    paths = classes_named(config)
    paths |= {p for one in load_catalog(config.data).values() for p in (one.reader, one.grouper)}
    modules = _modules([path for path in paths if path and not path.startswith("ecgflow.")])
    names = {f"{path.rpartition('.')[0]}.py" for path in paths}
    named = {name: modules.pop(name) for name in names & modules.keys()}
    # Only a checkout has presets of its own. dvc.yaml names the chosen one.
    presets = [file for file in preset_chain(config.preset) if file.parents[1] == Path.cwd()]
    _link(INPUTS / "direct", sheets | named | {file.name: file for file in presets[:-1]})
    _link(INPUTS / "indirect", recordings | modules)


def _modules(paths: list[str]) -> dict[str, Path]:
    """The user's source files that these definitions reach, each by its link's name."""
    files = sorted(f for f in files_used(*paths) if not f.is_relative_to(Path(__file__).parents[1]))
    return {
        ".".join(inside.parts) if (inside := within_project(file)) else f"{_PRIVATE}{number}": file
        for number, file in enumerate(files)
    }


def _keep_private(config: Config, sheets: list[Path], recordings: list[Path]) -> None:
    """Hide cohorts that lie in the project from git, in its list that is never committed."""
    files = [file for file in map(within_project, sheets) if file]
    # A whole folder where it can be, for the recordings that no sheet names yet.
    inside = filter(None, map(within_project, recordings))
    places = sorted({*files, *(file.parent if file.parent.parts else file for file in inside)})
    pushed = outputs(config).values()
    for place in places:
        if any(map(place.is_relative_to, pushed)) and RESTRICTED not in place.parts:
            raise EcgflowError(f"{place} is a cohort's, but lies where DVC would push it: move it.")
    if places and (ignored := git("rev-parse", "--git-path", "info/exclude")):
        prefix = git("rev-parse", "--show-prefix")
        add_lines(Path(ignored), [re.sub(r"[\\*?[ ]", r"\\\g<0>", f"/{prefix}{p}") for p in places])


def _link(folder: Path, links: dict[str, Path]) -> None:
    # This file also keeps the folder in git when no link does.
    add_lines(folder / ".gitignore", [f"/{_PRIVATE}*"])
    for old in filter(Path.is_symlink, [*folder.iterdir()]):
        old.unlink()
    for name, file in links.items():
        target = os.path.relpath(file, folder) if within_project(file) else file.absolute()
        (folder / name).symlink_to(target)
