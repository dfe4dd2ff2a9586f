import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from project import Project, Publisher, write_source

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100)
settings.load_profile("seeded")

MIRROR = os.environ.get("ECGFLOW_MIRROR")


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """No test may reach a publisher or the user's MLflow server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECGFLOW_MIRROR", str(tmp_path_factory.mktemp("empty-mirror")))
        # Idle BLAS threads spin, and take the other workers' cores.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session")
def real_mirror():
    if not MIRROR or not Path(MIRROR).is_dir():
        pytest.skip("ECGFLOW_MIRROR names no folder of real records")
    return Path(MIRROR).absolute()


@pytest.fixture(scope="session")
def mirror(tmp_path_factory):
    """A mirror that holds the small source `clinic`."""
    folder = tmp_path_factory.mktemp("mirror")
    write_source(folder)
    return folder


@pytest.fixture
def publisher(mirror):
    with Publisher(mirror) as server:
        yield server


@pytest.fixture
def project(tmp_path, mirror, monkeypatch):
    made = Project.create(tmp_path / "mon étude (1)", mirror)
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture(scope="session")
def reference(tmp_path_factory, mirror):
    """A project whose workflow ran once, unbroken, for all workers. Read only."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    made = Project(root / "première étude")
    with FileLock(root / "reference.lock"):
        if not made.folder.exists():
            Project.create(made.folder, mirror).run()
    return made


@pytest.fixture
def finished(tmp_path, reference, monkeypatch):
    """A copy of the reference project, which has therefore moved."""
    copy = Project(shutil.copytree(reference.folder, tmp_path / "étude déplacée"))
    monkeypatch.chdir(copy.folder)
    return copy


def pytest_collection_modifyitems(items):
    """Tests that run workflows go first, so that no worker ends on one alone."""
    items.sort(key=lambda item: item.path.stem != "test_workflow")
