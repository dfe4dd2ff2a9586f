"""The sources of labelled frames, on real files, and the scenarios that only `paper` has."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import wfdb

from ecgflow.cache.collection import build_collection
from ecgflow.cache.load import RecordCache
from ecgflow.config.continual import Method, Scenario
from ecgflow.config.load import load_config
from ecgflow.data.datasets.twelve_lead import LEADS, read_chapman, read_cpsc
from ecgflow.data.download import fetch
from ecgflow.data.simulate import write_listing
from ecgflow.errors import EcgflowError
from ecgflow.learning.continual.learner import Learner
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.pipeline.plan import Plan
from ecgflow.studies.continual.scenario import load_scenario
from ecgflow.studies.continual.train import recipe_for

CHAPMAN = "physionet.org/files/ecg-arrhythmia/1.0.0"
CHOSEN = {
    "cardiology": "all",
    "chapman": ["WFDBRecords/01/01[09]/*", "WFDBRecords/02/020/*"],
    "chapman-dates": "all",
    "ptb-xl": ["patients-00"],
    "cpsc": ["A*"],
}


def cached(folder, mirror, source):
    places = {"mirror": str(mirror), "data_dir": folder / "data", "work_dir": folder / "work"}
    plan = Plan(load_config(places | {"data": {"sources": {source: CHOSEN[source]}}}))
    fetch(plan.local_copies[source], plan.local_copies[source].origins)
    (entry,) = plan.select([source])
    build_collection(entry)
    return entry


@pytest.fixture(scope="module")
def entries(real_mirror, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    # The mirror has a few CPSC records, outside the publisher's layout.
    samples = real_mirror / "fragments/challenge-2021/cpsc_2018"
    write_listing(
        shutil.copytree(samples, folder / "mirror/physionet.org/files/challenge-2021/1.0.3")
    )
    return {s: cached(folder, folder / "mirror" if s == "cpsc" else real_mirror, s) for s in CHOSEN}


def test_cardiology_has_the_papers_frames_and_stays_apart(entries):
    cache = RecordCache(entries["cardiology"].folder)
    assert cache["frames"].shape == (7079, 1, 256)
    assert len(set(cache["patient"])) == 313
    assert cache["labels"][:, list(cache["classes"]).index("rhythm:VT")].sum() == 47
    assert all("restricted" in path.parts for path in (cache.folder, entries["cardiology"].raw))


def test_chapmans_headers_agree_with_its_spreadsheet(entries):
    cache, table = (RecordCache(entries[name].folder) for name in ("chapman", "chapman-dates"))
    groups = {"AF": "AFIB", "ST": "GSVT", "SVT": "GSVT", "AT": "GSVT", "SA": "SR"}
    listed = dict(zip(table["record"], table["labels"], strict=True))
    expected = [f"rhythm:{groups.get(listed[r], listed[r])}" for r in cache["record"]]
    assert cache["classes"][cache["labels"].argmax(1)].tolist() == expected
    assert "JS01052" not in cache["record"]


def twelve_leads(folder, comment):
    (folder / "A1.dat").write_bytes(bytes(2 * 12 * 5000))
    signals = [f"A1.dat 16 1000/mV 16 0 0 0 0 {lead}" for lead in LEADS]
    (folder / "A1.hea").write_text("\n".join(["A1 12 500 5000", *signals, "# Age: 1", comment, ""]))
    return folder, ["A1.hea"]


@pytest.mark.parametrize(
    ("read", "comment", "labels"),
    [
        (read_cpsc, "#Dx: 59118001", ["finding:RBBB"]),
        (read_cpsc, "# Dx: 164889003,59118001\r", ["finding:AF", "finding:RBBB"]),
        (read_chapman, "#  dx : 251166008", ["rhythm:GSVT"]),
        (read_chapman, "#Dx: 1, 17366009", ["rhythm:GSVT"]),
    ],
)
def test_diagnoses_are_read_however_they_are_spaced(tmp_path, read, comment, labels):
    arrays = read(*twelve_leads(tmp_path, comment))
    assert arrays["classes"][arrays["labels"][0]].tolist() == labels


def test_a_source_without_labels_is_refused(tmp_path):
    with pytest.raises(EcgflowError, match="known label"):
        read_cpsc(*twelve_leads(tmp_path, "# Diagnosis: 59118001"))


def test_a_malformed_record_is_named(real_mirror):
    with pytest.raises(EcgflowError, match=r"JS01052 .* malformed(.|\n)*data.exclude"):
        read_chapman(real_mirror / CHAPMAN, ["WFDBRecords/01/019/JS01052.hea"])


def test_ptb_xl_keeps_its_signals_and_labels(entries):
    entry = entries["ptb-xl"]
    cache = RecordCache(entry.folder)
    stem = next(Path(name).with_suffix("") for name in entry.checksums if name.endswith(".hea"))
    signals = wfdb.read_record(entry.raw / stem, layout="uniform").signals.values
    np.testing.assert_allclose(cache["frames"][0], signals.T, rtol=1e-3)
    sets = [name.partition(":")[0] for name in cache["classes"]]
    assert [sets.count(kind) for kind in ("rhythm", "diagnosis", "statement")] == [4, 5, 12]
    assert len(list(entry.raw.rglob("*.dat"))) == len(cache["frames"])


def test_chapmans_terms_are_dated_by_the_spreadsheet(entries):
    terms = [{"name": "first", "before": "2018-01-16"}, {"name": "last", "since": "2018-02-09"}]
    scenario = Scenario(source="chapman", dates_from="chapman-dates", tasks=terms)
    cohort = load_scenario(scenario, [entries["chapman"], entries["chapman-dates"]])
    first, last = (task.examples["labels"].any(0).tolist() for task in cohort.tasks)
    assert (first[2], last[2]) == (True, False)  # Bradycardia was collected in January alone.
    assert cohort.is_exclusive
    assert len(cohort.tasks[0].examples["origin"][:, 2].unique()) == 12


def test_the_papers_three_institutes_share_25_outputs(entries):
    tasks = [
        {"name": "chapman"},
        {"name": "cpsc", "source": "cpsc", "labels": "finding"},
        {"name": "ptb-xl", "source": "ptb-xl", "labels": "statement"},
    ]
    scenario = Scenario(source="chapman", leads=["II", "aVL"], tasks=tasks, epochs=2)
    cohort = load_scenario(scenario, [entries[task["name"]] for task in tasks])
    cpsc = cohort.tasks[1]
    # A0001 has 15 s of right bundle branch block: three frames, in two leads.
    assert cpsc.examples["labels"][:6, cpsc.classes.index("finding:RBBB")].all()
    assert len(cpsc.examples["patient"][:7].unique()) == 2
    method = Method(
        strategy="ecgflow.learning.continual.clops.Clops",
        params={"storage": 0.25, "acquisition": 0.5},
    )
    learner = Learner(recipe_for(method, cohort, 0))
    for task in cohort.partitions(0, 2500)["train"]:
        learner.learn([task])
    assert (learner.recipe.outputs, learner.network.head.out_features) == (Outputs.SIGMOID, 25)
