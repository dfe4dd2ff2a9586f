import hashlib
import shutil
from dataclasses import replace

import pytest
from project import ADDRESS, CLINIC, Publisher, free_port

from ecgflow.config.schema import Source
from ecgflow.data.download import fetch
from ecgflow.data.local_copy import LISTING, LocalCopy, parse_listing
from ecgflow.errors import EcgflowError
from ecgflow.seals import sha256

SIGNAL = "sim0000.dat"


def local(tmp_path, mirror, patterns=("sim0000",), **source):
    entry = Source(**CLINIC | source)
    return LocalCopy("clinic", entry, list(patterns), {}, tmp_path / "raw", mirror and str(mirror))


def fetched(wanted):
    fetch(wanted, wanted.origin)
    return wanted


def test_only_the_needed_files_are_taken_and_only_once(tmp_path, publisher):
    wanted = fetched(local(tmp_path, publisher.url, ["sim0000", "sim0001", "absent"]))
    taken = {f"sim000{n}.{suffix}" for n in (0, 1) for suffix in ("hea", "dat", "atr")}
    assert sorted(name for name, _ in publisher.requests) == sorted(taken | {LISTING})
    assert wanted.is_fetched()
    assert list(wanted.left_out()) == ["absent"]
    publisher.requests.clear()
    fetched(wanted)
    assert publisher.requests == [(LISTING, 0)]


def test_without_a_mirror_the_catalogs_address_is_used(tmp_path, publisher):
    assert fetched(local(tmp_path, None, url=f"{publisher.url}/{ADDRESS}/")).is_fetched()


@pytest.mark.parametrize(
    "faults",
    [["drop"] * 2, ["wrong", "wrong"], [503, 404], ["drop", "no-ranges"], ["drop", "wrong"]],
)
def test_passing_faults_end_in_the_right_bytes(tmp_path, publisher, faults):
    publisher.faults = {SIGNAL: list(faults), LISTING: ["drop"]}
    wanted = fetched(local(tmp_path, publisher.url))
    assert (wanted.folder / SIGNAL).read_bytes() == (
        publisher.folder / ADDRESS / SIGNAL
    ).read_bytes()
    starts = [start for name, start in publisher.requests if name == SIGNAL]
    assert len(starts) >= len(faults)
    assert (starts[1] > 0) == (faults[0] == "drop")


@pytest.mark.parametrize(("fault", "cause"), [("wrong", "checksum"), (404, "404")])
def test_a_lasting_fault_names_the_file_and_completes_nothing(tmp_path, publisher, fault, cause):
    publisher.faults = {SIGNAL: [fault] * 20}
    wanted = local(tmp_path, publisher.url)
    with pytest.raises(EcgflowError, match=f"{SIGNAL}.*{cause}"):
        fetched(wanted)
    assert not (wanted.folder / SIGNAL).exists()
    assert not wanted.is_fetched()


def test_no_network_names_the_mirror_setting_and_hides_passwords(tmp_path):
    with pytest.raises(EcgflowError, match="Set `mirror`") as error:
        fetched(local(tmp_path, f"http://me:secret@127.0.0.1:{free_port()}"))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("name", [SIGNAL, LISTING])
def test_a_truncated_file_is_noticed_and_fetched_again(tmp_path, mirror, name):
    wanted = fetched(local(tmp_path, mirror, ["*"]))
    assert wanted.is_fetched()
    whole = (wanted.folder / name).read_bytes()
    (wanted.folder / name).write_bytes(whole[: 77 * 6])  # For the listing, six whole lines.
    assert not local(tmp_path, "http://127.0.0.1:1", ["*"]).is_fetched()
    assert (fetched(wanted).folder / name).read_bytes() == whole


def test_an_edited_file_is_kept_aside(tmp_path, mirror):
    wanted = fetched(local(tmp_path, mirror))
    (wanted.folder / "sim0000.atr").write_bytes(b"my corrections")
    (kept,) = fetched(wanted).folder.glob("*.replaced")
    assert kept.read_bytes() == b"my corrections"


def test_names_in_a_listing_stay_inside_the_folder(tmp_path, mirror):
    copy = shutil.copytree(mirror, tmp_path / "mirror")
    with (copy / ADDRESS / LISTING).open("a") as listing:
        listing.writelines(f"{'0' * 64} {n}\n" for n in ("../up.hea", "/root.hea", "old/x.hea"))
    wanted = fetched(local(tmp_path, copy, ["*"]))
    assert list(wanted.records(wanted.listing())) == [f"sim000{n}" for n in range(8)]


def test_listings_from_other_tools_read_the_same():
    checksum = "ab" * 32
    for line in ("{} a.hea\n", "{}  a.hea", "{} *a.hea\r\n\r\n", "\ufeff{}\t./a.hea\n"):
        for spelled in (checksum, checksum.upper()):
            assert parse_listing(line.format(spelled).encode()) == {"a.hea": checksum}
    with pytest.raises(EcgflowError, match="line 1"):
        parse_listing(b"<html>Sign in</html>")


def test_a_table_chooses_a_readers_files_and_a_record_can_be_left_out(tmp_path):
    folder = tmp_path / "mirror" / ADDRESS
    files = {f"low/{n}.{suffix}": "" for n in range(6) for suffix in ("hea", "dat")}
    rows = "".join(f"{n // 2}.0,low/{n}\n" for n in range(6))
    files |= {"high/0.dat": "", "ptbxl_database.csv": f"patient_id,filename_lr\n{rows}"}
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(files[name] or name)
    (folder / LISTING).write_text("".join(f"{sha256(folder / n)} {n}\n" for n in files))
    group = f"patients-{int(hashlib.sha256(b'1').hexdigest(), 16) % 100:02d}"
    source = {
        "reader": "never.called",
        "tables": ["ptbxl_database.csv"],
        "grouper": "ecgflow.data.datasets.ptb_xl_groups.patient_groups",
    }
    with Publisher(tmp_path / "mirror") as server:
        wanted = replace(local(tmp_path, server.url, [group], **source), exclude={"3": "noisy"})
        assert fetched(wanted).is_fetched()
        taken = sorted(name for name, _ in server.requests)
    assert taken == ["2.dat", "2.hea", LISTING, "ptbxl_database.csv"]
    assert wanted.left_out() == {"3": "noisy"}
    everything = replace(wanted, patterns=["*"], exclude={})
    assert set(everything.files(wanted.listing())) == set(files) - {"high/0.dat"}
    (wanted.folder / "ptbxl_database.csv").write_text("cut")
    assert not wanted.is_fetched()
