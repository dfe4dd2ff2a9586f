import hashlib
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path

import pandas as pd
import pytest
from project import ADDRESS, CLINIC, Publisher, free_port

from ecgflow.config.load import load_config
from ecgflow.config.schema import Source
from ecgflow.data import hosts
from ecgflow.data.catalog import load_catalog
from ecgflow.data.download import _Download, _Meter, fetch
from ecgflow.data.local_copy import LISTING, LocalCopy, parse_listing
from ecgflow.errors import EcgflowError
from ecgflow.seals import sha256

SIGNAL = "sim0000.dat"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between attempts, which pass at once."""
    passed = []
    monkeypatch.setattr(hosts.Hosts, "_sleep", lambda _, seconds: passed.append(seconds))
    monkeypatch.setattr(hosts, "monotonic", lambda: sum(passed))
    return passed


def local(tmp_path, mirror, patterns=("sim0000",), **source):
    entry = Source(**CLINIC | source)
    return LocalCopy("clinic", entry, list(patterns), {}, tmp_path / "raw", mirror and str(mirror))


def fetched(wanted):
    fetch(wanted, wanted.origins)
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


def test_the_listing_is_read_again_only_once_it_has_changed(tmp_path, publisher, monkeypatch):
    wanted = fetched(local(tmp_path, publisher.url))
    listing = wanted.listing()
    with monkeypatch.context() as patch:
        patch.delattr(Path, "open")
        assert wanted.listing() == listing
    (wanted.folder / LISTING).write_text("")
    assert wanted.index() is None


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


@pytest.mark.parametrize(("fault", "cause"), [("wrong", "checksum"), (404, "404"), (202, "202")])
def test_a_lasting_fault_names_the_file_and_completes_nothing(tmp_path, publisher, fault, cause):
    publisher.faults = {SIGNAL: [fault] * 20}
    wanted = local(tmp_path, publisher.url)
    with pytest.raises(EcgflowError, match=f"{SIGNAL}.*{cause}"):
        fetched(wanted)
    assert not (wanted.folder / SIGNAL).exists()
    assert not wanted.is_fetched()


def test_no_network_names_the_mirror_setting_and_hides_passwords(tmp_path, waits):
    with pytest.raises(EcgflowError, match="Set `mirror`") as error:
        fetched(local(tmp_path, f"http://me:secret@127.0.0.1:{free_port()}"))
    assert "secret" not in str(error.value)
    assert sum(waits) < 20


def test_a_busy_host_is_waited_for_over_minutes(tmp_path, publisher, waits):
    publisher.faults = {SIGNAL: [503, 429] * 6}
    assert fetched(local(tmp_path, publisher.url)).is_fetched()
    assert waits == sorted(waits)
    assert sum(waits) > 240
    waits.clear()
    publisher.faults = {LISTING: [503] * 99}
    with pytest.raises(EcgflowError, match="503"):
        fetched(local(tmp_path / "other", publisher.url))
    assert 600 < sum(waits) < 700


def test_a_host_that_answered_once_is_waited_for_when_it_refuses(tmp_path, mirror, waits):
    with Publisher(mirror) as server:
        asked = hosts.Hosts([server.url], 1)
        asked.get(f"{server.url}/{ADDRESS}/{LISTING}").close()
    with pytest.raises(hosts.UnavailableError):
        asked.ask(LISTING, asked.get)
    assert sum(waits) > 600


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(tmp_path, publisher, waits, as_date):
    after = formatdate(time.time() + 900, usegmt=True) if as_date else "900"
    publisher.faults = {LISTING: [(503, "soon"), (429, after)]}
    assert fetched(local(tmp_path, publisher.url)).is_fetched()
    assert waits[-1] == pytest.approx(900, abs=5)


def test_a_pause_of_a_day_is_reported_and_not_waited_out(tmp_path, publisher, waits):
    publisher.faults = {LISTING: [(429, "86400")]}
    with pytest.raises(EcgflowError, match="Retry-After: 86400"):
        fetched(local(tmp_path, publisher.url))
    assert not waits


def test_the_next_address_is_used_at_once_and_a_useless_one_is_dropped(tmp_path, publisher, waits):
    with Publisher(tmp_path) as empty:
        addresses = [empty.url, f"{publisher.url}/{ADDRESS}"]
        wanted = local(tmp_path, None, ["*"], url=addresses)
        fetch(wanted, wanted.origins, workers=1)
    assert wanted.is_fetched()
    assert (empty.requests[0], len(empty.requests), waits) == ((LISTING, 0), 3, [])


def test_a_mirror_stands_in_for_every_address(tmp_path, mirror, publisher):
    addresses = ["https://bucket.invalid/1", CLINIC["url"]]
    assert local(tmp_path, mirror, url=addresses).can_be_planned()
    for name, place in {"folder": mirror, "server": publisher.url}.items():
        assert fetched(local(tmp_path / name, place, url=addresses)).is_fetched()


def test_sources_on_one_host_share_its_connections(tmp_path, publisher, monkeypatch):
    busy, most, download = [], [], _Download._download

    def counted(*arguments):
        busy.append(None)
        most.append(len(busy))
        download(*arguments)
        busy.pop()

    monkeypatch.setattr(_Download, "_download", counted)
    first = local(tmp_path, publisher.url, ["sim000[0-3]"])
    copies = [replace(first, folder=tmp_path / name) for name in ("a", "b", "restricted/c")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda copy: fetch(copy, copy.origins, workers=2), copies))
    assert max(most) <= 2


def test_files_fetched_by_hand_go_where_the_error_says(tmp_path, mirror):
    with Publisher(tmp_path) as empty:
        wanted = local(tmp_path, empty.url)
        for _ in range(4):  # The listing, and the record's three files.
            with pytest.raises(EcgflowError, match="by hand") as error:
                fetched(wanted)
            place = Path(re.search(r"save it as (.*)\.\n", str(error.value))[1])
            shutil.copyfile(mirror / ADDRESS / place.name, place)
        assert fetched(wanted).is_fetched()


def test_a_workbook_is_checked_by_its_rows(tmp_path):
    rows = "FileName,Rhythm\nMUSE_20180113_1,SB\n"
    source = {
        "archive": "sheet",
        "unpacker": "ecgflow.data.datasets.twelve_lead.unpack_chapman_dates",
        "checksums": {"rows.csv": hashlib.sha256(rows.encode()).hexdigest()},
        "reader": "never.called",
    }
    wanted = local(tmp_path, tmp_path / "no-mirror", ["*"], **source)
    wanted.folder.mkdir()

    def save_by_hand(rhythm):
        table = pd.DataFrame({"FileName": ["MUSE_20180113_1"], "Age": [1], "Rhythm": [rhythm]})
        table.to_excel(tmp_path / "saved.xlsx", index=False)
        (tmp_path / "saved.xlsx").replace(wanted.folder / "sheet")

    (wanted.folder / "sheet").write_text("<html>")
    with pytest.raises(EcgflowError, match="cannot be unpacked"):
        fetched(wanted)
    save_by_hand("SR")
    with pytest.raises(EcgflowError, match=r"checksum of rows\.csv"):
        fetched(wanted)
    save_by_hand("SB")
    assert fetched(wanted).is_fetched()


def test_the_total_size_is_estimated_from_each_kind_of_file():
    meter = _Meter("clinic", [f"{n}.{suffix}" for n in range(10) for suffix in ("dat", "hea")])
    for name, held, size in [("0.dat", 500, 900), ("0.hea", 10, 10), ("1.dat", 100, 1100)]:
        meter.show(name, held, size)
    (task,) = meter.bar.tasks
    assert (task.completed, task.total) == (610, 10_100)
    assert task.time_remaining is not None


def test_physionets_bucket_comes_first_and_physionet_is_cited():
    sources = load_catalog(load_config({"preset": "paper"}).data).values()
    for source in sources:
        hosted = "//physionet.org/" in "".join(source.addresses)
        assert source.citation.count("Goldberger") == hosted
        assert not hosted or "//physionet-open." in source.addresses[0]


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
