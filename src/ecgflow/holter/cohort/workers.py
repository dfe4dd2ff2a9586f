"""Work on recordings in several processes, as many as the cores and the memory allow.

`concurrent.futures` is not used, since one killed worker breaks its whole pool.
"""

import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import inf
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from threadpoolctl import threadpool_limits

from ecgflow.data.cohort.rows import files_of
from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.register import Entry

Result = TypeVar("Result")
_KILLED = "its process was killed twice, perhaps for lack of memory"
_MB = 1 << 20


class Failure(NamedTuple):
    cause: str


def each_result(
    work: Callable[[Entry, int], Result], entries: Sequence[Entry], jobs: int | None = None
) -> Iterator[tuple[int, Result | Failure]]:
    """Each entry's index and `work(entry, threads)`, as they finish. `jobs` limits the cores."""
    from joblib import cpu_count  # It knows of affinity, and of a container's quota.

    cores = jobs or cpu_count()
    if len(entries) == 1:
        yield 0, _attempt(work, entries[0], cores)
        return
    budget, needs = 0.8 * free_memory(), list(map(memory_needed, entries))
    # The largest go first, so that no core ends on one alone.
    waiting = deque(sorted(range(len(entries)), key=needs.__getitem__, reverse=True))
    busy: dict[Connection, int] = {}
    idle: list[Connection] = []
    processes: dict[Connection, Any] = {}

    def serve(pipe: Connection, parents_ends: list[Connection]) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threadpool_limits(1, "blas")  # Its idle threads spin, on the other workers' cores.
        for end in parents_ends:  # Or a worker would not notice its parent's death.
            end.close()
        with suppress(EOFError, OSError):
            while True:
                index, threads = pipe.recv()
                pipe.send(_attempt(work, entries[index], threads))

    def start() -> Connection:
        # A fork shares the libraries and the model, which take seconds to load.
        ours, theirs = (context := get_context("fork")).Pipe()
        processes[ours] = context.Process(target=serve, args=(theirs, [ours, *processes]))
        processes[ours].start()
        theirs.close()
        return ours

    def stop(pipe: Connection) -> None:
        pipe.close()
        (process := processes.pop(pipe)).terminate()
        process.join()

    try:
        while waiting or busy:
            while waiting and len(busy) < cores:
                if busy and sum(needs[i] for i in (*busy.values(), waiting[0])) > budget:
                    break
                index, pipe = waiting.popleft(), idle.pop() if idle else start()
                side_by_side = max(1, min(len(entries), int(budget / needs[index])))
                busy[pipe] = index
                with suppress(OSError):  # A worker that died while idle is noticed below.
                    pipe.send((index, max(1, cores // side_by_side)))
            while idle:  # They would hold on to memory that is counted as free.
                stop(idle.pop())
            pipe = cast(Connection, wait([*busy])[0])
            index = busy.pop(pipe)
            try:
                result = pipe.recv()
                idle.append(pipe)
            except (EOFError, OSError):
                stop(pipe)
                result = Failure(_KILLED)
                if needs[index] < inf:
                    needs[index] = inf  # It gets one more try, alone.
                    waiting.append(index)
                    continue
            yield index, result
    finally:
        for pipe in [*processes]:
            stop(pipe)


def _attempt(work: Callable[[Entry, int], Result], entry: Entry, threads: int) -> Result | Failure:
    try:
        return Failure(entry.error) if entry.error else work(entry, threads)
    except EcgflowError as error:
        return Failure(str(error))
    except OSError as error:
        return Failure(f"{error.strerror or type(error).__name__}: {error.filename or entry.file}")
    except MemoryError:
        return Failure("there is too little memory for it")
    except Exception as error:  # Even a fault of ours must not cost the rest of the batch.
        # Its text could quote the file.
        return Failure(f"ecgflow failed with {type(error).__name__}; ecgflow.annotate shows where")


def memory_needed(entry: Entry) -> float:
    """In bytes, erring high: from the size on disk, since opening a file may mean parsing it."""
    size = 0
    with suppress(OSError):
        size = sum(file.stat().st_size for file in files_of(Path(entry.path), None))
    return 200 * _MB + min(50 * size, 600 * _MB + 6 * size, 4000 * _MB)


def free_memory() -> float:
    """In bytes. A container or a cluster's job may be allowed less than the machine has."""
    import psutil

    limits, root = [psutil.virtual_memory().available], Path("/sys/fs/cgroup")
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            own = root / controller / name.lstrip("/")
            for group in (own, *own.parents):
                for file in ("memory.max", "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limit = int((group / file).read_text())
                        limits.append(limit - psutil.Process().memory_info().rss)
    return float(max(min(limits), 0))
