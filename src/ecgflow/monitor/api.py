"""`ecgflow.Monitor`, which the command of that name uses too."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.config.anomaly import Rules
from ecgflow.config.load import validate
from ecgflow.data.recording import check_limits
from ecgflow.errors import EcgflowError
from ecgflow.models.autoencoders import load_autoencoder
from ecgflow.monitor.alerts import LOST, Alert
from ecgflow.monitor.inference import AlertStream
from ecgflow.monitor.networks import MonitorModel
from ecgflow.monitor.rules import AlertRules
from ecgflow.monitor.unusual_shape import PACKAGED_AUTOENCODER, ShapeWatch

PACKAGED_MONITOR = Path(__file__).with_name("model")


class Monitor:
    """Raises alerts on an ECG as its samples arrive. For research: not a medical device.

    It is strictly causal, needs constant memory, and gives the same alerts however the samples
    are cut into chunks.

    Args:
        fs: Samples a second, from 100 to 20,000.
        model: The folder of a monitor's run. By default, the packaged model.
        bradycardia: Beats a minute under which to alert, from 20 to 100. By default, 40.
        tachycardia: Beats a minute over which to alert, from 60 to 300. By default, 140.

    Example:
        >>> monitor = Monitor(fs=250)
        >>> [(alert.time_s, alert.kind) for alert in monitor.feed(np.full(500, np.nan))]
        [(1.0, 'signal_lost')]
    """

    def __init__(
        self,
        fs: float,
        model: str | PathLike[str] | None = None,
        *,
        bradycardia: float | None = None,
        tachycardia: float | None = None,
    ) -> None:
        check_limits(fs)
        folder = PACKAGED_MONITOR if model is None else Path(model)
        self.fs = float(fs)
        self._model = MonitorModel.load(folder)
        limits = {"bradycardia": bradycardia, "tachycardia": tachycardia}
        given = {name: limit for name, limit in limits.items() if limit is not None}
        rules = validate(Rules, self._model.about["rules"] | given, "the limits")
        self._rules = AlertRules(rules, ShapeWatch(load_autoencoder(PACKAGED_AUTOENCODER)))
        # Loads or compiles the kernels now, so that the first samples do not wait for it.
        AlertStream(self._model, self.fs, 1).feed(np.zeros((2 * round(fs), 1)))
        self._stream: AlertStream | None = None
        self._leads = self._samples = 0

    def feed(self, samples: ArrayLike) -> list[Alert]:
        """Take the next samples, and return the alerts that they raise and the episodes that end.

        Args:
            samples: One lead, or samples by two leads, in any unit; NaN where missing.
        """
        values = np.atleast_1d(samples)
        values = values[:, None] if values.ndim == 1 else values
        if not len(values):
            return []
        allowed = (self._leads,) if self._leads else (1, 2)
        if values.ndim != 2 or values.shape[1] not in allowed or values.dtype.kind not in "fiu":
            raise EcgflowError(
                f"Expected numbers as samples by {' or '.join(map(str, allowed))} leads, "
                f"not {values.dtype} of shape {values.shape}."
            )
        if self._stream is None:
            self._leads = values.shape[1]
            self._stream = AlertStream(self._model, self.fs, self._leads, self._rules)
        self._samples += len(values)
        return self._stream.feed(values)

    def stall(self) -> list[Alert]:
        """Say that samples have stopped coming. Returns `signal_lost`, unless that is active."""
        now, episodes = self._samples / self.fs, self._rules.episodes
        episodes.hold(LOST, now, 1.0, now, now)
        return episodes.take_news()

    def finish(self) -> list[Alert]:
        """Say that no more samples will come. Returns the ends of the active episodes."""
        self._rules.episodes.end_all(self._samples / self.fs)
        return self._rules.episodes.take_news()

    @property
    def active(self) -> list[Alert]:
        """The alerts whose episodes have not ended."""
        return self._rules.episodes.active

    @property
    def simulated(self) -> bool:
        """Whether the model was trained on simulated data."""
        return bool(self._model.about["simulated"])
