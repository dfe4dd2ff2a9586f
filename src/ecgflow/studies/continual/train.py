"""One run: a learner meets a scenario's tasks in turn, and is tested after each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.config.continual import Method, Scenario
from ecgflow.evaluation.ranking import macro_auc
from ecgflow.learning.continual.examples import Task
from ecgflow.learning.continual.learner import Learner, Recipe
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.saved import SavedLearner, probe_of
from ecgflow.learning.loop import History
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import MODEL, Run
from ecgflow.studies.continual.metrics import PAIR_SCORED, run_metrics
from ecgflow.studies.continual.scenario import ScenarioData, load_scenario
from ecgflow.studies.continual.similarity import STORAGE, curriculum

_HELD_OUT = ("validation", "test")


def train(run: Run, recorder: Recorder) -> None:
    scenario: Scenario = run.settings["scenario"]
    cohort, trainer = load_scenario(scenario, run.entries), recorder.trainer()
    recipe = recipe_for(run.settings["learner"], cohort, run.seed)
    history: History = []

    def report(task: str, epochs: History) -> None:
        recorder.save_curves("learning", history + epochs)

    learner = Learner(recipe, replace(trainer, report=report))
    parts = cohort.partitions(run.split, learner.network.length)
    names = [task.name for task in scenario.tasks]
    if run.needs:
        scores = pd.read_parquet(run.needs[0].folder / STORAGE)
        order = curriculum(scores, easy_first=run.settings["variant"] == "easy-to-hard")
        parts = {side: [own[names.index(n)] for n in order] for side, own in parts.items()}
        names = order

    predictions, storage = [], []

    def validate() -> dict[str, float]:
        shown = parts["validation"] if run.settings["traced"] else []
        known = [task for task in shown if learner.knows(task.classes)]
        aucs = {f"auc/{task.name}": _auc(learner, task, scenario.paired) for task in known}
        return {name: value for name, value in aucs.items() if np.isfinite(value)}

    pooled = learner.strategy.pools_tasks
    for lesson in [parts["train"]] if pooled else [[task] for task in parts["train"]]:
        history += learner.learn(lesson, validate)
        stage = len(recipe.tasks) - 1
        for partition in _HELD_OUT:
            for number, task in enumerate(parts[partition][: stage + 1]):
                place = {"partition": partition, "stage": stage, "task": number}
                predictions += [rows | place for rows in _predict(learner, task, scenario.paired)]
        if (kept := learner.strategy.storage_scores) is not None:
            origin = pd.DataFrame(lesson[0].examples["origin"], columns=["cache", "frame", "lead"])
            storage.append(origin.assign(task=lesson[0].name, score=kept))

    if storage:
        pd.concat(storage).to_parquet(recorder.folder / STORAGE, index=False)
    if run.settings["saved"]:
        probes = {task.name: probe_of(task) for task in parts["validation"]}
        saved = SavedLearner(learner, probes, recorder.simulated, not recorder.redistributable)
        saved.save(recorder.folder / MODEL, [entry.folder for entry in run.entries])
    table = _table(predictions, cohort.patients)
    stored = len(learner.buffer["task"])
    recorder.save_result(table, run_metrics(table), tasks=names, stored_frames=stored)


def recipe_for(method: Method, cohort: ScenarioData, seed: int) -> Recipe:
    scenario = cohort.scenario
    outputs = Outputs.SOFTMAX if cohort.is_exclusive else Outputs.SIGMOID
    if scenario.paired:
        outputs = Outputs.SOFTMAX if method.output_per_class else Outputs.SHARED
    optimiser = method.optimiser or scenario.optimiser
    return Recipe(
        method, optimiser, scenario.epochs, outputs, cohort.seconds, scenario.unit_range, seed
    )


def _scores(learner: Learner, task: Task, paired: bool) -> dict[str, np.ndarray]:
    """By variant, frames by classes; of a pair, the second class alone."""
    logits = learner.logits(task.examples["frames"])
    scores = learner.class_scores(logits, task.classes)
    if not paired:
        return {"main": scores}
    if learner.recipe.outputs is Outputs.SHARED:
        return {"main": scores[:, 1:]}
    # The log odds that a frame has the second class of any pair. No task is named.
    odds = logits[:, 1::2].logsumexp(1) - logits[:, ::2].logsumexp(1)
    return {"main": odds.numpy()[:, None], PAIR_SCORED: np.diff(scores)}


def _auc(learner: Learner, task: Task, paired: bool) -> float:
    scores = _scores(learner, task, paired)["main"]
    return macro_auc(scores, task.examples["labels"].numpy()[:, -scores.shape[1] :])


def _predict(learner: Learner, task: Task, paired: bool) -> Iterator[dict[str, Any]]:
    """A block of rows for each variant and class."""
    _, frame, lead = task.examples["origin"].numpy().T
    who = {"patient": task.examples["patient"].numpy(), "frame": frame, "lead": lead}
    for variant, scores in _scores(learner, task, paired).items():
        for column in range(-scores.shape[1], 0):
            label = task.examples["labels"].numpy()[:, column] == 1
            about = {"variant": variant, "class": task.classes[column]}
            yield who | about | {"label": label, "score": scores[:, column]}


def _table(blocks: list[dict[str, Any]], patients: np.ndarray) -> pd.DataFrame:
    """Quicker than joining a frame for each block, of which there may be thousands."""
    sizes, columns = [len(block["score"]) for block in blocks], {}
    for name, first in blocks[0].items():
        values = [block[name] for block in blocks]
        if np.ndim(first):
            columns[name] = np.concatenate(values)
        else:
            columns[name] = (pd.Categorical if isinstance(first, str) else np.array)(values)
            columns[name] = columns[name].repeat(sizes)
    columns["patient"] = pd.Categorical.from_codes(columns["patient"], patients)
    return pd.DataFrame(columns)
