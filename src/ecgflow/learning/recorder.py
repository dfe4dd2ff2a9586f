"""Write a run's folder as it trains."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecgflow.config.schema import Compute, Source
from ecgflow.learning.provenance import provenance
from ecgflow.learning.runs import ABOUT, CURVES, FAILED, FORMAT, PREDICTIONS, RESULT, Run
from ecgflow.seals import build_folder
from ecgflow.storage import read_json, write_json

if TYPE_CHECKING:
    from ecgflow.learning.loop import Trainer
    from ecgflow.models.classifiers import Classifier


@dataclass
class Recorder:
    """What a study's trainer writes its run with. `folder` is the draft of the run's folder."""

    run: Run
    folder: Path
    compute: Compute
    gpus_requested: int
    redistributable: bool
    simulated: bool
    device_name: str = "cpu"

    def trainer(self) -> "Trainer":
        # Imported here, so that a baseline's job does not wait for torch.
        import torch

        from ecgflow.learning.loop import Trainer, choose_device

        device = choose_device(self.compute, self.gpus_requested)
        if device.type == "cuda":
            self.device_name = torch.cuda.get_device_name(device)
        run, graphs = self.run, self.compute.cuda_graphs
        return Trainer(device, run.seed, self.folder, self.save_curves, graphs, run.title)

    def save_model(self, classifier: "Classifier") -> None:
        classifier.spec = replace(classifier.spec, simulated=self.simulated)
        classifier.save(self.folder)

    def save_result(
        self, predictions: pd.DataFrame, metrics: Mapping[str, float], **details: Any
    ) -> None:
        """End the run. With `classes` among the details, MLflow gets a confusion matrix."""
        predictions.to_parquet(self.folder / PREDICTIONS, index=False, compression="zstd")
        defined = {name: float(value) for name, value in metrics.items() if np.isfinite(value)}
        result = {"finished": time.time(), "device": self.device_name, "metrics": defined}
        write_json(self.folder / RESULT, result | details)

    def save_curves(self, stage: str, history: list[dict[str, float]]) -> None:
        file = self.folder / CURVES
        write_json(file, (read_json(file) if file.exists() else {}) | {stage: history})


def record_run(
    run: Run,
    train: Callable[[Run, Recorder], None],
    sources: Mapping[str, Source],
    compute: Compute,
    gpus_requested: int = 0,
) -> None:
    """Build the run's folder with `train`, going on from an interrupted attempt's checkpoints."""

    def fill(draft: Path) -> None:
        (draft / FAILED).unlink(missing_ok=True)
        origin = provenance(run.entries, sources)
        if not (draft / ABOUT).exists():
            fields = ("study", "experiment", "method", "split", "seed", "key", "title", "settings")
            about = {name: getattr(run, name) for name in (*fields, "key_parts")}
            write_json(draft / ABOUT, {"format": FORMAT, "started": time.time(), **about, **origin})
        data = origin["redistributable"], origin["simulated"]
        train(run, Recorder(run, draft, compute, gpus_requested, *data))

    build_folder(run.folder, fill, resume=True)
