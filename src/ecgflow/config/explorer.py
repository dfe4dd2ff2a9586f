"""The options of the explorer study."""

from ecgflow.config.schema import Section


class Explorer(Section):
    pass
