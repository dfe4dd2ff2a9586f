"""Find the ECG by its signal, when names do not tell or the named leads are dead."""

import math
from contextlib import suppress

import numpy as np

from ecgflow.data.formats.leads import best_leads, possible_leads
from ecgflow.data.recording import Channel, EmptySignal, RecordError, Recording, Source

_WINDOWS, _WINDOW_SECONDS = 5, 20
_FEWEST_VALUES = 10


def load_ecg(source: Source) -> tuple[Recording, list[str]]:
    """The leads with the best names, unless others hold an ECG far more often; and notes."""
    chosen, notes = best_leads(source.channels)
    others = [channel for channel in possible_leads(source.channels) if channel != chosen[0]]
    try:
        recording = source.load(chosen)
        if not others or (own := _ecg_fractions(recording, 1)[0]) > 0.5:
            return recording, notes
    except EmptySignal:
        recording, own = None, 0.0
    fractions: dict[Channel, float] = {}
    # Signals of one rate are loaded together, so that text is parsed once for all its columns.
    for fs in dict.fromkeys(channel.fs for channel in others):
        group = [channel for channel in others if channel.fs == fs]
        with suppress(RecordError):
            found = _ecg_fractions(source.load(group), len(group))
            fractions |= zip(group, found, strict=True)
    best = max(fractions.values(), default=0)
    if best <= 2 * own:
        return recording or source.load(chosen), notes
    living = best_leads([channel for channel, part in fractions.items() if 2 * part > best])[0]
    note = f"Little or no ECG is found in {chosen[0].name}, so {living[0].name} is used"
    return source.load(living), [f"{note}; --lead chooses another."]


def _ecg_fractions(recording: Recording, leads: int) -> list[float]:
    """For each of the first `leads`, in what part of a few spread windows beats are detected."""
    size = min(recording.length, round(_WINDOW_SECONDS * recording.fs))
    starts = np.linspace(
        0, recording.length - size, min(_WINDOWS, math.ceil(recording.length / size))
    )
    windows = (recording.read(start, start + size) for start in map(int, starts))
    return list(
        np.mean(
            [[_is_ecg(x, recording.fs) for x in window.T[:leads]] for window in windows], axis=0
        )
    )


def _is_ecg(lead: np.ndarray, fs: float) -> bool:
    """The detector's verdict, less the signals in which it can take something else for beats."""
    from ecgflow.signal.conditioning import condition
    from ecgflow.signal.detection import find_beats

    known = lead[np.isfinite(lead)]
    levels, steps = np.unique(known), np.diff(known)
    is_clock = (steps > 0).sum() > 9 * (steps < 0).sum()
    if is_clock or len(levels) < _FEWEST_VALUES:
        return False
    signal = condition(lambda start, stop: lead[start:stop, None], len(lead), fs)
    wave = signal.samples[:, 0].astype(float)
    # A slow signal moves by single steps of its converter, and muscle has nothing slow in it.
    is_slow = np.ptp(np.diff(wave, append=wave[-1])) < 3 * np.diff(levels).min()
    is_muscle = wave[1:] @ wave[:-1] < 0.6 * (wave @ wave)
    return not is_slow and not is_muscle and find_beats(signal).is_ecg
