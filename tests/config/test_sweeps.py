import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from project import planned

from ecgflow.config.axes import Axis, labels_of
from ecgflow.config.load import gather_overrides, load_config, merge
from ecgflow.config.root import Config
from ecgflow.errors import EcgflowError

RATES = {"beats": {"training": {"learning_rate": [0.001, 1e-5]}}}
MLP = "sklearn.neural_network.MLPClassifier"


def baseline(name="knn-dtw", **options):
    return {"beats": {"baselines": {name: options}}}


def named(methods, start):
    return {name: method for name, method in methods.items() if name.startswith(start)}


def test_each_combination_is_a_method_whatever_the_order_of_the_options():
    options = {"params": {"n_neighbors": [1, 3]}, "max_examples": [50, None]}
    found = named(load_config(baseline(**options)).beats.baselines, "knn-dtw")
    assert {name: (m.params["n_neighbors"], m.max_examples) for name, m in found.items()} == {
        "knn-dtw.max_examples-50.n_neighbors-1": (1, 50),
        "knn-dtw.max_examples-50.n_neighbors-3": (3, 50),
        "knn-dtw.max_examples-null.n_neighbors-1": (1, None),
        "knn-dtw.max_examples-null.n_neighbors-3": (3, None),
    }
    assert all(method.params["band"] == 4 for method in found.values())
    backward = load_config(baseline(**dict(reversed(options.items()))))
    assert named(backward.beats.baselines, "knn-dtw") == found


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"hidden_layer_sizes": [8, 4]}, {"mlp": [8, 4]}),
        ({"alpha": [0.1, 1]}, {"mlp.alpha-0.1": 0.1, "mlp.alpha-1": 1}),
        ({"alpha": {"list": [0.1, 1]}}, {"mlp": [0.1, 1]}),
        ({"random_state": {"sweep": [7]}}, {"mlp.random_state-7": 7}),
        ({"hidden_layer_sizes": {"sweep": [[8, 4]]}}, {"mlp.hidden_layer_sizes-8_4": [8, 4]}),
    ],
)
def test_a_list_in_params_means_what_the_class_takes(params, expected):
    found = named(load_config(baseline("mlp", model=MLP, params=params)).beats.baselines, "mlp")
    assert {name: method.params[min(params)] for name, method in found.items()} == expected


def test_a_shared_setting_sweeps_the_networks_and_their_names_are_followed():
    own = {"training": {"learning_rate": 0.5}, "model": "ecgflow.models.modular.ModularNetwork"}
    changes = {"networks": {"fixed": own}, "experiments": {"typing": {"methods": ["modular"]}}}
    config = load_config(merge(RATES, {"beats": changes}))
    beats, endings = config.beats, [".learning_rate-0.001", ".learning_rate-1e-05"]
    slow, fixed = beats.networks[f"modular{endings[1]}"], beats.networks["fixed"]
    assert (slow.training.learning_rate, fixed.training.learning_rate) == (1e-5, 0.5)
    assert slow.training.batch_size == fixed.training.batch_size == 64  # The preset's.
    assert beats.experiments["typing"].methods == [f"modular{end}" for end in endings]
    assert beats.scoring.compare[:-1] == [(f"modular{e}", f"modular-no-tda{e}") for e in endings]
    assert config.explorer.heartbeats.method == f"modular{endings[0]}"
    # A job reads the config back as the workflow stored it.
    assert Config.model_validate_json(config.model_dump_json()) == config


def test_a_storage_sweep_spares_the_methods_without_a_buffer_and_keeps_the_ablations():
    study = load_config({"preset": "standard", "continual": {"storage": [0.1, 0.5]}}).continual
    assert list(named(study.methods, "joint")) == ["joint", "joint-on-best"]
    assert study.methods["gem.storage-0.5"].params == {"storage": 0.5}
    assert (study.methods["clops"].params, study.storage) == ({}, 0.25)
    assert study.traced == ["finetune", "clops", "clops.storage-0.1", "clops.storage-0.5"]


def test_a_sweep_from_the_command_line_stays_in_its_own_experiment():
    typed = {"mitdb": {"baselines": {"pca": {"params": {"n_components": ["2", "3"]}}}}}
    overrides = gather_overrides([], {"anomaly": {"experiments": typed}})
    experiments = load_config(overrides).anomaly.experiments
    assert experiments["mitdb"].baselines["pca.n_components-3"].params == {"n_components": 3}
    assert "pca" in experiments["ecg5000"].baselines  # The preset shares it through an anchor.


def test_another_value_adds_runs_and_changes_none(project):
    project.configure(RATES)
    before = {run.key for run in planned(project).study("beats").runs}
    project.configure({"beats": {"training": {"learning_rate": [0.1, 0.001, 1e-5]}}})
    runs = planned(project).study("beats").runs
    (new,) = [run for run in runs if run.key not in before]
    assert len(runs) == len(before) + 1
    assert (new.method, new.settings["training"].learning_rate) == (
        "modular.learning_rate-0.1",
        0.1,
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"features": {"rate": [200, 250]}}, "(?s)features.rate: .*a sweep only within a method"),
        ({"svm": {"protocol": {"cooling": {"sweep": [0.1]}}}}, "a sweep only within a method"),
        (baseline(inputs=[["betti"], ["window"]]), r"swept as \{sweep"),
        (baseline(max_examples=[]), "knn-dtw: max_examples is swept over no value"),
        (baseline(max_examples=[1, 1.0]), "lists 1.0 twice"),
        (baseline(max_examples=[5, -1]), "max_examples--1.max_examples: .*greater than 0"),
        (baseline(params={"band": [*range(1000)], "curves": [*range(1000)]}), "1,000,000 comb"),
        (baseline(params={"bend": [1, 2]}), "nearest is 'band'"),
        (baseline("boosted-trees", params={"random_state": [1]}), r"\{sweep: \[1\]\}.*\{list: "),
        (merge(baseline(max_examples=[1]), baseline("knn-dtw.max_examples-1", model=MLP)), "name"),
    ],
)
def test_a_sweep_that_cannot_be_made_is_named(overrides, message):
    with pytest.raises(EcgflowError, match=message):
        load_config(overrides)


@settings(max_examples=50)
@given(st.lists(st.text(max_size=60) | st.floats(allow_nan=False), min_size=1, unique_by=str))
def test_any_value_has_a_label_of_its_own_that_can_name_a_folder(values):
    values = list(dict.fromkeys(values))
    (labelled,) = labels_of([Axis(("params", "x"), values)])
    assert list(labelled.values()) == values
    for label, value in labelled.items():
        assert label.isascii() and set(label).isdisjoint("/ =,'\"\n") and len(label) <= 34
        assert labels_of([Axis(("params", "x"), [value])]) == [{label: value}]
