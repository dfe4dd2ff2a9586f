"""On PhysioNet's records; these run when ECGFLOW_MIRROR names a folder."""

import numpy as np
import pytest
import yaml
from gudhi.representations import BettiCurve
from project import Project, emptied

from ecgflow.cache.load import BeatSet, RecordCache
from ecgflow.data.annotations import AAMI
from ecgflow.topology import barcodes

CONFIG = """
preset: standard
data: {sources: {mitdb: all, svdb: [800, 860], vfdb: [418, 426]}}
beats:
  experiments: {detection: null, typing: null, extended-ds2: null, ds1-ds2: {seeds: [0]}}
  networks: {modular-no-tda: null}
  sequence_networks: {best: null}
  baselines: {knn-euclidean: null, knn-dtw: null, boosted-trees: null}
  stretching: {factors: []}
"""


@pytest.mark.slow
def test_mit_bih_from_raw_files_to_scores(tmp_path, real_mirror):
    project = Project(tmp_path)
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(emptied("standard")))
    project.configure(yaml.safe_load(CONFIG))
    project.configure({"mirror": str(real_mirror)})
    project.run("features", "results/standard/report.html")
    folders = tmp_path.glob("work/standard/caches/*/*/[!.]*")
    caches = {cache.meta["record"]: cache for cache in map(RecordCache, folders)}

    table = BeatSet(c.folder for name, c in caches.items() if name.startswith("mitdb")).table
    assert (table["record"].nunique(), table["patient"].nunique(), len(table)) == (48, 47, 109_494)
    assert table["symbol"].map(AAMI).value_counts()[["S", "V", "F"]].tolist() == [2781, 7236, 803]
    assert [caches[f"mitdb/{name}"].meta["leads"] for name in (114, 102)] == [["MLII"], ["V5"]]
    assert caches["svdb/860"]["sample"][-1] == 230_400
    assert caches["vfdb/426"].meta["beats"] == 0
    assert {"N", "VF"} <= set(caches["vfdb/426"].frames()[1])

    windows = caches["mitdb/208"]["window"][:500, 0]
    expected = BettiCurve(predefined_grid=np.linspace(0, 1, 100)).fit_transform(barcodes(windows))
    np.testing.assert_array_equal(caches["mitdb/208"]["betti"][:500, 0, 0], expected)

    scores = project.scores("standard").query("variant == 'main' and seed == 'all'")
    assert not scores["simulated"].any()
    assert scores.set_index("metric")["value"]["f1_V"] == pytest.approx(0.95, abs=0.05)
    report = (tmp_path / "results/standard/report.html").read_text("utf-8")
    assert "tests mitdb/202 and trains on the same person" in report
