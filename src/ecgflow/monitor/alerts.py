"""The kinds of alert, and the episodes that they open and end."""

from collections import deque
from dataclasses import dataclass

ABNORMAL, LOST, ATRIAL_FIBRILLATION = "abnormal_beat", "signal_lost", "atrial_fibrillation"
UNUSUAL_SHAPE = "unusual_shape"
VENTRICULAR_TACHYCARDIA = "ventricular_tachycardia"
VENTRICULAR_FIBRILLATION = "ventricular_fibrillation"
PAUSE, BRADYCARDIA, TACHYCARDIA, END = "pause", "bradycardia", "tachycardia", "episode_end"
VENTRICULAR = (VENTRICULAR_FIBRILLATION, VENTRICULAR_TACHYCARDIA)
URGENT = (*VENTRICULAR, PAUSE, BRADYCARDIA, TACHYCARDIA)
MERGE_SECONDS = 10.0
RUN_BEATS, RUN_INTERVAL = 3, 0.6
RATE_BEATS = {BRADYCARDIA: 5, TACHYCARDIA: 17}
# More than come between any episode's onset and its alert.
_BEATS_KEPT = 256


@dataclass
class Alert:
    time_s: float
    """When it was raised, in seconds of signal: it depends on no later sample."""
    level: str
    """`urgent` for the kinds in `URGENT`; otherwise `notice`."""
    kind: str
    score: float
    """A probability; a pause's seconds so far; a rate; an unusual shape's departure; else 1."""
    onset_s: float
    """About when the event began."""
    until_s: float
    """When its condition last held. It moves on for as long as the episode lasts."""


@dataclass
class EpisodeEnd(Alert):
    """A notice of kind `episode_end`, with the `score` and `onset_s` of the episode's alert."""

    episode: str
    """That alert's kind."""
    duration_s: float
    beats: int | None
    """Its abnormal or ventricular beats, or for a rhythm all. None where none can be counted."""
    cut_short: bool
    """Whether the samples ended before it was known to be over."""


@dataclass
class _Episode:
    alert: Alert
    last_s: float
    beats: int
    pending: int = 0
    """Beats since it last held, which are its own if it holds again."""


class Episodes:
    """One alert for each episode of a kind, and one notice of its end."""

    def __init__(self) -> None:
        self._open: dict[str, _Episode] = {}
        self._ended: dict[str, float] = {}
        self._beats: deque[tuple[float, tuple[str, ...]]] = deque(maxlen=_BEATS_KEPT)
        self._news: list[Alert] = []

    def __contains__(self, kind: str) -> bool:
        return kind in self._open

    @property
    def active(self) -> list[Alert]:
        return [episode.alert for episode in self._open.values()]

    def take_news(self) -> list[Alert]:
        news, self._news = self._news, []
        return news

    def count(self, time: float, kinds: tuple[str, ...]) -> None:
        """Note a beat, and the kinds of episode that it would count in."""
        self._beats.append((time, kinds))
        for kind, episode in self._open.items():
            episode.pending += kind in kinds

    def hold(self, kind: str, now: float, score: float, onset: float, last: float) -> None:
        """Note that a condition held from `onset` to `last`; raise an alert unless one is open."""
        if episode := self._open.get(kind):
            episode.alert.until_s, episode.last_s = now, max(last, episode.last_s)
            episode.beats, episode.pending = episode.beats + episode.pending, 0
            return
        onset = max(onset, self._ended.get(kind, 0.0))
        level = "urgent" if kind in URGENT else "notice"
        alert = Alert(round(now, 3), level, kind, round(score, 3), round(onset, 3), now)
        beats = sum(time >= onset and kind in kinds for time, kinds in self._beats)
        self._open[kind] = _Episode(alert, last, beats)
        self._news.append(alert)

    def end_lapsed(self, now: float, silent_since: float) -> None:
        """End what has not held for `MERGE_SECONDS`. A silence may yet prove to be a pause."""
        for alert in self.active:
            if (min(now, silent_since) if alert.kind == PAUSE else now) >= (
                alert.until_s + MERGE_SECONDS
            ):
                self._end(alert.kind, now, cut_short=False)

    def end_all(self, now: float) -> None:
        for kind in list(self._open):
            self._end(kind, now, cut_short=True)

    def _end(self, kind: str, now: float, cut_short: bool) -> None:
        episode = self._open.pop(kind)
        alert, self._ended[kind] = episode.alert, episode.last_s
        beats = None if kind in (LOST, PAUSE, VENTRICULAR_FIBRILLATION) else episode.beats
        common = round(now, 3), "notice", END, alert.score, alert.onset_s, alert.until_s
        seconds = round(max(0.0, episode.last_s - alert.onset_s), 3)
        self._news.append(EpisodeEnd(*common, kind, seconds, beats, cut_short))
