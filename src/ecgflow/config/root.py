"""The whole config."""

from pathlib import Path

from ecgflow.config.anomaly import Anomaly
from ecgflow.config.beats import Beats
from ecgflow.config.continual import Continual
from ecgflow.config.explorer import Explorer
from ecgflow.config.schema import Compute, Data, Features, Name, Section, section_in
from ecgflow.config.svm import Svm


class Config(Section):
    preset: Name
    """The file in `config/` that the rest overrides; `demo` by default."""
    name: Name
    """The folder under `results/`; the preset's name by default."""
    mirror: str | None = None
    """A folder or URL laid out as `HOST/PATH`, used in place of the publishers. By default, the
    environment's `ECGFLOW_MIRROR`."""
    data_dir: Path
    """Where downloads go; `data/PRESET` by default."""
    work_dir: Path
    """Where caches go; `work/PRESET` by default."""
    data: Data
    """Which records are used."""
    features: Features = Features()
    """What a cache holds."""
    beats: Beats | None = None
    """The beat-classification study. Null turns a study off."""
    anomaly: Anomaly | None = None
    """The anomaly-detection study."""
    continual: Continual | None = None
    """The continual-learning study."""
    explorer: Explorer | None = None
    """The topology explorer."""
    svm: Svm | None = None
    """The SVM waveform study."""
    compute: Compute = Compute()
    """Resources. They are in no key, so changing them reruns nothing."""


# The sections that may be null. They are planned in this order, so one may use an earlier's runs.
STUDIES = tuple(n for n, f in Config.model_fields.items() if section_in(f) and f.default is None)
