"""Know a model's training records again by their content, under any name, format or unit.

A model is shared, so it keeps no samples: only a 64-bit SimHash (Charikar, 2002) of ten seconds of
a lead. A copy's differs in a few bits at most, and another recording's in about half of them.
"""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np

from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import RecordCache
from ecgflow.data.readers import open_array
from ecgflow.data.recording import RecordError, Recording
from ecgflow.data.strips import stored_strips

# The later start tells apart recordings that open with the same calibration pulses.
_STARTS_S, _SECONDS, _POINTS = (0, 120), 10, 160
_MOST_BITS_APART = 3
_BEATS = 200
_SEEN = ("train", "validation")
# From a hash, since a random generator's stream may change with NumPy's version.
_PLANES = np.frombuffer(hashlib.shake_128(b"ecgflow").digest(64 * (_POINTS - 1)), np.uint8) - 127.5


def describe(entries: Iterable[CacheEntry], tested: Collection[str]) -> str:
    """`ModelSpec.trained_on` for a run that reads these caches and tests on the `tested` ids."""
    caches = (RecordCache(entry.folder) for entry in entries if entry.id not in tested)
    return packed(one for cache in caches for one in _cached_hashes(cache))


def packed(hashes: Iterable[bytes]) -> str:
    return b64encode(b"".join(sorted(set(hashes)))).decode()


def extended(trained_on: str | None, *more: str) -> str | None:
    """For a model that learns from more records. What is not known stays unknown."""
    if trained_on is None:
        return None
    joined = b"".join(map(b64decode, (trained_on, *more)))
    return packed(joined[at : at + 8] for at in range(0, len(joined), 8))


def was_trained_on(trained_on: str, recording: Recording, beat_times: np.ndarray) -> bool:
    """Whether a lead, or the reference beats' times in seconds, are among those described.

    It misses a copy that was resampled, filtered, coarsely rounded or cut at its start.
    """
    own = [hashes[-1] for hashes in lead_hashes(recording) if hashes] + [_times_hash(beat_times)]
    known, asked = (np.frombuffer(part, "<u8") for part in (b64decode(trained_on), b"".join(own)))
    return bool((np.bitwise_count(known[:, None] ^ asked) <= _MOST_BITS_APART).any())


def lead_hashes(recording: Recording) -> list[list[bytes]]:
    """For each lead, one for each of the stretches that it has and that is not flat."""
    fs = round(recording.fs)
    hashes: list[list[bytes]] = [[] for _ in recording.channels]
    for start in (s * fs for s in _STARTS_S if (s + _SECONDS) * fs <= recording.length):
        points = np.arange(_POINTS) * _SECONDS * fs // _POINTS
        # Steps, since the baselines of two recordings may wander alike.
        steps = np.diff(recording.read(start, start + _SECONDS * fs)[points], axis=0)
        for own, lead in zip(hashes, np.nan_to_num(steps).T, strict=True):
            if np.count_nonzero(lead) > _POINTS / 2:
                own.append(np.packbits(_PLANES.reshape(64, -1) @ lead > 0).tobytes())
    return hashes


def _times_hash(times: np.ndarray) -> bytes:
    """Exact, since two people's intervals can be much alike."""
    return hashlib.sha256(np.diff(times[:_BEATS]).round(3).astype("<f8")).digest()[:8]  # type: ignore[arg-type]


def _cached_hashes(cache: RecordCache) -> Iterator[bytes]:
    if "partition" not in cache:
        with suppress(RecordError):  # Its cache holds no samples.
            yield from (one for lead in lead_hashes(cache.recording()) for one in lead)
    elif "time" in cache:
        times, starts = cache["time"], cache["starts"]
        for row in np.flatnonzero(np.isin(cache["partition"], _SEEN)):
            yield _times_hash(times[starts[row] : starts[row + 1]])
    else:
        for strip in (strip for side in _SEEN for strip in stored_strips(cache, side)):
            # Strips are many, so the lead that is read first stands for each.
            lead = strip.leads.index("II") if "II" in strip.leads else 0
            yield from lead_hashes(open_array(strip.samples[:, lead], strip.fs))[0]
