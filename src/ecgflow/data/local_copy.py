"""Which records a source holds, which are wanted, and whether the local copies are right."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import filter as matching
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ecgflow.config.schema import Source
from ecgflow.errors import EcgflowError
from ecgflow.seals import sha256, wrong_files

LISTING = "SHA256SUMS.txt"
SUFFIXES = (".hea", ".dat", ".atr")
FETCHED = "fetched.txt"
"""The wanted files and their checksums, as `sha256sum --check` reads them."""
# DVC ignores folders of this name.
RESTRICTED = "restricted"
WHOLE = "all"
# A name that cannot lead out of the source's folder.
_INSIDE = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*")

Origin = Path | str
"""A folder or URL that holds a source's files."""


def parse_listing(content: bytes) -> dict[str, str]:
    """File names and checksums from a `SHA256SUMS.txt`."""
    checksums = {}
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if match := re.fullmatch(r"([0-9a-fA-F]{64})\s+\*?(?:\./)?(.+)", line.strip()):
            checksums[match[2]] = match[1].lower()
        elif line.strip():
            raise EcgflowError(f"line {number} is not a checksum and a file name")
    return checksums


def _read_listing(folder: Path) -> dict[str, str]:
    return _parsed_listing(file := (folder / LISTING).absolute(), _state(file))


@cache
def _parsed_listing(file: Path, state: tuple[int, ...]) -> dict[str, str]:
    return parse_listing(file.read_bytes())


def _state(file: Path) -> tuple[int, ...]:
    """What changes when a file does. Planning asks often, and a download may come between."""
    with suppress(OSError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()


def select(names: Iterable[str], patterns: list[str]) -> list[str]:
    known = set(names)
    return sorted({n for p in patterns for n in ([p] if p in known else matching(known, p))})


def shelf(root: Path, source: Source) -> Path:
    """Where a source's files or caches go: apart, if they may not be redistributed."""
    return root if source.redistributable else root / RESTRICTED


@dataclass(frozen=True)
class LocalCopy:
    """The wanted part of one source, and the folder of its local copy."""

    name: str
    source: Source
    patterns: list[str]
    exclude: dict[str, str]
    folder: Path
    mirror: str | None
    foreseen: dict[str, str] = field(default_factory=dict, kw_only=True)
    """For a simulated source, a listing to plan by before its records are written."""
    _indexes: dict[object, Path | None] = field(default_factory=dict, init=False, compare=False)

    @property
    def origins(self) -> list[Origin]:
        """The folders or URLs to fetch from, in order. A mirror stands in for every address."""
        if not self.mirror:
            return [url.rstrip("/") for url in self.source.addresses]
        paths = [f"{u.netloc}{u.path}".rstrip("/") for u in map(urlsplit, self.source.addresses)]
        mirror = urlsplit(self.mirror)
        if mirror.scheme in ("http", "https"):
            return [f"{self.mirror.rstrip('/')}/{path}" for path in paths]
        root = Path(url2pathname(mirror.path) if mirror.scheme == "file" else self.mirror)
        # Planning reads the first, so those that the mirror lacks go last.
        return [*sorted((root / path for path in paths), key=lambda f: not f.is_dir())]

    @property
    def is_listed(self) -> bool:
        """Whether its checksums come with the files, rather than from the catalog."""
        source = self.source
        return not source.checksums and bool(source.url or not source.reader)

    def listing(self) -> dict[str, str]:
        if not self.is_listed:
            return self.source.checksums
        if (index := self.index()) is None:
            raise EcgflowError(f"{self.name}'s list of files has not been fetched.")
        return _read_listing(index)

    def index(self) -> Path | None:
        """The folder that has the source's listing and tables: its own, or else a mirror's."""
        names = (LISTING, f"{LISTING}.sha256", *self.source.tables)
        folders = filter(None, (self.folder, self._mirrored()))
        states = tuple(_state(folder / name) for folder in folders for name in names)
        if states not in self._indexes:
            self._indexes[states] = self._find_index()
        return self._indexes[states]

    def _find_index(self) -> Path | None:
        with suppress(FileNotFoundError, EcgflowError):
            if self._has_own_index():
                return self.folder
        with suppress(OSError, EcgflowError):
            if mirrored := self._mirrored():
                listing = _read_listing(mirrored) if self.is_listed else self.source.checksums
                if all(sha256(mirrored / n) == c for n, c in self.tables(listing).items()):
                    return mirrored
        return None

    def records(self, listing: dict[str, str]) -> dict[str, dict[str, str]]:
        """Each wanted record's files and their checksums. A reader's files are one record."""
        if self.source.reader:
            names = self._wanted_files(listing)
            if listing and not names:
                raise EcgflowError(f"{self.name} holds none of the files that the config asks for.")
            kept = {name: listing[name] for name in names if not self._excluded_as(name)}
            return {WHOLE: self.tables(listing) | kept}
        records = {
            record: {record + s: listing[record + s] for s in SUFFIXES if record + s in listing}
            for record in select(_record_names(listing), self.patterns)
            if record not in self.exclude
        }
        if not records:
            raise EcgflowError(f"{self.name} holds none of the records that the config asks for.")
        return records

    def tables(self, listing: dict[str, str]) -> dict[str, str]:
        """The files that must be here before `records` can be asked for."""
        for name in self.source.tables:
            if name not in listing or not _INSIDE.fullmatch(name):
                raise EcgflowError(f"{self.name}'s list of files lacks its table {name}.")
        return {name: listing[name] for name in self.source.tables}

    def files(self, listing: dict[str, str]) -> dict[str, str]:
        return {f: h for files in self.records(listing).values() for f, h in files.items()}

    def left_out(self) -> dict[str, str]:
        """Records asked for but not used, with the reason."""
        listing = self.foreseen or self.listing()
        if self.source.reader:
            held = set(self._groups(listing) or ["*"])
            wanted = [self._excluded_as(name) for name in self._wanted_files(listing)]
        else:
            held = set(_record_names(listing))
            wanted = select(held, self.patterns)
        absent = [p for p in self.patterns if p not in held and not matching(held, p)]
        excluded = {record: self.exclude[record] for record in wanted if record in self.exclude}
        return dict.fromkeys(absent, f"not in the source's {LISTING}") | excluded

    def can_be_planned(self) -> bool:
        """Whether its records and their checksums are known. Never uses the network."""
        return bool(self.foreseen or self.index())

    def is_fetched(self) -> bool:
        """Whether every wanted file matches the listing. Never uses the network."""
        with suppress(EcgflowError):
            return self.index() == self.folder and not self.wrong_files(self.files(self.listing()))
        return False

    def fetched_text(self) -> str:
        """See `FETCHED`."""
        files = self.files(self.listing())
        return "".join(f"{checksum}  {name}\n" for name, checksum in files.items())

    def holds_listing(self) -> bool:
        """Whether the folder has a listing to go on with: as it was fetched, or put by hand."""
        with suppress(FileNotFoundError, EcgflowError):
            if not _read_listing(self.folder) or self._differs_from_mirror():
                return False
            return not (self.folder / f"{LISTING}.sha256").exists() or self._has_whole_listing()
        return False

    def _mirrored(self) -> Path | None:
        if self.source.simulated and not self.source.reader:
            return None
        return next((origin for origin in self.origins if isinstance(origin, Path)), None)

    def _differs_from_mirror(self) -> bool:
        with suppress(OSError):
            if mirrored := self._mirrored():
                return (mirrored / LISTING).read_bytes() != (self.folder / LISTING).read_bytes()
        return False

    def _has_whole_listing(self) -> bool:
        # A cut listing would look like a smaller source, so it is checked like the files.
        checksum = (self.folder / f"{LISTING}.sha256").read_text().strip()
        return not self.wrong_files({LISTING: checksum})

    def _has_own_index(self) -> bool:
        if self.is_listed and (self._differs_from_mirror() or not self._has_whole_listing()):
            return False
        listing = _read_listing(self.folder) if self.is_listed else self.source.checksums
        return not self.wrong_files(self.tables(listing))

    def wrong_files(self, files: dict[str, str]) -> list[str]:
        return wrong_files(self.folder, files)

    def _groups(self, listing: dict[str, str]) -> dict[str, list[str]]:
        """What a reader's patterns choose among: its grouper's groups, or else single files."""
        if not self.source.grouper:
            return {name: [name] for name in listing}
        folder = (self.index() or self.folder).absolute()
        return _grouped(self.source.grouper, folder, *self.tables(listing).values())

    def _wanted_files(self, listing: dict[str, str]) -> list[str]:
        groups = self._groups(listing)
        names = (name for group in select(groups, self.patterns) for name in groups[group])
        return sorted(name for name in names if name in listing and _INSIDE.fullmatch(name))

    def _excluded_as(self, file: str) -> str:
        """The name under which a file is excluded, its own or its record's; empty if it is not."""
        record = file.rpartition("/")[2].partition(".")[0]
        return file if file in self.exclude else record if record in self.exclude else ""


@cache
def _grouped(grouper: str, folder: Path, *table_checksums: str) -> dict[str, list[str]]:
    """Planning asks several times; the checksums tell when the answer is stale."""
    return dict(resolve_name(grouper)(folder))


def _record_names(listing: dict[str, str]) -> list[str]:
    # Subfolders hold excerpts and old copies, and a name must not lead out of the folder.
    return [name[:-4] for name in listing if re.fullmatch(r"[\w-]+\.hea", name)]
