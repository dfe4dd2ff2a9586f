"""The options of the continual study."""

from ecgflow.config.schema import Section


class Continual(Section):
    pass
