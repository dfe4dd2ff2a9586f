import pytest
from project import planned

from ecgflow.config.load import load_config
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.jobs import Jobs
from ecgflow.pipeline.plan import Plan


def keys(project):
    plan = planned(project)
    study = plan.study("beats")
    found = {run.method: run.key for run in study.runs if run.seed == run.split == 0}
    return found | {"cache": plan.entries("clinic")["sim0000"].key, "summary": study.key}


BASELINE = {"knn-euclidean", "summary"}
EVERYTHING = {"cache", "modular", "knn-euclidean", "summary"}


@pytest.mark.parametrize(
    ("change", "rerun"),
    [
        ({"features": {"betti_levels": 50}}, EVERYTHING),
        ({"data": {"exclude": {"clinic/sim0005": "noisy"}}}, EVERYTHING - {"cache"}),
        ({"beats": {"training": {"epochs": 2}}}, {"modular", "summary"}),
        ({"beats": {"baselines": {"knn-euclidean": {"max_examples": 9}}}}, BASELINE),
        ({"beats": {"experiments": {"detection": {"seeds": [0, 1], "splits": 2}}}}, {"summary"}),
        ({"beats": {"scoring": {"resamples": 200}}}, {"summary"}),
        ({"data_dir": "a", "work_dir": "b", "name": "c", "compute": {"runs_per_job": 1}}, set()),
    ],
)  # fmt: skip
def test_a_setting_changes_only_the_keys_that_depend_on_it(project, change, rerun):
    before = keys(project)
    project.configure(change)
    assert {name for name, key in keys(project).items() if key != before[name]} == rerun


def test_one_person_on_both_sides_is_refused_unless_declared(project):
    fixed = {"records": ["clinic:even"], "test_records": ["clinic:odd"]}
    project.configure({"beats": {"experiments": {"detection": fixed}}})
    project.configure({"data": {"catalog": {"clinic": {"same_patient": {"sim0001": "sim0000"}}}}})
    with pytest.raises(EcgflowError, match="trains on and tests patient clinic/sim0000"):
        keys(project)
    declared = {"shared_patients": ["clinic/sim0000"]}
    project.configure({"beats": {"experiments": {"detection": declared}}})
    assert planned(project).entries("clinic")["sim0001"].patient == "clinic/sim0000"


def test_a_source_that_becomes_restricted_must_leave_the_shared_folders(project):
    planned(project)
    project.configure({"data": {"catalog": {"clinic": {"redistributable": False}}}})
    with pytest.raises(EcgflowError, match="where DVC would push it"):
        project.plan()


def test_the_extended_protocol_trains_on_no_test_patient():
    sources = Plan(load_config({"preset": "standard"})).sources
    mitdb, svdb = sources["mitdb"].sets, sources["svdb"].sets
    assert not {"201", *mitdb["ds2"]} & set(mitdb["extended"])
    assert set(mitdb["ds1"]) - set(mitdb["extended"]) == {"201"}
    assert svdb["test"] == svdb["standard"][4::5]
    assert sorted(svdb["training"] + svdb["test"]) == svdb["standard"]


def test_shards_and_packs_cover_everything_once(project):
    project.configure({"compute": {"records_per_job": 3, "runs_per_job": 2}})
    project.configure({"beats": {"experiments": {"detection": {"splits": 3}}}})
    sizes = {}
    for job in Jobs(planned(project)).for_studies(["beats"]):
        sizes.setdefault(job.rule, []).append(len(job.items))
    assert sizes["cache_records"] == [2, 3, 3]
    assert sizes["train_networks"] == sizes["fit_baselines"] == [1, 2]
