"""One run: fine-tune a saved model on the training patients, as `ecgflow finetune` does."""

from dataclasses import replace

import pandas as pd
import torch

from ecgflow.cache.load import RecordCache
from ecgflow.config.beats import Finetuned
from ecgflow.data.formats.sheet import listed
from ecgflow.data.local_copy import RESTRICTED
from ecgflow.errors import EcgflowError
from ecgflow.holter.finetune.examples import pooled, recording_examples
from ecgflow.holter.finetune.fitting import Fitting, tunable
from ecgflow.holter.finetune.held_out import choose_reach
from ecgflow.learning import training_set
from ecgflow.learning.adapting import NetworkLabels
from ecgflow.learning.continual.examples import Examples, join
from ecgflow.learning.labelling import label_recording
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.models.adapter import Adapter
from ecgflow.models.classifiers import NetworkClassifier, load_classifier
from ecgflow.studies.beats.plan import starting_model
from ecgflow.studies.beats.tasks import Task, load_task
from ecgflow.studies.beats.train.sequence_scoring import predict_records


def train(run: Run, recorder: Recorder) -> None:
    method: Finetuned = run.settings["method"]
    torch.set_num_threads(recorder.compute.threads)
    start = tunable(load_classifier(starting_model(method)))
    replayed = [entry for entry in run.entries if entry.id in run.settings["replay_records"]]
    task = load_task(replace(run, entries=[e for e in run.entries if e not in replayed]))
    _refuse_known_test_patients(start, task, run)

    caches = [task.beats.caches[record] for record in task.train["record"].unique()]
    taught = [_examples(start, cache, len(caches), labelled=True) for cache in caches]
    beats = pooled(taught, [cache.meta["patient"] for cache in caches])
    earlier = [_examples(start, RecordCache(e.folder), len(replayed), False) for e in replayed]
    fitting = Fitting(start.adapter, join(earlier), run.seed)
    reach = choose_reach(fitting, beats, "auto")[0] if method.reach == "auto" else method.reach
    model = start.with_adapter(fitting.fit(beats, reach))

    seen = training_set.describe(run.entries, set(task.test["record"].unique()))
    trained_on = training_set.extended(start.spec.trained_on, seen)
    simulated = start.spec.simulated or recorder.simulated
    model.spec = replace(model.spec, trained_on=trained_on, simulated=simulated)
    # The adapter holds outlines of training beats.
    model.save(recorder.folder / ("" if recorder.redistributable else RESTRICTED))
    before = predict_records(start, task).query("variant == 'main'").assign(variant="before")
    task.save(recorder, pd.concat([predict_records(model, task), before]))


def _refuse_known_test_patients(start: NetworkClassifier, task: Task, run: Run) -> None:
    if (trained_on := start.spec.trained_on) is None:
        if run.settings["method"].start_is_unseen:
            return
        raise EcgflowError(
            f"{run.title}: its starting model does not record what it was trained on. If no test "
            "patient was among that, set `start_is_unseen: true`."
        )
    known = set()
    for record in task.test["record"].unique():
        cache = task.beats.caches[record]
        if training_set.was_trained_on(
            trained_on, cache.recording(), cache["sample"] / cache.meta["fs"]
        ):
            known.add(cache.meta["patient"])
    if known := known - set(run.settings["experiment"].shared_patients):
        raise EcgflowError(
            f"{run.title}: its starting model was trained on test patient "
            f"{listed(sorted(known), 8)}. Test on other people, or start from another model."
        )


def _examples(
    start: NetworkClassifier, cache: RecordCache, recordings: int, labelled: bool
) -> Examples:
    recording, labels = cache.recording(), cache.labels() if labelled else None
    found = label_recording(start.with_adapter(Adapter()), recording)
    return recording_examples(NetworkLabels(start.spec, found, recording.fs), labels, recordings)
