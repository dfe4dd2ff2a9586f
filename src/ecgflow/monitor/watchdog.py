"""Notice by the clock that a source has stopped sending, since a blocked read cannot."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

# A logger that buffers its output may send every five seconds.
STALL_SECONDS = 6.0
_LOOK_SECONDS = 0.25


class Watchdog:
    """Calls `on_stall` from its own thread, once in each wait that lasts `STALL_SECONDS`."""

    def __init__(self, on_stall: Callable[[], None]) -> None:
        self._on_stall, self._deadline = on_stall, math.inf
        self._lock, self._done = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """`on_stall` runs only while the caller is inside this, so the two need no other lock."""
        self._deadline = time.monotonic() + STALL_SECONDS
        try:
            yield
        finally:
            with self._lock:
                self._deadline = math.inf

    def _watch(self) -> None:
        while not self._done.wait(_LOOK_SECONDS):
            with self._lock:
                if time.monotonic() > self._deadline:
                    self._deadline = math.inf
                    self._on_stall()
