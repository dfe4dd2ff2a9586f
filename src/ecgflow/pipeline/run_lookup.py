"""From what a user calls some runs to their folders."""

from pathlib import Path

from ecgflow.config.schema import unknown
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.predictions import SavedRun, Where
from ecgflow.learning.runs import ABOUT
from ecgflow.pipeline.plan import RESULTS
from ecgflow.seals import is_whole
from ecgflow.storage import read_json
from ecgflow.tracking.receipts import DATABASE, server_uri


def find_pair(
    first: str, second: str, experiment: str | None
) -> tuple[list[SavedRun], list[SavedRun]]:
    """Each side's runs. A method that ran in several places is taken from the other side's."""
    sides = [_candidates(text, experiment) for text in (first, second)]
    pairs = [(a, b) for a in sides[0] for b in sides[1]]
    for alike in (slice(None), slice(1, None)):
        if narrowed := [(a, b) for a, b in pairs if a[alike] == b[alike]]:
            pairs = narrowed
            break
    if len(pairs) > 1:
        side = int(len(sides[0]) == 1)
        text = (first, second)[side]
        places = dict.fromkeys("/".join(pair[side]) for pair in pairs)
        choices = [f"  {place}/{text.rpartition('/')[2]}" for place in places]
        problem = f"{text} ran in several places. Give --experiment, or write one of these:"
        raise EcgflowError("\n".join([problem, *choices]))
    return sides[0][pairs[0][0]], sides[1][pairs[0][1]]


def _candidates(text: str, experiment: str | None) -> dict[Where, list[SavedRun]]:
    runs = [SavedRun.read(Path(text))] if (Path(text) / ABOUT).is_file() else _of_method(text)
    places: dict[Where, list[SavedRun]] = {}
    for run in runs or [_from_mlflow(text)]:
        if experiment is None or run.tests(experiment):
            places.setdefault(run.where, []).append(run)
    if not places:
        raise EcgflowError(f"{text} has no run in an experiment named {experiment}.")
    return places


def _current_folders() -> list[Path]:
    """The runs behind each report; those of earlier settings lie beside them."""
    return [
        file.parent / folder
        for file in sorted(RESULTS.glob("*/current.json"))
        for folder in read_json(file)["folders"]
        if folder.startswith("runs/")
    ]


def _of_method(text: str) -> list[SavedRun]:
    *qualifiers, method = text.split("/")
    runs = [SavedRun.read(f) for f in _current_folders() if f"-{method}-split" in f.name]
    return [run for run in runs if run.about["method"] == method and _fit(qualifiers, run.where)]


def _fit(qualifiers: list[str], where: Where) -> bool:
    parts = iter(where)
    return all(qualifier in parts for qualifier in qualifiers)


def _from_mlflow(text: str) -> SavedRun:
    keys = []
    if server_uri() or DATABASE.exists():
        from ecgflow.tracking.lookup import run_keys

        keys = run_keys(text)
    if not keys:
        raise EcgflowError(_not_found(text))
    if len(keys) > 1:
        raise EcgflowError(f"{len(keys)} MLflow runs are named {text}; give the run's id.")
    name, _, key = keys[0].partition("/")
    for folder in (RESULTS / name).glob(f"runs/*/[!.]*-{key}"):
        return SavedRun.read(folder)
    raise EcgflowError(
        f"The MLflow run {text} has no predictions under {RESULTS / name}: it is a summary, is "
        "unfinished, or was pruned."
    )


def _not_found(text: str) -> str:
    if Path(text).exists():
        return f"{text} is not a run's folder; those lie in {RESULTS}/NAME/runs/STUDY."
    method = text.rpartition("/")[2]
    abouts = (read_json(folder / ABOUT) for folder in _current_folders() if is_whole(folder))
    places = [(about["method"], about["experiment"]) for about in abouts]
    methods = list(dict.fromkeys(name for name, _ in places))
    problem = f"{text} is no run's folder, MLflow run or method"
    if not methods:
        return f"{problem}, and there is no report under {RESULTS}/ here."
    if method in methods:
        experiments = dict.fromkeys(where for name, where in places if name == method)
        return f"{problem}; {method} ran in {', '.join(experiments)}."
    if swept := [name for name in methods if name.startswith(f"{method}.")]:
        return "\n  ".join([f"{method} is swept. Name one of these:", *swept])
    return f"{problem}: {unknown('method', method, methods)}."
