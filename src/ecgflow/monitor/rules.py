"""The rules that turn the probabilities of beats and rhythms into alerts."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ecgflow.config.anomaly import Rules
from ecgflow.monitor.alerts import (
    ABNORMAL,
    ATRIAL_FIBRILLATION,
    BRADYCARDIA,
    LOST,
    MERGE_SECONDS,
    PAUSE,
    RATE_BEATS,
    RUN_BEATS,
    RUN_INTERVAL,
    TACHYCARDIA,
    VENTRICULAR,
    VENTRICULAR_FIBRILLATION,
    VENTRICULAR_TACHYCARDIA,
    Alert,
    Episodes,
)
from ecgflow.monitor.atrial import AtrialRhythm
from ecgflow.monitor.detection import BEAT_DELAY
from ecgflow.monitor.features import Features
from ecgflow.monitor.quality import DEAD, DRIFTING, NOISY, OVERLOADED, QUIET
from ecgflow.monitor.rhythm_features import SECONDS

_PAUSE_SECONDS = 3.0
_SLOW_BEATS, _FAST_BEATS, _LONG_RUN_BEATS = RATE_BEATS[BRADYCARDIA], RATE_BEATS[TACHYCARDIA], 5
# A rate that hovers about its limit is one episode, until it is this far within it.
_HYSTERESIS = 0.08
_SECONDS_AVERAGED, _ARTEFACT_SECONDS = 4, 3
_SETTLING_BEATS = 6
# A stream is taken for an ECG after this many sure beats, and lost if they are this far apart.
_FIRST_BEATS, _SURE_BEAT, _FIRST_BEAT_SECONDS = 3, 0.8, 7.0
# An amplifier may pass no beats for this long after its signal looks calm again.
_RECOVERY_SECONDS, _RECOVERY_FROM_DEAD_SECONDS = 8.0, 30.0
# So soon after a ventricular rhythm or a pause, silence is the heart's, and drift a shock's.
_AFTERMATH_SECONDS = 20.0
_RHYTHMS = (BRADYCARDIA, TACHYCARDIA, ATRIAL_FIBRILLATION)
_Beats = deque[tuple[float, float]]
"""Each beat's time, and the probability that it is ventricular."""


class AlertRules:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.episodes = Episodes()
        self._run: _Beats = deque(maxlen=RUN_BEATS)
        self._long_run: _Beats = deque(maxlen=_LONG_RUN_BEATS)
        self._slow: deque[float] = deque(maxlen=_SLOW_BEATS)
        self._fast: _Beats = deque(maxlen=_FAST_BEATS)
        self._atria = AtrialRhythm()
        self._rhythms: deque[Sequence[float]] = deque(maxlen=_SECONDS_AVERAGED)
        self._artefacts: deque[float] = deque([0.0], maxlen=_ARTEFACT_SECONDS)
        self._ventricular = 0.0
        self._beats, self._unreadable, self._is_heart = 0, False, False
        self._sure_beats, self._sure_at = 0, 0.0
        self._silent_since = math.inf
        self._disturbed_at = self._emergency_at = -math.inf
        self._dead_seconds, self._recovery = 0, 0.0

    def apply(self, features: Features, beats: np.ndarray, rhythms: np.ndarray) -> list[Alert]:
        """Take the probabilities of each possible beat's and each second's classes."""
        times = [*(features.beat_times + BEAT_DELAY).tolist(), *features.second_times.tolist()]
        for event in sorted(range(len(times)), key=times.__getitem__):
            now = times[event]
            self.episodes.end_lapsed(now, self._silent_since + BEAT_DELAY)
            if (second := event - len(beats)) < 0:
                self._candidate(now, features.weak[event], beats[event].tolist())
            elif features.lost[second] or features.quality[second] == DEAD:
                self._rhythms.clear()
                self._lose(now, now - 1)
                self._dead_seconds += 1
            else:
                self._second(now, features.quality[second], rhythms[second].tolist())
        return self.episodes.take_news()

    @property
    def _has_shown_ecg(self) -> bool:
        return self._sure_beats >= _FIRST_BEATS or self._emergency_at > 0

    def _candidate(self, now: float, weak: bool, probabilities: Sequence[float]) -> None:
        if self._unreadable:
            return
        time, (none, _, abnormal, ventricular) = now - BEAT_DELAY, probabilities
        # A tall deflection may be noise that hides a beat, so it too ends a silence.
        if none < (0.5 if weak else self._rules.sure_no_beat):
            self._check_pause(now, time, is_over=none < 0.5)
            self._silent_since = time
            if self._sure_beats:
                self._slow.append(time)
        # The waves of a very fast run are doubtful beats.
        if none < 0.5 or not weak:
            self._long_run.append((time, ventricular))
        if none > 0.5:
            return
        self._beats += 1
        if 1 - none > _SURE_BEAT:
            self._sure_beats, self._sure_at = self._sure_beats + 1, now
            self._dead_seconds, self._recovery = 0, 0.0
        is_settled = self._beats > _SETTLING_BEATS
        is_abnormal = is_settled and abnormal + ventricular > self._rules.abnormal_beat
        kinds = (ABNORMAL,) * is_abnormal + (VENTRICULAR_TACHYCARDIA,) * (ventricular > 0.5)
        self.episodes.count(time, _RHYTHMS + kinds)
        if is_abnormal:
            self.episodes.hold(ABNORMAL, now, abnormal + ventricular, time, time)
        if is_settled:
            self._check_runs(now, time, ventricular)
        self._fast.append((time, ventricular))
        if VENTRICULAR_FIBRILLATION not in self.episodes:
            self._check_slow(now)
            self._check_fast(now)
            if self._atria.add(time, ventricular > 0.5):
                onset = time - self._atria.seconds
                self.episodes.hold(ATRIAL_FIBRILLATION, now, 1.0, onset, time)

    def _check_runs(self, now: float, time: float, ventricular: float) -> None:
        self._run.append((time, ventricular))
        if (chances := _if_fast(self._run)) and min(chances) > self._rules.run_beat:
            self._hold_run(now, math.prod(chances) ** (1 / RUN_BEATS), self._rules.run, self._run)
        score = sum(_if_fast(self._long_run)) / _LONG_RUN_BEATS
        if score > self._rules.long_run and ventricular > 0.5:
            self._hold_run(now, score, 0.0, self._long_run)

    def _hold_run(self, now: float, score: float, least: float, run: _Beats) -> None:
        # The waves of flutter pass for beats.
        going = [kind for kind in VENTRICULAR if kind in self.episodes]
        if going or score > least:
            kind = going[0] if going else VENTRICULAR_TACHYCARDIA
            self.episodes.hold(kind, now, score, run[0][0], run[-1][0])

    def _check_slow(self, now: float) -> None:
        if len(self._slow) < _SLOW_BEATS or self._disturbed_at > self._slow[0]:
            return
        first, last, limit = self._slow[0], self._slow[-1], self._rules.bradycardia
        limit *= 1 + _HYSTERESIS * (BRADYCARDIA in self.episodes)
        rate = 60 * (_SLOW_BEATS - 1) / (last - first)
        # One pause or missed beat among ordinary ones is no bradycardia.
        if rate < limit and sum(b - a > 60 / limit for a, b in pairwise(self._slow)) > 1:
            self.episodes.hold(BRADYCARDIA, now, rate, first, last)

    def _check_fast(self, now: float) -> None:
        first, last = self._fast[0][0], self._fast[-1][0]
        if len(self._fast) < _FAST_BEATS:
            return
        rate = 60 * (_FAST_BEATS - 1) / (last - first)
        if rate > self._rules.tachycardia * (1 - _HYSTERESIS * (TACHYCARDIA in self.episodes)):
            is_ventricular = sum(chance for _, chance in self._fast) > _FAST_BEATS / 2
            if not (is_ventricular and VENTRICULAR_TACHYCARDIA in self.episodes):
                self.episodes.hold(TACHYCARDIA, now, rate, first, last)

    def _lose(self, now: float, onset: float) -> None:
        self.episodes.hold(LOST, now, 1.0, onset, now)
        # A pause may go on, but a beat may also have been missed.
        self._silent_since = math.inf
        was_off = self._dead_seconds > 1 or now - self._sure_at > MERGE_SECONDS
        self._recovery = _RECOVERY_FROM_DEAD_SECONDS if was_off else _RECOVERY_SECONDS
        if was_off:
            self._atria = AtrialRhythm()
        self._sure_beats *= self._sure_beats >= _FIRST_BEATS
        for recent in (self._run, self._long_run, self._slow, self._fast):
            recent.clear()

    def _second(self, now: float, quality: int, probabilities: Sequence[float]) -> None:
        in_aftermath = now - self._emergency_at < _AFTERMATH_SECONDS
        if quality >= (NOISY if in_aftermath else DRIFTING):
            self._disturbed_at = now
        self._dead_seconds += quality == OVERLOADED
        # To the network, asystole is much like faint noise.
        self._is_heart = quality == QUIET or (in_aftermath and quality < NOISY)
        self._artefacts.append(0.0 if self._is_heart else sum(probabilities[3:]))
        self._rhythms.append(probabilities[1:3])
        tachycardia, fibrillation = (
            sum(values) / _SECONDS_AVERAGED for values in zip(*self._rhythms, strict=True)
        )
        self._ventricular = tachycardia + fibrillation
        artefact = sum(self._artefacts) / _ARTEFACT_SECONDS
        self._unreadable = artefact > (0.5 if self._unreadable else self._rules.artefact)
        if self._unreadable:
            self._lose(now, now - 5)
            return
        going = [kind for kind in VENTRICULAR if kind in self.episodes]
        if self._ventricular > (self._rules.rhythm_going if going else self._rules.rhythm):
            # A tachycardia may turn into fibrillation, which is then news; the reverse is not.
            worse = VENTRICULAR_FIBRILLATION in going or fibrillation > (
                0.6 if going else tachycardia
            )
            kind = VENTRICULAR_FIBRILLATION if worse else VENTRICULAR_TACHYCARDIA
            self._emergency(kind, now, self._ventricular, now - 5, now - 3)
        if self._has_shown_ecg:
            self._silent_since = min(self._silent_since, now)
            self._check_pause(now, now - BEAT_DELAY, is_over=False)
        elif (
            now - self._sure_at >= _FIRST_BEAT_SECONDS
            and self._ventricular < self._rules.rhythm_going
        ):
            self._lose(now, 0.0)

    def _check_pause(self, now: float, silent_until: float, is_over: bool) -> None:
        since = self._silent_since
        silence = silent_until - since
        if silence < _PAUSE_SECONDS or not self._has_shown_ecg:
            return
        # Fibrillation has no beats either.
        latest = sum(self._rhythms[-1]) if self._rhythms else 0.0
        if max(self._ventricular, latest) >= self._rules.rhythm_going:
            return
        is_artefact = not is_over and self._artefacts[-1] > 0.5
        if is_artefact or self._disturbed_at > silent_until - _PAUSE_SECONDS + 1:
            self._lose(now, since)
        elif silence < self._recovery and now - self._emergency_at > _AFTERMATH_SECONDS:
            self.episodes.hold(LOST, now, 1.0, since, now)
        # Only once its window holds no beat can the network tell an artefact.
        elif is_over or self._is_heart or silence > SECONDS:
            self._emergency(PAUSE, now, silence, since, silent_until)

    def _emergency(self, kind: str, now: float, score: float, onset: float, last: float) -> None:
        self.episodes.hold(kind, now, score, onset, last)
        self._emergency_at = now


def _if_fast(run: _Beats) -> list[float]:
    """Its probabilities, if it is full and its beats come at over 100 a minute."""
    is_fast = len(run) == run.maxlen and run[-1][0] - run[0][0] < (len(run) - 1) * RUN_INTERVAL
    return [chance for _, chance in run] if is_fast else []
