import pytest
from project import planned

from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES
from ecgflow.errors import EcgflowError
from ecgflow.keys import files_used
from ecgflow.pipeline.batches import batches, shards
from ecgflow.pipeline.plan import Plan
from ecgflow.pipeline.reasons import why_due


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


@pytest.mark.parametrize(
    ("features", "rerun"),
    [
        ({"betti_levels": 50}, {"modular", "knn-euclidean"}),
        ({"spectrum_bins": 8}, {"modular", "modular-no-tda"}),
        ({"rate": 250}, {"modular", "modular-no-tda", "knn-euclidean", "svm", "explorer"}),
        ({"window_beats": 1}, {"modular", "modular-no-tda", "knn-euclidean", "explorer"}),
        ({"frame_seconds": 2}, set()),
    ],
)
def test_a_run_is_keyed_by_the_arrays_that_it_reads(features, rerun):
    def keys_of(changes):
        off = {"baselines": {"knn-dtw": None, "boosted-trees": None}}
        plan = Plan(load_config({"beats": off, "features": changes}))
        runs = [run for name in STUDIES for run in plan.study(name).runs]
        return {(run.method if run.study == "beats" else run.study, run.key) for run in runs}

    # The explorer's page of heartbeats shows the modular network's predictions.
    rerun |= {"explorer"} if "modular" in rerun else set()
    assert {name for name, _ in keys_of(features) - keys_of({})} == rerun


def test_a_stage_is_keyed_by_the_code_that_it_uses():
    plan = Plan(load_config({}))
    used = {
        (run.study, run.method): set(run.key_parts["code"])
        for name in STUDIES
        for run in plan.study(name).runs
    }
    cache = {
        ".".join(file.with_suffix("").parts[-2:]) for file in files_used("ecgflow.cache.build")
    }
    assert {"signal.waves", "topology.betti", "data.annotations"} <= cache
    assert not any("learning" in name or "download" in name for name in cache)
    network = used["beats", "modular"]
    assert {
        "ecgflow.learning.loop",
        "ecgflow.studies.beats.tasks",
        "ecgflow.signal.waves",
    } <= network
    assert not any("report" in name or "tracking" in name for name in network)
    assert "ecgflow.signal.energy" in used["beats", "best"] & used["anomaly", "monitor"]
    assert "ecgflow.signal.energy" not in network
    for (study, _), modules in used.items():
        assert not any("text_" in name or "delimited" in name for name in modules), study
        assert {m.split(".")[2] for m in modules if m.startswith("ecgflow.studies.")} == {study}


def test_a_run_says_why_it_is_due(finished):
    def reasons(change):
        finished.configure(change)
        return [why_due(run) for run in finished.plan().study("beats").runs if run.uses_torch]

    changes = {"training": {"epochs": 1}, "experiments": {"detection": {"seeds": [0, 1]}}}
    assert reasons({"beats": changes}) == [
        "settings changed (training.epochs)",
        "it has not run yet",
    ]
    why = reasons({"features": {"betti_levels": 50}, "data": {"exclude": {"clinic/sim0005": "x"}}})
    assert (
        why[0] == "settings changed (features.betti_levels, training.epochs); data changed (clinic)"
    )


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


def test_shards_and_batches_cover_everything_once(project):
    project.configure({"compute": {"records_per_job": 3, "runs_per_job": 2}})
    project.configure({"beats": {"experiments": {"detection": {"splits": 3}}}})
    plan, sizes = planned(project), {}
    for job in [*shards(plan, "clinic"), *batches(plan, "beats")]:
        sizes.setdefault(job.rule, []).append(len(job.items))
    assert sizes == {"cache_records": [2, 3, 3], "train_beats": [1, 2], "fit_baselines": [3]}


def test_the_paper_presets_batches_have_names_that_fit_and_differ():
    plan = Plan(load_config({"preset": "paper", "compute": {"runs_per_job": 50}}))
    plan.pending = set(plan.sources)
    jobs = [job for study in STUDIES for job in batches(plan, study)]
    assert len({job.output for job in jobs}) == len(jobs)
    assert max(len(job.output.parent.name) for job in jobs) <= 200
    assert sum(len(job.items) for job in jobs) == sum(len(plan.study(s).runs) for s in STUDIES)
