"""`ecgflow.Monitor`, which the command of that name uses too."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.data.recording import check_limits
from ecgflow.errors import EcgflowError
from ecgflow.monitor.alerts import Alert
from ecgflow.monitor.inference import AlertStream
from ecgflow.monitor.networks import MonitorModel

PACKAGED_MONITOR = Path(__file__).with_name("model")


class Monitor:
    """Raises alerts on an ECG as its samples arrive. For research: not a medical device.

    It is strictly causal, needs constant memory, and gives the same alerts however the samples
    are cut into chunks.

    Args:
        fs: Samples a second, from 100 to 20,000.
        model: The folder of a monitor's run. By default, the packaged model.

    Example:
        >>> monitor = Monitor(fs=250)
        >>> [(alert.time_s, alert.kind) for alert in monitor.feed(np.full(500, np.nan))]
        [(1.0, 'signal_lost')]
    """

    def __init__(self, fs: float, model: str | PathLike[str] | None = None) -> None:
        check_limits(fs)
        folder = PACKAGED_MONITOR if model is None else Path(model)
        self.fs = float(fs)
        self._model = MonitorModel.load(folder)
        # Loads or compiles the kernels now, so that the first samples do not wait for it.
        AlertStream(self._model, self.fs, 1).feed(np.zeros((2 * round(fs), 1)))
        self._stream: AlertStream | None = None
        self._leads = self._samples = 0

    def feed(self, samples: ArrayLike) -> list[Alert]:
        """Take the next samples, and return the alerts that they raise.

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
            self._stream = AlertStream(self._model, self.fs, self._leads)
        self._samples += len(values)
        return self._stream.feed(values)

    @property
    def active(self) -> list[Alert]:
        """The alerts whose episodes have not ended."""
        return self._stream.rules.open_episodes(self._samples / self.fs) if self._stream else []

    @property
    def simulated(self) -> bool:
        """Whether the model was trained on simulated data."""
        return bool(self._model.about["simulated"])
