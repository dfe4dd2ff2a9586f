"""`beats.finetuned`: the packaged model, fine-tuned in an experiment."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from project import ADDRESS

from ecgflow.api import choose_model
from ecgflow.data.readers import open_file
from ecgflow.errors import EcgflowError
from ecgflow.learning.recorder import record_run
from ecgflow.learning.training_set import was_trained_on
from ecgflow.studies.beats.train.finetuning import train


def configure(project, tested="odd", records="some", **method):
    sets = {"some": ["sim0000", "sim0002"], "odd": ["sim0001"], "old": ["sim0004"]}
    own = {"task": "aami", "records": [f"clinic:{records}"], "test_records": [f"clinic:{tested}"]}
    beats = {
        "experiments": {"detection": None, "own": own | {"methods": ["tuned"]}},
        "finetuned": {"tuned": method},
    }
    project.configure({"data": {"catalog": {"clinic": {"sets": sets}}}, "beats": beats})


def save_start(folder, trained_on):
    start = choose_model(None)
    start.spec = replace(start.spec, trained_on=trained_on)
    Path(folder).mkdir(exist_ok=True)
    start.save(Path(folder))


def trained(project, redistributable=True):
    (run,) = (plan := project.plan()).study("beats").runs
    source = plan.sources["clinic"].model_copy(update={"redistributable": redistributable})
    run.folder.parent.mkdir(exist_ok=True)
    record_run(run, train, {"clinic": source}, plan.config.compute)
    return run.folder


def test_a_run_scores_before_and_after_and_its_people_cannot_be_tested_on(finished, mirror):
    save_start("start", trained_on="")
    configure(finished, start="start", reach="source", replay_records=["clinic:old"])
    called = pd.read_parquet((folder := trained(finished)) / "predictions.parquet")
    right = (called["label"] == called["predicted"]).groupby(called["variant"]).mean()
    assert right[["before", "main"]].min() > 0.9 and set(called["record"]) == {"clinic/sim0001"}
    spec = choose_model(folder).spec
    records = (open_file(mirror / ADDRESS / f"sim000{number}") for number in range(5))
    known = [was_trained_on(spec.trained_on, record, np.arange(9.0)) for record in records]
    assert known == [True, False, True, False, True] and spec.adapter["hearts"] == 2

    configure(finished, "some", "odd", start=str(folder), replay_records=[])
    with pytest.raises(EcgflowError, match="trained on test patient clinic/sim0000"):
        trained(finished)
    save_start("start", trained_on=None)
    configure(finished, start="start")
    with pytest.raises(EcgflowError, match="does not record what it was trained on"):
        trained(finished)
    configure(finished, start_is_unseen=True)
    (model,) = trained(finished, redistributable=False).rglob("adapter.safetensors")
    assert model.parent.name == "restricted" and choose_model(model.parent).spec.trained_on is None


@pytest.mark.parametrize(
    ("method", "cause"),
    [({"replay_records": ["clinic:odd"]}, "cannot be replayed"), ({"start": "x"}, "no saved net")],
)
def test_mistakes_show_in_planning(project, method, cause):
    configure(project, **method)
    with pytest.raises(EcgflowError, match=cause):
        project.plan().study("beats")
