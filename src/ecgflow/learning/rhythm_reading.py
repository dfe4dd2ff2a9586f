"""Read beats and rhythms with a `HolterNetwork`, from a signal or from beat times alone."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from ecgflow.kernels import njit
from ecgflow.learning.sequences import Reading, read_sequences, without_breaks
from ecgflow.models.holter import BEATS, ORIGINS, RHYTHMS, HolterNetwork
from ecgflow.signal.sliding import runs
from ecgflow.signal.stretches import merged
from ecgflow.signal.tachycardia import sustained_tachycardia

_BEATS_AT_ONCE = 8192
_N, _S = BEATS.index("N"), BEATS.index("S")
_AFIB, _AFL = RHYTHMS.index("AFIB"), RHYTHMS.index("AFL")
# A change of rhythm must be worth so much log probability, summed over the beats that follow.
_SWITCH_COST = 12.0
_MOST_EVIDENCE = 3.0
"""From one beat, whose neighbours say much the same."""
_FLUTTER_DOUBT = 1.0
_TIMED_AF_BIAS = 1.0
"""From timing alone, the validation people have far more missed fibrillation than false."""
_TACHYCARDIA_ODDS = 0.8
"""That a beat in a sustained tachycardia is S, if the network took it for N."""
_MARGIN_SECONDS = np.array([-0.1, 0.1])
# So many detections within so long, each with at least that chance either way, are unreadable.
_DOUBTS, _DOUBT_SECONDS, _DOUBT = 2, 2.0, 0.1


def read_signal(
    network: HolterNetwork,
    length: int,
    segments: np.ndarray,
    intervals: np.ndarray,
    times: np.ndarray,
    may_reject: bool,
    threads: int,
) -> Reading:
    """Shapes first; then timing, without the detections that are no beats; then both together."""

    def shapes(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        with torch.inference_mode():
            batch = {name: _on_device(network, values) for name, values in arrays.items()}
            return np.asarray(network(batch).cpu())

    def joined(read: Tensor, interval: Tensor) -> Tensor:
        timing = network.timing(interval, network.not_atrial(read))
        return torch.cat(network.join(read, timing), -1)

    read = read_sequences(shapes, length, segments, intervals, times, threads, with_witnesses=True)
    false = softmax(read[:, :ORIGINS], 1)[:, -1] * may_reject
    is_beat, noise = false < 0.5, _doubtful_stretches(times, false)
    probabilities = np.full((len(times), len(BEATS) - 1), 1 / (len(BEATS) - 1), np.float32)
    rhythm = np.full(len(times), RHYTHMS[0], "U4")
    if not is_beat.any():
        return Reading(probabilities, is_beat, rhythm, noise)
    # An interval takes in those of the rejected detections before it, unknown ones too.
    kept = np.flatnonzero(is_beat)
    spans = np.add.reduceat(intervals[: kept[-1] + 1], np.r_[0, kept[:-1] + 1])
    before = without_breaks(spans)[:, 0]
    logs = _along(network, joined, [read[kept], before], threads)
    beats, rhythms = logs[:, : len(BEATS) - 1], logs[:, len(BEATS) :]
    probabilities[kept], rhythm[kept] = _decide(beats, rhythms, before)
    ends = runs(rhythm[kept] == "VFL") - [0, 1]
    flutter = times[kept][ends] + _MARGIN_SECONDS
    return Reading(probabilities, is_beat, rhythm, noise, flutter.clip(min=0))


def read_timing(network: HolterNetwork, intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each beat's probabilities and rhythm. F, Q and VFL show only in a signal."""

    def timing(interval: Tensor) -> Tensor:
        logits = network.timing(interval, torch.full_like(interval, torch.nan))
        return torch.cat([part.log_softmax(-1) for part in logits.chunk(2, -1)], -1)

    before = without_breaks(intervals)[:, 0]
    logs = _along(network, timing, [before], threads=1)
    beats = np.pad(logs[:, :3], ((0, 0), (0, 2)), constant_values=-np.inf)
    rhythms = logs[:, 3:]
    rhythms[:, _AFIB] += _TIMED_AF_BIAS
    return _decide(beats, rhythms, before)


def _doubtful_stretches(times: np.ndarray, false: np.ndarray) -> np.ndarray:
    """Where the network cannot tell beats from artefact. A sure rejection does no harm."""
    doubtful = times[np.abs(false - 0.5) < 0.5 - _DOUBT]
    rows = np.column_stack([doubtful[: 1 - _DOUBTS], doubtful[_DOUBTS - 1 :]])
    rows = rows[np.diff(rows)[:, 0] < _DOUBT_SECONDS]
    return merged((rows + _MARGIN_SECONDS).clip(min=0))


def _on_device(network: HolterNetwork, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, device=next(network.parameters()).device)


def _along(
    network: HolterNetwork, read: Callable[..., Tensor], arrays: list[np.ndarray], threads: int
) -> np.ndarray:
    """Convolutions over all the beats, a stretch at a time, with enough of the beats around it."""

    def stretch(start: int) -> np.ndarray:
        first, stop = max(0, start - network.reach), start + _BEATS_AT_ONCE + network.reach
        with torch.inference_mode():
            values = read(*(_on_device(network, array[None, first:stop]) for array in arrays))
        return np.asarray(values[0, start - first :][:_BEATS_AT_ONCE].cpu())

    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(stretch, range(0, len(arrays[0]), _BEATS_AT_ONCE))))


def _decide(
    beats: np.ndarray, rhythms: np.ndarray, intervals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From log probabilities, each beat's probabilities and its rhythm's name."""
    probabilities = softmax(beats, 1)
    racing = sustained_tachycardia(intervals, probabilities.argmax(1) == _S)
    moved = probabilities[racing, _N] * _TACHYCARDIA_ODDS
    probabilities[racing, _N] -= moved
    probabilities[racing, _S] += moved
    # Few training people have atrial flutter, so it needs more evidence than the rest. Where it
    # conducts steadily and fast, "supraventricular tachycardia" is right either way.
    rhythms = rhythms.astype(np.float64)
    rhythms[:, _AFL] -= np.where(racing, np.inf, _FLUTTER_DOUBT)
    evidence = (rhythms - rhythms.max(1, keepdims=True)).clip(min=-_MOST_EVIDENCE)
    names = np.array(RHYTHMS)[_best_path(evidence, _SWITCH_COST)]
    # No beat can be early for a sinus cycle where there is none.
    conducted = np.isin(names, ("AFIB", "AFL"))
    probabilities[conducted, _N] += probabilities[conducted, _S]
    probabilities[conducted, _S] = 0
    return probabilities, names


@njit(cache=True, nogil=True)
def _best_path(evidence: np.ndarray, switch_cost: float) -> np.ndarray:
    """Viterbi's algorithm, with one cost for every change of state."""
    count, states = evidence.shape
    totals, before = np.zeros(states), np.empty((count, states), np.int8)
    for beat in range(count):
        best = np.argmax(totals)
        switched = totals[best] - switch_cost
        for state in range(states):
            before[beat, state] = state if totals[state] >= switched else best
            totals[state] = max(totals[state], switched) + evidence[beat, state]
    path, state = np.empty(count, np.int64), int(np.argmax(totals))
    for beat in range(count - 1, -1, -1):
        path[beat] = state
        state = before[beat, state]
    return path
