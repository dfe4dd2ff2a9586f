import hashlib
import os

import pytest

from ecgflow import seals
from ecgflow.errors import EcgflowError
from ecgflow.storage import write_json


@pytest.fixture
def folder(tmp_path):
    seals.build_folder(tmp_path / "run", lambda draft: (draft / "weights").write_bytes(b"1234"))
    return tmp_path / "run"


def test_a_seal_holds_each_files_checksum(folder):
    assert seals.sealed_files(folder) == {"weights": hashlib.sha256(b"1234").hexdigest()}


def test_an_edit_of_the_same_size_and_time_is_seen(folder):
    status = (folder / "weights").stat()
    while (folder / "weights").stat().st_ctime_ns == status.st_ctime_ns:
        (folder / "weights").write_bytes(bytes(4))
    os.utime(folder / "weights", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not seals.is_whole(folder)
    (folder / "weights").write_bytes(b"1234")
    assert seals.is_whole(folder)


def test_planning_reads_no_file_and_use_finds_what_it_cannot(folder, monkeypatch):
    monkeypatch.setattr(seals, "sha256", lambda file: "as a failing disk would read it")
    assert seals.is_whole(folder)
    with pytest.raises(EcgflowError, match="weights is damaged"):
        seals.verify(folder)
    assert not seals.is_whole(folder)


def test_format_1_has_sizes_and_a_later_one_is_refused(folder):
    write_json(folder / seals.CONTENTS, {"weights": 4})
    assert seals.is_whole(folder)
    (folder / "weights").write_bytes(b"12")
    with pytest.raises(EcgflowError, match="damaged"):
        seals.verify(folder)
    write_json(folder / seals.CONTENTS, {"format": 3})
    with pytest.raises(EcgflowError, match="upgrade"):
        seals.is_whole(folder)
