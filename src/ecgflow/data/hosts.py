"""Ask a source's addresses in turn, and wait for those that may recover."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from time import monotonic
from typing import TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.exceptions import ChunkedEncodingError
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader, MaxRetryError

from ecgflow.data.local_copy import Origin

log = logging.getLogger(__name__)
Result = TypeVar("Result")

CONNECT_S, READ_S = 3.0, 30.0
FIRST_WAIT_S, LONGEST_WAIT_S, PATIENCE_S = 0.25, 60.0, 600.0
LONGEST_RETRY_AFTER_S = 3600.0
_FAILURES_TO_GO_LAST = 3
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class WrongBytesError(Exception):
    pass


class UnavailableError(Exception):
    """No address gave the file. The text has a line for each, with the cause."""


class Hosts:
    """What the threads that fetch one source know of its addresses."""

    def __init__(self, origins: Sequence[Origin], connections: int) -> None:
        self.origins = origins
        self.stopped = threading.Event()
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=connections))
        # Byte ranges count the file's own bytes only if it is sent uncompressed.
        self._session.headers["Accept-Encoding"] = "identity"
        self._answered: set[str] = set()
        self._not_before = defaultdict[str, float](float)
        self._failures = Counter[Origin]()

    def close(self) -> None:
        self._session.close()

    def get(self, url: str, start: int = 0) -> requests.Response:
        """A file from byte `start` on (206, or 416 if it ends there), or else whole (200)."""
        headers = {"Range": f"bytes={start}-"} if start else {}
        response = self._session.get(url, headers=headers, stream=True, timeout=(CONNECT_S, READ_S))
        host = host_of(url)
        self._answered.add(host)
        if response.status_code in ((200, 206, 416) if start else (200, 206)):
            return response
        response.close()
        with suppress(KeyError, InvalidHeader):
            until = monotonic() + Retry().parse_retry_after(response.headers["Retry-After"])
            self._not_before[host] = max(self._not_before[host], until)
        raise requests.HTTPError(response=response)

    def ask(
        self,
        name: str,
        attempt: Callable[[Origin], Result],
        progress: Callable[[], int] = int,
    ) -> Result:
        """Call `attempt` with each address in turn, round after round, until one succeeds.

        Patience starts anew whenever `progress`, the bytes held so far, gets further than before.
        """
        causes = dict.fromkeys(self.origins, "the server asked for a pause")
        left, tries = list(causes), Counter[Origin]()
        furthest, since, wait = progress(), monotonic(), FIRST_WAIT_S
        while not self.stopped.is_set():
            # An address that lacks the whole source must not cost a request for every file.
            for origin in sorted(left, key=lambda o: self._failures[o] >= _FAILURES_TO_GO_LAST):
                if self._pause(origin) > 0:
                    continue
                try:
                    result = attempt(origin)
                except (OSError, WrongBytesError) as error:
                    self._failures[origin] += 1
                    causes[origin] = _cause(error)
                    if most := self._most_tries(origin, error):
                        tries[origin] += 1
                        if tries[origin] >= most:
                            left.remove(origin)
                else:
                    self._failures[origin] = 0
                    return result
            if (reached := progress()) > furthest:
                furthest, since, wait = reached, monotonic(), FIRST_WAIT_S
            asked = min(map(self._pause, left), default=0.0)
            if not left or asked > LONGEST_RETRY_AFTER_S or monotonic() - since > PATIENCE_S:
                break
            if (pause := max(wait, asked)) > 5:
                log.warning("%s: %s; trying again in %.0f s", name, causes[left[0]], pause)
            self._sleep(pause)
            wait = min(2 * wait, LONGEST_WAIT_S)
        raise UnavailableError("\n".join(f"  {_shown(o)}/{name}: {causes[o]}" for o in causes))

    def _sleep(self, seconds: float) -> None:
        self.stopped.wait(seconds)

    def _pause(self, origin: Origin) -> float:
        """Seconds until its host's `Retry-After` has passed."""
        return self._not_before[host_of(origin)] - monotonic()

    def _most_tries(self, origin: Origin, error: Exception) -> int | None:
        """How often to try an address that has this fault; None if waiting may well mend it."""
        match error:
            case WrongBytesError():
                return 1 if isinstance(origin, Path) else 4
            case requests.HTTPError(response=answer):
                busy = answer.status_code in _BUSY or answer.status_code >= 500
                return None if busy or "Retry-After" in answer.headers else 4
            case requests.ConnectionError(args=(MaxRetryError(),)) if (
                host_of(origin) not in self._answered
            ):
                # It has never taken a connection, so the user is most likely offline.
                return 2 if isinstance(error, requests.Timeout) else 7
            case requests.ConnectionError() | requests.Timeout() | ChunkedEncodingError():
                return None
        return 1


def host_of(origin: Origin) -> str:
    """With its port, and without a password. Empty for a folder."""
    return "" if isinstance(origin, Path) else urlsplit(origin).netloc.rpartition("@")[2]


def _shown(origin: Origin) -> str:
    if isinstance(origin, Path):
        return str(origin)
    return urlsplit(origin)._replace(netloc=host_of(origin)).geturl()


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError):
        after = error.response.headers.get("Retry-After")
        answer = f"the server answered {error.response.status_code} {error.response.reason}"
        return f"{answer} (Retry-After: {after})" if after else answer
    if isinstance(error, requests.RequestException):
        return f"the connection failed ({type(error).__name__})"
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
