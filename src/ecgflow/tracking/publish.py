"""Copy run and summary folders into MLflow. Repeating it, even after a crash, adds nothing.

A folder's MLflow run is found by a tag, points are replayed with their stored times (which MLflow
deduplicates), and the run is marked finished last.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag, ViewType

from ecgflow.learning import runs
from ecgflow.report import summary
from ecgflow.seals import is_whole, sealed_files, verify
from ecgflow.storage import read_json, read_versioned
from ecgflow.tracking.artifacts import log_files, log_model
from ecgflow.tracking.registry import register
from ecgflow.tracking.store import experiment_id, moving_artifacts, open_store

_KEY_TAG = "run_key"


def folders_under(results: Path) -> list[Path]:
    """Every run and summary folder, runs still in training among them."""
    found = [*results.glob("*/runs/*/*"), *results.glob("*/summaries/[!.]*")]
    return [folder for folder in sorted(found) if folder.is_dir()]


def publish(folders: Iterable[Path]) -> int:
    """Return how many runs were newly finished."""
    with open_store() as client:
        publisher = _Publisher(client)
        return sum(publisher.publish(folder) for folder in folders)


class _Publisher:
    def __init__(self, client: MlflowClient) -> None:
        self.client = client
        self._experiments: dict[str, tuple[str, dict[str, Run]]] = {}

    def publish(self, folder: Path) -> bool:
        if folder.name.startswith("."):
            # A draft is renamed when its run ends, perhaps as it is being read.
            with suppress(FileNotFoundError):
                self._publish_run(folder, finished=False)
            return False
        if not is_whole(folder):
            return False
        if (folder / summary.ABOUT).exists():
            return self._publish_summary(folder)
        return self._publish_run(folder, finished=True)

    def _publish_run(self, folder: Path, finished: bool) -> bool:
        about = read_versioned(folder / runs.ABOUT, runs.FORMAT)
        identity = {name: about[name] for name in ("experiment", "method", "split", "seed")}
        settings = runs.flattened(about["settings"])
        run_id = self._open(folder.parents[2].name, about, about["started"], identity | settings)
        if run_id is None:
            return False
        curves = read_json(folder / runs.CURVES) if (folder / runs.CURVES).exists() else {}
        self.client.log_batch(run_id, metrics=list(_curve_points(curves)))
        if not finished:
            status = "FAILED" if (folder / runs.FAILED).exists() else "RUNNING"
            self.client.update_run(run_id, status)
            return False
        verify(folder)
        result = read_json(folder / runs.RESULT)
        log_files(self.client, run_id, folder, about, result.get("classes"))
        model_id = log_model(self.client, run_id, folder, about)
        if model_id and about["settings"]["experiment"].get("task") == "aami":
            name = f"{folder.parents[2].name}-{about['experiment']}-{about['method']}"
            register(self.client, name, run_id, model_id, about["seed"])
        ended = _milliseconds(result["finished"])
        scores = [Metric(n, v, ended, 0, model_id=model_id) for n, v in result["metrics"].items()]
        self.client.log_batch(run_id, metrics=scores, tags=[RunTag("device", result["device"])])
        self.client.set_terminated(run_id, end_time=ended)
        return True

    def _publish_summary(self, folder: Path) -> bool:
        about = read_versioned(folder / summary.ABOUT, summary.FORMAT)
        about["title"] = "summary"
        run_id = self._open(folder.parents[1].name, about, about["made"], {"method": "summary"})
        if run_id is None:
            return False
        made = _milliseconds(about["made"])
        scores = [
            Metric(f"{row['experiment']}/{row['method']}/{row['metric']}", row["value"], made, 0)
            for row in about["headline"]
        ]
        self.client.log_batch(run_id, metrics=scores)
        verify(folder)
        for name in sealed_files(folder).keys() - {summary.ABOUT}:
            below = name.rpartition("/")[0] or None
            with moving_artifacts():
                self.client.log_artifact(run_id, str(folder / name), below)
        self.client.set_terminated(run_id, end_time=made)
        return True

    def _open(
        self, name: str, about: dict[str, Any], started: float, params: Mapping[str, Any]
    ) -> str | None:
        """Find or create a folder's run, and return its id unless it is finished or deleted."""
        experiment, existing = self._experiment(about["study"])
        key = f"{name}/{about['key']}"
        run = existing.get(key)
        if run and run.info.lifecycle_stage == "deleted":
            return None
        if run and run.info.start_time < _milliseconds(started):
            # It was forced or damaged, and made again. The user's notes on the first are kept.
            self.client.delete_tag(run.info.run_id, _KEY_TAG)
            self.client.update_run(run.info.run_id, name=f"{run.info.run_name} (replaced)")
            run = None
        if run and run.info.status == "FINISHED":
            return None
        if run is None:
            code, marked = about["code"], " (simulated)" if about["simulated"] else ""
            tags = {
                _KEY_TAG: key,
                "name": name,
                "simulated": str(about["simulated"]).lower(),
                "data_version": about["data_version"],
                "git_dirty": str(code["git_dirty"]).lower(),
                "mlflow.source.git.commit": code["git_commit"],
                "mlflow.source.name": f"ecgflow {code['ecgflow']}",
            }
            title = f"{about['title']} [{name}{marked} {about['key'][:4]}]"
            run = self.client.create_run(experiment, _milliseconds(started), tags, title)
            existing[key] = run
        run_id = str(run.info.run_id)
        if not (run.inputs and run.inputs.dataset_inputs):
            new = [Param(n, str(v)) for n, v in params.items() if n not in run.data.params]
            self.client.log_batch(run_id, params=new)
            self.client.log_inputs(run_id, [_dataset(*source) for source in about["data"].items()])
        return run_id

    def _experiment(self, study: str) -> tuple[str, dict[str, Run]]:
        if study not in self._experiments:
            experiment, token = experiment_id(self.client, study), None
            existing: dict[str, Run] = {}
            while True:
                page = self.client.search_runs([experiment], "", ViewType.ALL, page_token=token)
                existing |= {run.data.tags.get(_KEY_TAG, ""): run for run in page}
                if not (token := page.token):
                    break
            self._experiments[study] = experiment, existing
        return self._experiments[study]


def _curve_points(curves: Mapping[str, list[dict[str, float]]]) -> Iterator[Metric]:
    for stage, history in curves.items():
        for epoch, row in enumerate(history, 1):
            for name in row.keys() - {"time"}:
                yield Metric(f"{stage}/{name}", row[name], _milliseconds(row["time"]), epoch)


def _dataset(name: str, source: Mapping[str, Any]) -> DatasetInput:
    profile = {field: source[field] for field in ("title", "version", "licence", "records")}
    url = source["url"] or ""
    address = json.dumps({"url": url if isinstance(url, str) else url[-1]})
    return DatasetInput(
        Dataset(name, source["digest"], "http", address, profile=json.dumps(profile))
    )


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
