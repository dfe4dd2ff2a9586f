"""Train and test a network."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ecgflow.config.beats import Experiment
from ecgflow.evaluation.metrics import classification_metrics
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.models.classifiers import NetworkClassifier
from ecgflow.studies.beats.tasks import Task, load_task, thin
from ecgflow.studies.beats.train.stretch import predict_stretched


def train(run: Run, recorder: Recorder) -> None:
    experiment: Experiment = run.settings["experiment"]
    trainer = recorder.trainer()
    task = load_task(run)
    torch.manual_seed(run.seed)
    inputs = run.settings["inputs"]
    classifier = NetworkClassifier(task.spec(run, inputs))
    model = classifier.module.to(trainer.device)

    if isinstance(autoencoder := getattr(model, "autoencoder", None), nn.Module):
        _fit_autoencoder(autoencoder, run, task, trainer)
    targets = task.train["target"].to_numpy(copy=True)
    data = trainer.hold(task.beats.arrays(task.train, inputs))
    if callable(calibrate := getattr(model, "calibrate", None)):
        calibrate(data)

    draw = _epoch_drawer(task.train, experiment)
    counts = np.bincount(targets[draw(np.random.default_rng(0))], minlength=len(task.classes))
    weights = np.maximum(counts, 1) ** -experiment.weight_power
    held_weights = torch.tensor(weights / weights.mean()).to(trainer.device, torch.float32)

    def loss_of(model: nn.Module, batch: Batch) -> Tensor:
        logits = model({name: batch[name] for name in inputs})
        return nn.functional.cross_entropy(logits, batch["target"], held_weights)

    trainer.fit(
        "classifier",
        model,
        data | trainer.hold({"target": targets}),
        descend(loss_of),
        run.settings["training"],
        draw,
        _validator(classifier, task, experiment, weights) if len(task.validation) else None,
    )
    task.save_model(recorder, classifier)
    stretched = predict_stretched(classifier, task, run)
    task.save(recorder, pd.concat([task.predict(classifier), *stretched]))


def _fit_autoencoder(autoencoder: nn.Module, run: Run, task: Task, trainer: Trainer) -> None:
    """Fit it to the normal beats of the training records, then freeze it."""
    table = task.beats.table
    normal = table[(table["symbol"] == "N") & table["record"].isin(task.train["record"].unique())]
    patients, limit = groups_of(normal, "patient"), run.settings["experiment"].per_patient_class
    trainer.fit(
        "autoencoder",
        autoencoder,
        trainer.hold(task.beats.arrays(normal, ["window"])),
        descend(lambda model, batch: model(batch["window"])[1].square().mean()),
        run.settings["autoencoder_training"],
        (lambda rng: draw_rows(patients, limit, rng)) if patients else None,
    )
    autoencoder.requires_grad_(False)


def _epoch_drawer(
    rows: pd.DataFrame, experiment: Experiment
) -> Callable[[np.random.Generator], np.ndarray]:
    """Draw anew each epoch, so that all beats are seen and no long record outweighs the rest."""
    groups, targets = groups_of(rows, "patient", "target"), rows["target"].to_numpy()

    def draw(rng: np.random.Generator) -> np.ndarray:
        drawn = draw_rows(groups, experiment.per_patient_class, rng)
        if experiment.balance == "weights":
            return drawn
        classes = [drawn[targets[drawn] == target] for target in np.unique(targets)]
        return draw_rows(classes, min(map(len, classes)), rng)

    return draw


def _validator(
    classifier: NetworkClassifier, task: Task, experiment: Experiment, weights: np.ndarray
) -> Callable[[], dict[str, float]]:
    rows = thin(task.validation, experiment.per_patient_class)
    arrays = task.beats.arrays(rows, list(classifier.spec.shapes))
    targets = rows["target"].to_numpy()

    def validate() -> dict[str, float]:
        probabilities = classifier.predict_proba(arrays)
        log_loss = -np.log(probabilities[np.arange(len(rows)), targets].clip(1e-7))
        counts = np.zeros((len(task.classes),) * 2)
        np.add.at(counts, (targets, probabilities.argmax(1)), 1)
        accuracy = classification_metrics(counts, task.classes)["balanced_accuracy"]
        loss = np.average(log_loss, weights=weights[targets])
        return {"loss": float(loss), "balanced_accuracy": float(accuracy)}

    return validate
