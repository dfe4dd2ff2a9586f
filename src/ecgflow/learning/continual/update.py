"""Teach a saved learner one more task, and measure what that costs the earlier ones."""

from collections.abc import Collection, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ecgflow.errors import EcgflowError
from ecgflow.evaluation.ranking import macro_auc
from ecgflow.learning.continual.examples import Task, prepare, take
from ecgflow.learning.continual.learner import Recipe
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.saved import SavedLearner, probe_of
from ecgflow.learning.splits import random_split
from ecgflow.seals import build_folder

TABLE = "forgetting.csv"
MOST_CLASSES, MOST_FRAMES = 100, 200_000
_HELD_OUT = 0.2


def update_learner(
    learner: Path | str | SavedLearner,
    frames: ArrayLike,
    labels: Sequence[str | Collection[str]],
    patients: Sequence[object],
    *,
    name: str,
    out: Path | str,
    redistributable: bool = False,
) -> pd.DataFrame:
    """Learn a new task from its frames and the learner's buffer, and save the result apart.

    Args:
        learner: A saved learner's folder, which is left as it is; or one that is loaded.
        frames: Examples by samples of one lead, at any rate, each as long in seconds as the
            learner's own.
        labels: Each frame's class; for a learner with sigmoids, any number of them. Classes that it
            does not know are added.
        patients: Whose each frame is. A fifth of the patients is held out.
        name: The new task's.
        out: A new folder, for the learner and the table.
        redistributable: Whether these frames may go to a DVC remote.

    Returns:
        Each task's macro AUC before and after, on held-out frames.
    """
    check_destination(out := Path(out).absolute())
    saved = learner if isinstance(learner, SavedLearner) else SavedLearner.load(Path(learner))
    student, recipe = saved.learner, saved.learner.recipe
    if not name or not name[0].isalnum() or name in recipe.tasks:
        taken = ", ".join(recipe.tasks)
        raise EcgflowError(f"Give the task a name that starts with a letter, and none of: {taken}.")
    values = _checked(frames, len(labels), len(patients))
    classes, matrix = _label_matrix(labels, recipe)
    ids, patient = np.unique([str(one) for one in patients], return_inverse=True)
    examples = {
        "frames": prepare(values, student.network.length, recipe.unit_range),
        "labels": matrix,
        "patient": torch.from_numpy(patient),
        "origin": torch.full((len(values), 3), -1),
    }
    held = _held_out(matrix.numpy(), patient, len(ids), classes)
    saved.probes[name] = probe_of(Task(name, classes, take(examples, held)))
    tasks = recipe.tasks | {name: classes}

    def aucs() -> list[float]:
        return [
            macro_auc(student.class_scores(student.logits(p["frames"]), own), p["labels"].numpy())
            if student.knows(own)
            else np.nan
            for own, p in zip(tasks.values(), saved.probes.values(), strict=True)
        ]

    table = pd.DataFrame({"task": list(tasks), "new": [task == name for task in tasks]})
    table["frames"] = [len(probe["frames"]) for probe in saved.probes.values()]
    table["auc_before"] = aucs()
    student.learn([Task(name, classes, take(examples, ~held))])
    table["auc_after"] = aucs()
    table["change"] = table["auc_after"] - table["auc_before"]
    table["simulated"] = saved.simulated
    saved.restricted |= not redistributable

    def fill(draft: Path) -> None:
        check_destination(out)
        saved.save(draft)
        table.to_csv(draft / TABLE, index=False, float_format="%.4f")

    out.parent.mkdir(parents=True, exist_ok=True)
    build_folder(out, fill)
    return table


def check_destination(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir()) or out.samefile(".")):
        raise EcgflowError(f"{out} is in use. Name a new folder: nothing is overwritten.")


def _checked(frames: ArrayLike, *counts: int) -> np.ndarray:
    try:
        values = np.asarray(frames, np.float32)
    except (ValueError, TypeError) as error:
        raise EcgflowError("The frames must be numbers, and all of one length.") from error
    if values.ndim != 2 or values.shape[1] < 32 or set(counts) != {len(values)}:
        raise EcgflowError(
            f"Expected frames by at least 32 samples, each with a label and a patient; got "
            f"{values.shape}, {counts[0]} labels and {counts[1]} patients."
        )
    if len(values) > MOST_FRAMES:
        raise EcgflowError(f"A task may have {MOST_FRAMES:,} frames; this has {len(values):,}.")
    if not (finite := np.isfinite(values).all(1)).all():
        raise EcgflowError(f"Frame {finite.argmin()} has missing samples; leave it out.")
    return values


def _label_matrix(
    labels: Sequence[str | Collection[str]], recipe: Recipe
) -> tuple[list[str], Tensor]:
    """The task's classes, and frames by them. A name in any letter case finds a known class."""
    known = {_plain(name.partition(":")[2]): name for name in recipe.classes}
    known |= {_plain(name): name for name in recipe.classes}

    def resolved(label: object) -> str:
        if pd.isna(label) or not (text := str(label).strip()):
            raise EcgflowError("A frame's label is empty.")
        return known.setdefault(_plain(text), f"added:{text}")

    listed = [
        one if isinstance(one, Collection) and not isinstance(one, str) else [one] for one in labels
    ]
    sets = [set(map(resolved, one)) for one in listed]
    classes = sorted(set().union(*sets))
    if recipe.outputs is not Outputs.SIGMOID and any(len(one) != 1 for one in sets):
        raise EcgflowError("This learner takes exactly one class a frame.")
    most = 2 if recipe.outputs is Outputs.SHARED else MOST_CLASSES
    if not 2 <= len(classes) <= most:
        allowed = "two classes, as it has one score" if most == 2 else f"2 to {most} classes"
        raise EcgflowError(f"A task for this learner needs {allowed}; this has {len(classes)}.")
    # Known classes keep their order, since a shared score is high for the later of two.
    order = list(dict.fromkeys([*recipe.classes, *classes]))
    classes.sort(key=order.index)
    return classes, torch.tensor([[c in one for c in classes] for one in sets], dtype=torch.int8)


def _plain(label: str) -> str:
    return normalize("NFKC", label).casefold().rstrip(".")


def _held_out(
    labels: np.ndarray, patient: np.ndarray, count: int, classes: list[str]
) -> np.ndarray:
    ids, members = np.arange(count).astype(str), {}
    for name, has in zip(classes, labels.T == 1, strict=True):
        members[name] = set(ids[patient[has]])
        if len(members[name]) < 2:
            raise EcgflowError(
                f"Class {name.partition(':')[2]} has one patient; it needs one to learn from "
                "and another to hold out."
            )
    share = min(0.5, max(_HELD_OUT, len(classes) / count))
    return np.isin(ids[patient], random_split(ids, members, 0, share, 0).test)
