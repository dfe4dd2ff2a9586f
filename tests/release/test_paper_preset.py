"""The `paper` preset against a loopback stand-in: real samples where the mirror has them, and short
simulated records in place of the Holter databases."""

import shutil

import pytest
import yaml
from project import Project, Publisher, jobs_in

from ecgflow.config.root import STUDIES
from ecgflow.data.local_copy import LISTING
from ecgflow.data.simulate import EMERGENCIES, simulate_record, write_listing, write_record
from ecgflow.seals import sha256

pytestmark = pytest.mark.release

HOLTER = {
    "mitdb": [101, 106, 108, 109, 100, 103, 105],
    "svdb": [800, 801, 805],
    "vfdb": [418, 420, 421, 423, 424],
    "nsrdb": [16265],
    "ltdb": [14046],
}
SHORT = """
data:
  sources: {ptb-xl: standard}
beats:
  experiments:
    {detection: {splits: 1}, typing: {splits: 1}, ds1-ds2: &one {seeds: [0]}, extended-ds2: *one}
  sequence_networks:
    {best: &few {sequences_per_epoch: 32, training: {epochs: 1}}, best-no-tda: *few}
  training: {epochs: 1}
  autoencoder_training: {epochs: 1}
  stretching: {factors: [0.8], per_patient_class: 2}
anomaly:
  experiments:
    ecg5000:
      seeds: [0]
      autoencoders: {best: &brief {per_epoch: 4, training: {epochs: 1}}, paper: *brief}
    mitdb: *one
    mitdb-unadapted: *one
  monitors: {vfdb: *one}
continual:
  seeds: [0]
  scenarios:
    class: {splits: 1, epochs: 2}
    time: &small {epochs: 2, most_patients: 150}
    domain: {epochs: 2}
    institute: *small
  ablations: {splits: 1, grid_splits: 1, storage: [0.25], acquisition: [0.5]}
  resamples: 20
explorer: {digits: {examples: 100}, heartbeats: {examples: 100}}
svm:
  experiments: {wisconsin: *one, iris-1: *one, iris-2: *one, iris-3: *one, perg: *one}
  protocol: {outer_folds: 2, repeats: 1, leave_one_out_up_to: 0, grid_step: 7, comparison_step: 10,
             cooling: 0.8, subsets: 2, permutations: 19}
"""


@pytest.fixture
def stand_in(real_mirror, tmp_path):
    mirror = tmp_path / "mirror"
    (files := mirror / "physionet.org" / "files").mkdir(parents=True)
    for host in real_mirror.glob("[!.]*.*"):
        if host.name != "physionet.org":
            (mirror / host.name).symlink_to(host)
    for name in ("ptb-xl", "ecg-arrhythmia", "perg-ioba-dataset"):
        (files / name).symlink_to(real_mirror / "physionet.org" / "files" / name)
    for source, records in HOLTER.items():
        (folder := files / source / "1.0.0").mkdir(parents=True)
        for name in records:
            emergency = EMERGENCIES[name % 3] if source == "vfdb" else ""
            write_record(folder / str(name), simulate_record(0, name, 90, emergency))
        write_listing(folder)
    challenge = files / "challenge-2021" / "1.0.3"
    group = "training/cpsc_2018/g1"
    samples = shutil.copytree(real_mirror / "fragments/challenge-2021/cpsc_2018", challenge / group)
    lines = [f"{sha256(file)} {group}/{file.name}\n" for file in samples.iterdir()]
    (challenge / LISTING).write_text("".join(lines))
    with Publisher(mirror) as server:
        yield server


def test_it_plans_as_a_whole_and_every_rule_runs_on_a_sample(stand_in, tmp_path):
    (project := Project(tmp_path / "project")).folder.mkdir()
    settings = {"preset": "paper", "mirror": stand_in.url}
    (project.folder / "mine.yaml").write_text(yaml.safe_dump(settings))
    ran = jobs_in(project.run("fetch"))
    planned = jobs_in(project.run(flags=["--dry-run"]))
    project.configure(yaml.safe_load(SHORT))
    ran |= jobs_in(project.run(timeout=3000))
    assert ran == planned | {"fetch_source"}
    assert set(project.scores("paper")["study"]) == set(STUDIES)
