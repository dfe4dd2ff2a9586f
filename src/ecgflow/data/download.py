"""Fetch a source's files: in parallel, resumably, checksummed and atomically."""

import hashlib
import logging
import shutil
import threading
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar
from urllib.parse import quote, urlsplit

import requests
from rich.progress import MofNCompleteColumn, Progress
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from ecgflow.data.local_copy import LISTING, LocalCopy, parse_listing
from ecgflow.errors import EcgflowError
from ecgflow.seals import sha256
from ecgflow.storage import commit, draft_of, lock, replacing

log = logging.getLogger(__name__)
Result = TypeVar("Result")

ATTEMPTS = 4
CONNECT_S, READ_S = 3.0, 30.0
_threads = threading.local()


class _WrongBytesError(Exception):
    pass


def fetch_index(local: LocalCopy, origin: Path | str) -> dict[str, str]:
    """Fetch what planning needs, the listing and the tables, and give the files' checksums."""
    with lock(local.folder):
        content, listing = b"", local.source.checksums
        if local.is_listed:
            content, listing = _read_listing(local.name, origin)
        local.folder.mkdir(parents=True, exist_ok=True)
        tables = local.tables(listing)
        for name in local.wrong_files(tables):
            _fetch_file(origin, name, local.folder, tables[name])
        if local.is_listed:
            with replacing(local.folder / LISTING) as draft:
                draft.write_bytes(content)
            with replacing(local.folder / f"{LISTING}.sha256") as draft:
                draft.write_text(hashlib.sha256(content).hexdigest())
        return listing


def fetch(local: LocalCopy, origin: Path | str, workers: int = 4) -> None:
    """Bring the local copy in line with the listing at `origin`, a folder or URL."""
    listing = fetch_index(local, origin)
    with lock(local.folder):
        files = local.files(listing)
        missing = local.wrong_files(files)
        if missing and local.source.archive:
            _unpack(origin, local.source.archive, local.folder, {n: files[n] for n in missing})
            missing = []
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns) as progress, ThreadPoolExecutor(workers) as pool:
            jobs = [pool.submit(_fetch_file, origin, n, local.folder, files[n]) for n in missing]
            try:
                for job in progress.track(as_completed(jobs), len(jobs), description=local.name):
                    job.result()
            finally:
                pool.shutdown(cancel_futures=True)
        for record, reason in local.left_out().items():
            log.warning("%s/%s is left out: %s", local.name, record, reason)


def _read_listing(name: str, origin: Path | str) -> tuple[bytes, dict[str, str]]:
    def read() -> bytes:
        if isinstance(origin, Path):
            return (origin / LISTING).read_bytes()
        with _get(f"{origin}/{LISTING}") as response:
            response.raise_for_status()
            return response.content

    try:
        content = _persist(read, lambda: 0)
        return content, parse_listing(content)
    except (OSError, EcgflowError) as error:
        raise EcgflowError(
            f"Cannot read {name}'s list of files, {_shown(origin)}/{LISTING}: {_cause(error)}.\n"
            "Set `mirror` to a folder or URL that holds the files as HOST/PATH, as `wget -r` "
            "leaves them: --config mirror=DIR"
        ) from error


def _fetch_file(origin: Path | str, name: str, folder: Path, checksum: str) -> None:
    def check(draft: Path) -> None:
        if sha256(draft) != checksum:
            raise _WrongBytesError("its checksum differs from the listed one")

    _place(_obtain(origin, name, folder, check), folder / name)


def _unpack(origin: Path | str, archive: str, folder: Path, members: dict[str, str]) -> None:
    """Publishers zip their files anew, so the members are checked and the archive is not."""
    with TemporaryDirectory(".partial", ".", folder) as scratch:

        def check(draft: Path) -> None:
            try:
                with zipfile.ZipFile(draft) as packed:
                    packed.extractall(scratch, members)
            except (zipfile.BadZipFile, zlib.error, KeyError) as error:
                raise _WrongBytesError(f"it cannot be unpacked ({error})") from error
            for name, checksum in members.items():
                if sha256(Path(scratch, name)) != checksum:
                    raise _WrongBytesError(f"the checksum of {name} differs from the listed one")

        _obtain(origin, archive, folder, check).unlink()
        for name in members:
            _place(Path(scratch, name), folder / name)


def _obtain(origin: Path | str, name: str, folder: Path, check: Callable[[Path], None]) -> Path:
    """Copy or download a file until it passes `check`, and return the draft."""
    draft = draft_of(folder / name)
    draft.parent.mkdir(parents=True, exist_ok=True)

    def attempt() -> None:
        if isinstance(origin, Path):
            shutil.copyfile(origin / name, draft)
        else:
            _download(f"{origin}/{quote(name)}", draft)
        try:
            check(draft)
        except _WrongBytesError:
            draft.unlink()
            raise

    try:
        _persist(attempt, lambda: draft.stat().st_size if draft.exists() else 0)
    except (OSError, _WrongBytesError) as error:
        raise EcgflowError(
            f"Cannot fetch {_shown(origin)}/{name}: {_cause(error)}. "
            "Run again to resume, or set `mirror` to another copy."
        ) from error
    return draft


def _place(draft: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        # It may be someone's edit rather than damage.
        kept = target.with_name(f"{target.name}.{sha256(target)[:8]}.replaced")
        log.warning("%s has another checksum; it is kept as %s", target, kept.name)
        target.replace(kept)
    commit(draft, target)


def _download(url: str, draft: Path) -> None:
    held = draft.stat().st_size if draft.exists() else 0
    with _get(url, {"Range": f"bytes={held}-"} if held else {}) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with draft.open("ab" if resumed else "wb") as file:
            file.writelines(response.iter_content(1 << 14))


def _get(url: str, headers: dict[str, str] | None = None) -> requests.Response:
    if not hasattr(_threads, "session"):
        _threads.session = requests.Session()
        # Byte ranges count the file's own bytes only if it is sent uncompressed.
        _threads.session.headers["Accept-Encoding"] = "identity"
    session: requests.Session = _threads.session
    return session.get(url, headers=headers, stream=True, timeout=(CONNECT_S, READ_S))


def _persist(action: Callable[[], Result], progress: Callable[[], int]) -> Result:
    """Retry until several attempts in a row get no further than an earlier one."""
    furthest, fruitless = progress(), 0

    def exhausted(state: RetryCallState) -> bool:
        nonlocal furthest, fruitless
        assert state.outcome is not None
        reached = progress()
        slow = isinstance(state.outcome.exception(), requests.Timeout)
        fruitless = 0 if reached > furthest else fruitless + (2 if slow else 1)
        furthest = max(furthest, reached)
        return fruitless >= ATTEMPTS

    return Retrying(
        retry=retry_if_exception_type((requests.RequestException, _WrongBytesError)),
        wait=wait_exponential(0.1, max=2),
        stop=exhausted,
        reraise=True,
    )(action)


def _shown(origin: Path | str) -> str:
    """An address without the password that it may hold."""
    if isinstance(origin, Path):
        return str(origin)
    url = urlsplit(origin)
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return f"the connection failed ({type(error).__name__})"
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
