"""The options of the anomaly study."""

from ecgflow.config.schema import Section


class Anomaly(Section):
    pass
