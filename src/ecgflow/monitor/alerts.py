"""The rules that turn the probabilities of beats and rhythms into alerts."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecgflow.config.anomaly import Rules
from ecgflow.monitor.detection import BEAT_DELAY
from ecgflow.monitor.features import Features

ABNORMAL, LOST = "abnormal_beat", "signal_lost"
TACHYCARDIA, FIBRILLATION, PAUSE = "ventricular_tachycardia", "ventricular_fibrillation", "pause"
URGENT = (TACHYCARDIA, FIBRILLATION, PAUSE)
MERGE_SECONDS, PAUSE_SECONDS = 10.0, 3.0
RUN_BEATS, RUN_INTERVAL = 3, 0.6
_SECONDS_AVERAGED = 4
_SETTLING_BEATS = 6


@dataclass
class Alert:
    time_s: float
    """When it was raised, in seconds of signal: it depends on no later sample."""
    level: str
    """`urgent` for the kinds in `URGENT`; `notice` for an abnormal beat or lost signal."""
    kind: str
    score: float
    """The networks' probability; for a pause, its seconds so far; for lost signal, 1."""
    onset_s: float
    """About when the event began."""
    until_s: float
    """When its condition last held. It moves on for as long as the episode lasts."""


class AlertRules:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._latest: dict[str, Alert] = {}
        self._alerts: list[Alert] = []
        self._run: deque[tuple[float, float]] = deque(maxlen=RUN_BEATS)
        self._rhythms: deque[Sequence[float]] = deque(maxlen=_SECONDS_AVERAGED)
        self._ventricular = 0.0
        self._beats, self._swinging = 0, False
        self._silent_since = math.inf

    def apply(self, features: Features, beats: np.ndarray, rhythms: np.ndarray) -> list[Alert]:
        """Take the probabilities of each possible beat's and each second's classes."""
        times = [*(features.beat_times + BEAT_DELAY).tolist(), *features.second_times.tolist()]
        for event in sorted(range(len(times)), key=times.__getitem__):
            if (second := event - len(beats)) < 0:
                self._beat(times[event], features.weak[event], beats[event].tolist())
            elif features.lost[second]:
                self._lose(times[event])
            else:
                self._second(times[event], features.swinging[second], rhythms[second].tolist())
        alerts, self._alerts = self._alerts, []
        return alerts

    def open_episodes(self, now: float) -> list[Alert]:
        return [alert for kind, alert in self._latest.items() if self._is_open(kind, now)]

    def _beat(self, now: float, weak: bool, probabilities: Sequence[float]) -> None:
        time, (none, _, abnormal, ventricular) = now - BEAT_DELAY, probabilities
        # A tall deflection may be noise that hides a beat, so it too ends a silence.
        if none < (0.5 if weak else self._rules.sure_no_beat):
            self._check_pause(now, time)
            self._silent_since = time
        if none > 0.5:
            return
        self._beats += 1
        if self._beats <= _SETTLING_BEATS:
            return
        if abnormal + ventricular > self._rules.abnormal_beat:
            self._hold(ABNORMAL, now, abnormal + ventricular, time)
        self._run.append((time, ventricular))
        times, chances = zip(*self._run, strict=True)
        is_fast = times[-1] - times[0] < (RUN_BEATS - 1) * RUN_INTERVAL
        if len(chances) == RUN_BEATS and is_fast and min(chances) > self._rules.run_beat:
            score = math.prod(chances) ** (1 / RUN_BEATS)
            # The waves of flutter pass for beats.
            if self._is_open(FIBRILLATION, now):
                self._hold(FIBRILLATION, now, score, times[0])
            elif score > self._rules.run or self._is_open(TACHYCARDIA, now):
                self._hold(TACHYCARDIA, now, score, times[0])

    def _lose(self, now: float) -> None:
        self._hold(LOST, now, 1.0, now - 1)
        # A pause may go on, but a beat may also have been missed.
        self._silent_since = math.inf
        self._rhythms.clear()
        self._run.clear()

    def _second(self, now: float, swinging: bool, probabilities: Sequence[float]) -> None:
        self._swinging = swinging
        self._silent_since = min(self._silent_since, now) if self._beats else math.inf
        self._rhythms.append(probabilities)
        _, tachycardia, fibrillation = (
            sum(values) / _SECONDS_AVERAGED for values in zip(*self._rhythms, strict=True)
        )
        self._ventricular = tachycardia + fibrillation
        going = [kind for kind in (FIBRILLATION, TACHYCARDIA) if self._is_open(kind, now)]
        if self._ventricular > (self._rules.rhythm_going if going else self._rules.rhythm):
            # A tachycardia may turn into fibrillation, which is then news; the reverse is not.
            worse = FIBRILLATION in going or fibrillation > (0.6 if going else tachycardia)
            kind = FIBRILLATION if worse else TACHYCARDIA
            self._hold(kind, now, self._ventricular, max(0.0, now - 5))
        self._check_pause(now, now - BEAT_DELAY)

    def _check_pause(self, now: float, silent_until: float) -> None:
        silence = silent_until - self._silent_since
        # Fibrillation has no beats either.
        if silence < PAUSE_SECONDS or self._ventricular >= self._rules.rhythm_going:
            return
        if self._swinging:
            # An overloaded amplifier passes no beats.
            self._hold(LOST, now, 1.0, self._silent_since)
            self._silent_since = now
        else:
            self._hold(PAUSE, now, silence, self._silent_since, since=self._silent_since)

    def _is_open(self, kind: str, now: float) -> bool:
        return kind in self._latest and now - self._latest[kind].until_s < MERGE_SECONDS

    def _hold(
        self, kind: str, now: float, score: float, onset: float, since: float | None = None
    ) -> None:
        """Note that a condition holds, and raise an alert unless its episode is still open."""
        if not self._is_open(kind, now if since is None else since + BEAT_DELAY):
            level = "urgent" if kind in URGENT else "notice"
            alert = Alert(round(now, 3), level, kind, round(score, 3), round(onset, 3), now)
            self._alerts.append(alert)
            self._latest[kind] = alert
        self._latest[kind].until_s = now
