"""Fetch a source's files: in parallel, resumably, checksummed and atomically."""

import hashlib
import logging
import shutil
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path, PurePath
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from threading import Lock
from urllib.parse import quote

from rich import progress as bars

from ecgflow.data.hosts import Hosts, UnavailableError, WrongBytesError, host_of
from ecgflow.data.local_copy import LISTING, RESTRICTED, LocalCopy, Origin, parse_listing
from ecgflow.errors import EcgflowError
from ecgflow.seals import sha256
from ecgflow.storage import commit, draft_of, lock, replacing

log = logging.getLogger(__name__)

REPORT_EVERY_S = 30.0
"""Where the output is no terminal, and so has no moving bar."""


def fetch_index(local: LocalCopy, origins: Sequence[Origin]) -> None:
    """Fetch what planning needs: the listing and the tables."""
    with _taking_turns(local, origins, 1) as download:
        download.index()


def fetch(local: LocalCopy, origins: Sequence[Origin], workers: int = 4) -> None:
    """Bring the local copy in line with the listing at `origins`: folders or URLs, best first."""
    with _taking_turns(local, origins, workers) as download:
        files = local.files(download.index())
        missing = {name: files[name] for name in local.wrong_files(files)}
        if missing and local.source.archive:
            download.unpack(missing)
        else:
            download.files(missing)
    for record, reason in local.left_out().items():
        log.warning("%s/%s is left out: %s", local.name, record, reason)


def unzip(archive: Path, folder: Path, members: list[str]) -> None:
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(folder, members)


@contextmanager
def _taking_turns(
    local: LocalCopy, origins: Sequence[Origin], workers: int
) -> Iterator["_Download"]:
    """Each source is a job of its own, and a host throttles the sum of their connections."""
    shelf = local.folder.parent
    root = shelf.parent if shelf.name == RESTRICTED else shelf
    with lock(local.folder), ExitStack() as held:
        local.folder.mkdir(parents=True, exist_ok=True)
        for host in sorted(set(map(host_of, origins)) - {""}):
            held.enter_context(lock(root / quote(host)))
        yield _Download(local, held.enter_context(closing(Hosts(origins, workers))), workers)


class _Meter:
    """A bar of bytes. Listings give no sizes, so a file not yet begun counts as its kind's mean."""

    def __init__(self, title: str, names: list[str]) -> None:
        self.bar = bars.Progress(
            *("{task.description}", bars.BarColumn(12), bars.DownloadColumn()),
            *(bars.TransferSpeedColumn(), bars.TimeRemainingColumn(), "left"),
            bars.TextColumn("{task.fields[begun]}/{task.fields[files]} files"),
        )
        self.bar.add_task(title, total=None, begun=0, files=len(names))
        (self._task,) = self.bar.tasks
        self._wanted = Counter(PurePath(name).suffix for name in names)
        self._sizes = defaultdict[str, dict[str, int]](dict)
        self._sums, self._held = Counter[str](), Counter[str]()
        self._lock = Lock()

    def show(self, name: str, held: int, size: int) -> None:
        kind = PurePath(name).suffix
        with self._lock:
            self._sums[kind] += size - self._sizes[kind].get(name, 0)
            self._sizes[kind][name] = size
            begun = {kind: len(sizes) for kind, sizes in self._sizes.items()}
            total = sum(self._sums[k] * self._wanted[k] // count for k, count in begun.items())
            advance, self._held[name] = held - self._held[name], held
            # Given a new total, `update` would forget the speed.
            self._task.total, self._task.finished_time = total, None
            self.bar.update(self._task.id, advance=advance, begun=sum(begun.values()))


class _Download:
    def __init__(self, local: LocalCopy, hosts: Hosts, workers: int) -> None:
        self.local, self.folder, self.hosts, self.workers = local, local.folder, hosts, workers

    def index(self) -> dict[str, str]:
        """Fetch the listing and the tables, and give the files' checksums."""
        content = self._listing() if self.local.is_listed else b""
        listing = parse_listing(content) or self.local.source.checksums
        tables = self.local.tables(listing)
        self.files({name: tables[name] for name in self.local.wrong_files(tables)})
        if content:
            with replacing(self.folder / LISTING) as draft:
                draft.write_bytes(content)
            with replacing(self.folder / f"{LISTING}.sha256") as draft:
                draft.write_text(hashlib.sha256(content).hexdigest())
        return listing

    def files(self, checksums: dict[str, str]) -> None:
        def take(name: str, draft: Path) -> None:
            if sha256(draft) != checksums[name]:
                raise WrongBytesError("its checksum differs from the listed one")
            _place(draft, self.folder / name)

        if checksums:
            self._obtain_all(list(checksums), take)

    def unpack(self, members: dict[str, str]) -> None:
        """Publishers pack their files anew, so the members are checked and the archive is not."""
        source = self.local.source
        unpacker = resolve_name(source.unpacker) if source.unpacker else unzip

        def take(_: str, draft: Path) -> None:
            with TemporaryDirectory(".partial", ".", self.folder) as scratch:
                try:
                    unpacker(draft, Path(scratch), list(members))
                except Exception as error:  # Each library has errors of its own for bad bytes.
                    if isinstance(error, OSError) and error.errno:
                        raise
                    cause = type(error).__name__
                    raise WrongBytesError(f"it cannot be unpacked ({cause})") from error
                for name, checksum in members.items():
                    if sha256(Path(scratch, name)) != checksum:
                        raise WrongBytesError(f"the checksum of {name} differs from the listed one")
                for name in members:
                    _place(Path(scratch, name), self.folder / name)
            draft.unlink()

        if (self.folder / source.archive).exists():  # It was fetched by hand.
            self.hosts.origins = [self.folder, *self.hosts.origins]
        self._obtain_all([source.archive], take)

    def _listing(self) -> bytes:
        def read(origin: Origin) -> bytes:
            if isinstance(origin, Path):
                content = (origin / LISTING).read_bytes()
            else:
                with self.hosts.get(f"{origin}/{LISTING}") as response:
                    content = response.content
            try:
                if not parse_listing(content):
                    raise WrongBytesError("it is empty")
            except EcgflowError as error:
                raise WrongBytesError(error) from error
            return content

        try:
            return self.hosts.ask(LISTING, read)
        except UnavailableError as error:
            problem = f"Cannot read {self.local.name}'s list of files:\n{error}"
            if not self.local.holds_listing():
                raise EcgflowError(f"{problem}\n{self._advice(LISTING)}") from error
            log.warning("%s\nGoing on with %s.", problem, self.folder / LISTING)
            return read(self.folder)

    def _obtain_all(self, names: list[str], take: Callable[[str, Path], None]) -> None:
        meter = _Meter(self.local.name, names)
        with meter.bar, ThreadPoolExecutor(self.workers) as pool:
            try:
                pending = {pool.submit(self._obtain, name, take, meter) for name in names}
                while pending:
                    done, pending = wait(pending, REPORT_EVERY_S, FIRST_EXCEPTION)
                    for job in done:
                        job.result()
                    if pending and not meter.bar.console.is_terminal:
                        meter.bar.console.print(meter.bar.get_renderable())
            except BaseException:
                self.hosts.stopped.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _obtain(self, name: str, take: Callable[[str, Path], None], meter: _Meter) -> None:
        """Copy or download a file until `take` accepts the draft."""
        draft = draft_of(self.folder / name)
        draft.parent.mkdir(parents=True, exist_ok=True)

        def attempt(origin: Origin) -> None:
            if isinstance(origin, Path):
                shutil.copyfile(origin / name, draft)
            else:
                self._download(f"{origin}/{quote(name)}", draft, partial(meter.show, name))
            meter.show(name, size := _size(draft), size)
            try:
                take(name, draft)
            except WrongBytesError:
                draft.unlink()
                raise

        try:
            self.hosts.ask(name, attempt, partial(_size, draft))
        except UnavailableError as error:
            problem = f"Cannot fetch {self.local.name}'s {name}:\n{error}"
            if (self.folder / name).exists():
                problem += f"\nThe {name} that is here already is not the listed one."
            raise EcgflowError(f"{problem}\n{self._advice(name)}") from error

    def _download(self, url: str, draft: Path, show: Callable[[int, int], None]) -> None:
        with self.hosts.get(url, _size(draft)) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
            with draft.open("ab" if resumed else "wb") as file:
                size = file.tell() + (response.raw.length_remaining or 0)
                for chunk in response.iter_content(1 << 14):
                    file.write(chunk)
                    show(file.tell(), max(size, file.tell()))
                    if self.hosts.stopped.is_set():
                        raise InterruptedError

    def _advice(self, name: str) -> str:
        return (
            f"Run again to resume, or fetch it by hand and save it as {self.folder / name}.\n"
            "Set `mirror` to use a whole copy: a folder or URL that holds the files as HOST/PATH, "
            "as `wget -r` leaves them (--config mirror=DIR)."
        )


def _size(draft: Path) -> int:
    return draft.stat().st_size if draft.exists() else 0


def _place(draft: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        # It may be someone's edit rather than damage.
        kept = target.with_name(f"{target.name}.{sha256(target)[:8]}.replaced")
        log.warning("%s has another checksum; it is kept as %s", target, kept.name)
        target.replace(kept)
    commit(draft, target)
