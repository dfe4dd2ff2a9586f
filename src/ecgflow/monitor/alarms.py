"""A bedside monitor's alarms, as the 2015 PhysioNet Challenge judged them, and ours beside them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ecgflow.data.datasets.challenges import ALARM_SECONDS, alarm_verdict
from ecgflow.data.strips import Strip
from ecgflow.errors import EcgflowError
from ecgflow.monitor.alerts import (
    BRADYCARDIA,
    PAUSE,
    TACHYCARDIA,
    VENTRICULAR,
    VENTRICULAR_FIBRILLATION,
    VENTRICULAR_TACHYCARDIA,
    Alert,
)
from ecgflow.monitor.episodes import COLUMNS

_KINDS = {
    "Asystole": PAUSE,
    "Bradycardia": BRADYCARDIA,
    "Tachycardia": TACHYCARDIA,
    "Ventricular_Tachycardia": VENTRICULAR_TACHYCARDIA,
    "Ventricular_Flutter_Fib": VENTRICULAR_FIBRILLATION,
}


@dataclass(frozen=True)
class Alarm:
    kind: str
    is_true: bool
    time_s: float

    @classmethod
    def ending(cls, strip: Strip) -> Self:
        name, is_true = alarm_verdict(strip.labels)
        if name not in _KINDS:
            raise EcgflowError("A source in `alarms` has a record with no verdict on an alarm.")
        return cls(_KINDS[name], is_true, len(strip.samples) / strip.fs)

    def is_raised(self, alerts: Iterable[Alert]) -> bool:
        """Whether an alert of its kind held just before it. The ventricular kinds are one."""
        kinds = VENTRICULAR if self.kind in VENTRICULAR else (self.kind,)
        return any(a.kind in kinds and a.until_s >= self.time_s - ALARM_SECONDS for a in alerts)

    def compare(self, alerts: Iterable[Alert]) -> pd.DataFrame:
        """One row like `episodes.compare`'s. `hit` says that the alarm was raised."""
        row, start = "true_alarm" if self.is_true else "false_alarm", self.time_s - ALARM_SECONDS
        values = row, self.kind, start, self.time_s, self.is_raised(alerts), False, np.nan
        return pd.DataFrame([values], columns=COLUMNS)
