"""The rules that turn the probabilities of beats and rhythms into alerts."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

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
    TACHYCARDIA,
    UNUSUAL_SHAPE,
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
from ecgflow.monitor.runs import Run
from ecgflow.monitor.unusual_shape import ShapeWatch

_PAUSE_SECONDS = 3.0
_SLOW_BEATS, _FAST_BEATS = RATE_BEATS[BRADYCARDIA], RATE_BEATS[TACHYCARDIA]
# A rate that hovers about its limit is one episode, until it is this far within it.
_HYSTERESIS = 0.12
# Fewer beats make a tachycardia if they are this far over the limit.
_BURST_BEATS, _BURST_EXCESS = 9, 0.15
_SECONDS_AVERAGED, _ARTEFACT_SECONDS = 4, 3
_SETTLING_BEATS = 6
# Beats this slow rule a tachycardia out, unless none has come for this long.
_UNHURRIED_RATE, _SILENT_SECONDS = 90, 2.0
# A stream is taken for an ECG after this many sure beats, and lost if they are this far apart.
_FIRST_BEATS, _SURE_BEAT, _FIRST_BEAT_SECONDS = 3, 0.8, 7.0
# An amplifier may pass no beats for this long after its signal looks calm again.
_RECOVERY_SECONDS, _RECOVERY_FROM_DEAD_SECONDS = 8.0, 30.0
# So soon after a ventricular rhythm or a pause, silence is the heart's, and drift a shock's.
_AFTERMATH_SECONDS = 20.0
_RHYTHMS = (BRADYCARDIA, TACHYCARDIA, ATRIAL_FIBRILLATION, UNUSUAL_SHAPE)


class AlertRules:
    def __init__(self, rules: Rules, shapes: ShapeWatch | None = None) -> None:
        """Without `shapes`, there is no `unusual_shape`."""
        self._rules, self._shapes = rules, shapes
        self.episodes = Episodes()
        self._run = Run()
        self._slow: deque[float] = deque(maxlen=_SLOW_BEATS)
        self._fast: deque[tuple[float, float]] = deque(maxlen=_FAST_BEATS)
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
                self._check_shape(now, features, event)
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
        if (none < 0.5 or not weak) and self._beats >= _SETTLING_BEATS:
            self._run.add(time, ventricular, none)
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
            self._check_run(now)
        self._fast.append((time, ventricular))
        if VENTRICULAR_FIBRILLATION not in self.episodes:
            self._check_slow(now)
            self._check_fast(now)
            if self._atria.add(time, ventricular > 0.5):
                onset = time - self._atria.seconds
                self.episodes.hold(ATRIAL_FIBRILLATION, now, 1.0, onset, time)

    def _check_run(self, now: float) -> None:
        if not (chances := self._run.fast_chances()) or chances[-1] <= self._rules.run_beat:
            return
        # The waves of flutter pass for beats.
        going = [kind for kind in VENTRICULAR if kind in self.episodes]
        is_held = going and min(chances) > self._rules.run_beat
        if is_held or self._run.is_as_sure_as(self._rules.run):
            kind = going[0] if going else VENTRICULAR_TACHYCARDIA
            score = math.prod(chances) ** (1 / len(chances))
            self.episodes.hold(kind, now, score, self._run.onset, now - BEAT_DELAY)

    def _check_shape(self, now: float, features: Features, beat: int) -> None:
        # These have names of their own, and must not become the usual beat.
        if any(kind in self.episodes for kind in (*VENTRICULAR, LOST)):
            return
        if self._shapes and not features.weak[beat] and self._shapes.add(features, beat):
            onset, departure = self._shapes.onset, self._shapes.departure
            self.episodes.hold(UNUSUAL_SHAPE, now, departure, onset, now - BEAT_DELAY)

    def _check_slow(self, now: float) -> None:
        times = self._slow
        if len(times) < _SLOW_BEATS or self._disturbed_at > times[0]:
            return
        limit = self._rules.bradycardia * (1 + _HYSTERESIS * (BRADYCARDIA in self.episodes))
        # One pause or missed beat among ordinary ones is no bradycardia.
        if _rate(times) < limit and sum(b - a > 60 / limit for a, b in pairwise(times)) > 1:
            self.episodes.hold(BRADYCARDIA, now, _rate(times), times[0], times[-1])

    def _check_fast(self, now: float) -> None:
        beats, limit = list(self._fast), self._rules.tachycardia
        for count, excess in ((_FAST_BEATS, 0), (_BURST_BEATS, _BURST_EXCESS)):
            if len(beats) < count:
                continue
            times, chances = zip(*beats[-count:], strict=True)
            rate, usual = _rate(times), 60 / median(b - a for a, b in pairwise(times))
            # A few beats too many do not raise it, and a few too few do not end it.
            if TACHYCARDIA in self.episodes and count == _FAST_BEATS:
                is_fast = max(rate, usual) > limit * (1 - _HYSTERESIS)
            else:
                is_fast = rate > limit * (1 + excess) and usual > limit
            is_covered = VENTRICULAR_TACHYCARDIA in self.episodes and sum(chances) > count / 2
            if is_fast and not is_covered:
                self.episodes.hold(TACHYCARDIA, now, rate, times[0], times[-1])

    def _lose(self, now: float, onset: float) -> None:
        self.episodes.hold(LOST, now, 1.0, onset, now)
        # A pause may go on, but a beat may also have been missed.
        self._silent_since = math.inf
        was_off = self._dead_seconds > 1 or now - self._sure_at > MERGE_SECONDS
        self._recovery = _RECOVERY_FROM_DEAD_SECONDS if was_off else _RECOVERY_SECONDS
        if was_off:
            self._atria = AtrialRhythm()
        self._sure_beats *= self._sure_beats >= _FIRST_BEATS
        for recent in (self._run, self._slow, self._fast):
            recent.clear()

    def _second(self, now: float, quality: int, probabilities: Sequence[float]) -> None:
        in_aftermath = now - self._emergency_at < _AFTERMATH_SECONDS
        if quality >= (NOISY if in_aftermath else DRIFTING):
            self._disturbed_at = now
        self._dead_seconds += quality == OVERLOADED
        # To the network, asystole is much like faint noise.
        is_quiet = quality == QUIET and self._has_shown_ecg
        self._is_heart = is_quiet or (in_aftermath and quality < NOISY)
        self._artefacts.append(0.0 if self._is_heart else sum(probabilities[3:]))
        if self._artefacts[-1] > self._rules.artefact:
            self._run.clear()
            self._fast.clear()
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
            if worse or going or not self._beats_unhurried(now):
                self._emergency(kind, now, self._ventricular, now - 5, now - SECONDS)
        if self._has_shown_ecg:
            self._silent_since = min(self._silent_since, now)
            self._check_pause(now, now - BEAT_DELAY, is_over=False)
        elif (
            now - self._sure_at >= _FIRST_BEAT_SECONDS
            and self._ventricular < self._rules.rhythm_going
        ):
            self._lose(now, 0.0)

    def _beats_unhurried(self, now: float) -> bool:
        """To the network, a new and wide shape can be a tachycardia at any rate."""
        if len(self._slow) < _SLOW_BEATS or now - self._slow[-1] > _SILENT_SECONDS:
            return False
        return _rate(self._slow) < _UNHURRIED_RATE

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


def _rate(times: Sequence[float]) -> float:
    return 60 * (len(times) - 1) / (times[-1] - times[0])
