"""What tells one input from another, so that only its own results are replaced."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ecgflow.data.cohort.rows import files_of
from ecgflow.data.outputs import input_digest
from ecgflow.keys import digest


def digest_later(path: Path) -> Callable[[], str]:
    """`input_digest` of a file or a WFDB record's stem, which is not read until it is wanted.

    If the file has changed or gone by then, the digest is one that no other input has.
    """
    files = files_of(path if path.is_file() else Path(f"{path}.hea"), None)

    def stamps() -> list[list[object]]:
        return [
            [str(file), (now := file.stat()).st_size, now.st_ino, now.st_mtime_ns, now.st_ctime_ns]
            for file in files
        ]

    as_read = stamps()

    @cache
    def source() -> str:
        with suppress(OSError):
            content = input_digest(path)
            if stamps() == as_read:
                return content
        return digest(as_read)

    return source
