import inspect
import re
import runpy
import shutil

import pytest
from project import ROOT

from ecgflow.config import load, schema
from ecgflow.config.load import gather_overrides, load_config, preset_names
from ecgflow.config.root import STUDIES, Config
from ecgflow.data.catalog import load_catalog
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import Plan


def test_every_option_is_described_documented_and_used():
    writer = runpy.run_path(str(ROOT / "config" / "write_readme.py"))
    sections = {section for _, section in writer["sections"](Config)}
    assert sections >= set(schema.Section.__subclasses__())
    assert writer["README"].read_text("utf-8").endswith(writer["tables"]())
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.html"), *ROOT.glob("workflow/*/*.smk")]
    code = "".join(file.read_text("utf-8") for file in files if file.parent.name != "config")
    for section in sections:
        properties = (one.fget for one in vars(section).values() if isinstance(one, property))
        code += "".join(map(inspect.getsource, properties))
    for section in sections - {Config}:
        for name, field in section.model_fields.items():
            assert field.description or name in section.__base__.model_fields, name
            assert re.search(rf"[.\"]{name}\b", code), name


@pytest.mark.parametrize("preset", preset_names())
def test_presets_name_complete_catalog_entries(preset):
    plan = Plan(load_config({"preset": preset}))
    for source in load_catalog(plan.config.data).values():
        assert not (source.url if preset == "demo" else source.simulated)
        assert source.checksums or all(source.version in url for url in source.addresses)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"beats": {"training": {"epoch": 3}}}, "beats.training: .*nearest is 'epochs'"),
        ({"Mirror": "x"}, "nearest is 'mirror'"),
        ({"preset": "standrad"}, "nearest is 'standard'"),
        ({"beats": {"experiments": {"typing": {"methods": ["modula"]}}}}, "nearest is 'modular'"),
        ({"name": "../up"}, "name"),
        ({"beats": []}, "beats"),
        ({"features": {"rate": 100}}, "below half the rate"),
        ({"data": {"sources": {"mitbd": "all"}}}, "nearest is 'mitdb'"),
        ({"data": {"exclude": {"sim0001": "noisy"}}}, "unknown source"),
        ({"data": {"sources": {"simulated": "ds3"}}}, "unknown set"),
        ({"beats": {"experiments": {"typing": {"records": ["svdb"]}}}}, "not in data.sources"),
    ],
)
def test_mistakes_are_named(overrides, message):
    with pytest.raises(EcgflowError, match=message):
        Plan(load_config(overrides))


def test_each_study_has_a_section_and_a_folder():
    folders = {file.parent.name for file in ROOT.glob("src/ecgflow/studies/*/plan.py")}
    assert set(STUDIES) == folders
    assert STUDIES.index("beats") < STUDIES.index("explorer")  # Which uses its runs.


@pytest.fixture
def presets(tmp_path, monkeypatch):
    """Writes presets beside a copy of the real ones."""
    folder = shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.setattr(load, "workflow_home", lambda: tmp_path)
    return lambda **texts: [(folder / f"{n}.yaml").write_text(t) for n, t in texts.items()]


def test_a_preset_is_laid_over_those_that_it_extends(presets):
    presets(
        fewer="{extends: demo, svm: null, beats: {baselines: {knn-dtw: null}}}",
        swept="{extends: fewer, beats: {baselines: {knn-euclidean: {max_examples: [5, 9]}}}}",
    )
    config = load_config({"preset": "swept", "beats": {"baselines": {"boosted-trees": None}}})
    assert (config.name, config.svm, config.anomaly) == ("swept", None, load_config({}).anomaly)
    assert {name: one.params for name, one in config.beats.baselines.items()} == {
        f"knn-euclidean.max_examples-{count}": {"n_neighbors": 5} for count in (5, 9)
    }


def test_the_classes_that_a_preset_inherits_are_not_imported(monkeypatch):
    monkeypatch.setattr("ecgflow.config.own_code.import_class", pytest.fail)
    assert load_config({"preset": "paper"}).beats.sequence_networks


@pytest.mark.parametrize(
    ("parent", "message"),
    [
        ("a", "cycle: a extends b extends a"),
        ("standrad", "b.yaml, `extends`: unknown preset 'standrad'; the nearest is 'standard'"),
        ("[demo]", "unknown preset"),
    ],
)
def test_a_preset_that_cannot_be_extended_is_named(presets, parent, message):
    presets(a="extends: b", b=f"extends: {parent}")
    with pytest.raises(EcgflowError, match=message):
        load_config({"preset": "a"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_means_what_people_type(tmp_path, encoding):
    file = tmp_path / "mine.yaml"
    text = "data: {sources: {mitdb: [100, 04015]}}\r\nbeats: {training: {learning_rate: 1e-3}}\r\n"
    file.write_bytes(text.encode(encoding))
    typed = {
        "beats": {"baselines": {"knn-dtw": {"params": {"band": "2"}}, "boosted-trees": "null"}}
    }
    config = load_config(gather_overrides([file], typed))
    assert config.data.sources["mitdb"] == ["100", "04015"]
    assert config.beats.training.learning_rate == 0.001
    assert config.beats.baselines["knn-dtw"].params == {"n_neighbors": 5, "band": 2, "curves": 2}
    assert "boosted-trees" not in config.beats.baselines
