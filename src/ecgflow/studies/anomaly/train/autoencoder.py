"""Train an autoencoder on normal beats, and score beats by how badly it rebuilds them."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.config.anomaly import Autoencoder, Corruption
from ecgflow.learning.loop import Batch, descend
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import MODEL, Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.models.autoencoders import ContextAutoencoder
from ecgflow.models.building import build_model
from ecgflow.models.saving import WEIGHTS, as_safetensors, save_model
from ecgflow.signal.beat_context import OWN_DIFFERENCE, OWN_INTERVAL
from ecgflow.storage import replacing
from ecgflow.studies.anomaly.beats import Beats, finish, load_beats, score_residuals
from ecgflow.studies.anomaly.metrics import run_notice_metrics
from ecgflow.studies.anomaly.notices import notice_rows
from ecgflow.studies.anomaly.plan import EXAMPLES, NOTICES
from ecgflow.studies.anomaly.train.ectopy import with_ectopy

_EPOCHS_A_SNAPSHOT, _EXAMPLES_A_CLASS = 5, 12
_VALIDATION_BEATS, _BEATS_AT_ONCE = 300, 256


def train(run: Run, recorder: Recorder) -> None:
    method: Autoencoder = run.settings["method"]
    trainer, beats = recorder.trainer(), load_beats(run)
    torch.manual_seed(run.seed)
    model = build_model(method.model, nn.Module, length=beats.train.shape[1], **method.params)
    model.to(trainer.device)
    held_out = beats.scored[beats.rows["partition"] == "validation"]
    validation = np.random.default_rng(0).permutation(held_out)[:_VALIDATION_BEATS]
    allowed = recorder.redistributable or run.settings["experiment"]["show_restricted"]
    may_show = allowed and not run.tests  # Only a collection's rows look like heartbeats.

    def loss_of(model: nn.Module, batch: Batch) -> Tensor:
        inputs, targets = corrupt(batch["beats"], method.corruption)
        if beats.in_context and method.corruption.ectopy:
            with_beats, clean = with_ectopy(targets)
            inputs, targets = with_beats + inputs - targets, clean
        return _loss(model(inputs) - targets, beats.in_context)

    def validate() -> dict[str, float]:
        residuals = torch.tensor(rebuild(model, validation) - validation)
        return {"loss": _loss(residuals, beats.in_context).item()}

    def report(stage: str, history: list[dict[str, float]]) -> None:
        recorder.save_curves(stage, history)
        epoch = len(history)
        snapshot = recorder.folder / f".epoch-{epoch:06d}"
        if may_show and (epoch % _EPOCHS_A_SNAPSHOT == 0 or epoch == 1):
            with replacing(snapshot) as draft:
                rebuild(model, validation[:1]).tofile(draft)

    replace(trainer, report=report).fit(
        "autoencoder",
        model,
        trainer.hold({"beats": beats.train}),
        descend(loss_of),
        method.training,
        lambda rng: rng.permutation(len(beats.train))[: method.per_epoch],
        validate,
    )
    about = {"model": method.model, "params": method.params, "length": beats.train.shape[1]}
    about["simulated"] = recorder.simulated
    files = {WEIGHTS: as_safetensors(model.state_dict())}
    save_model(recorder.folder / MODEL, "autoencoder", about, files, [method.model])
    rebuilt = rebuild(model, beats.scored)
    if may_show:
        _save_examples(recorder, beats, rebuilt, validation[0])
    more = {}
    if beats.in_context and type(model) is ContextAutoencoder:
        notices = notice_rows(run, model)
        notices.to_parquet(recorder.folder / NOTICES, index=False, compression="zstd")
        more = run_notice_metrics(notices, run)
    scores = score_residuals(beats, beats.scored - rebuilt, method.band)
    finish(run, recorder, beats, scores, **more)


def _loss(residuals: Tensor, in_context: bool) -> Tensor:
    """Summed absolute error. In context, most of the weight is on what a beat is scored by."""
    errors = residuals.abs()
    if not in_context:
        return errors.sum(-1).mean()
    # The square grades an interval that may or may not be early, where the median would choose.
    own, interval = errors[..., OWN_DIFFERENCE].sum(-1), errors[..., OWN_INTERVAL]
    return (0.4 * errors.sum(-1) + 0.6 * own + 8 * interval + 60 * interval**2).mean()


def corrupt(beats: Tensor, corruption: Corruption) -> tuple[Tensor, Tensor]:
    """Inputs and targets. A model that has learnt to undo damage does not copy an abnormal beat."""
    count, length = beats.shape

    def waves(knots: int) -> Tensor:
        values = torch.randn(count, 1, knots, device=beats.device)
        lines = nn.functional.interpolate(values, length, mode="linear", align_corners=True)[:, 0]
        return lines * torch.rand(count, 1, device=beats.device)

    targets = beats
    if corruption.drift:
        chosen = torch.rand(count, 1, device=beats.device) < 0.5
        drifted = nn.functional.layer_norm(beats + corruption.drift * waves(4) * chosen, (length,))
        targets = drifted * beats.std(1, keepdim=True) + beats.mean(1, keepdim=True)
    inputs = targets
    if corruption.warp:
        places = (corruption.warp * waves(5)).exp().cumsum(1)
        places = (places - places[:, :1]) / (places[:, -1:] - places[:, :1]) * (length - 1.001)
        before = places.long()
        inputs = torch.lerp(inputs.gather(1, before), inputs.gather(1, before + 1), places - before)
    if corruption.bumps or corruption.noise:
        inputs = inputs + corruption.bumps * waves(15) + corruption.noise * waves(length)
    return inputs, targets


def rebuild(model: nn.Module, beats: np.ndarray) -> np.ndarray:
    device = next(model.parameters()).device
    rows = torch.tensor(beats).flatten(0, -2)
    with torch.no_grad():
        parts = [model(part.to(device)) for part in rows.split(_BEATS_AT_ONCE)]
    return torch.cat(parts).cpu().numpy().reshape(beats.shape)


def _save_examples(recorder: Recorder, beats: Beats, rebuilt: np.ndarray, one: np.ndarray) -> None:
    tested = np.flatnonzero(beats.rows["partition"] == "test")
    groups = groups_of(beats.rows.iloc[tested], "label")
    rows = tested[draw_rows(groups, _EXAMPLES_A_CLASS, np.random.default_rng(0))]
    snapshots = sorted(recorder.folder.glob(".epoch-*"))
    np.savez(
        recorder.folder / EXAMPLES,
        rows=rows,
        beats=beats.scored[rows],
        rebuilt=rebuilt[rows],
        followed=one,
        epochs=[int(file.name.partition("-")[2]) for file in snapshots],
        snapshots=[np.fromfile(file, np.float32) for file in snapshots],
    )
