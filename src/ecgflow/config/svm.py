"""The options of the svm study."""

from ecgflow.config.schema import Section


class Svm(Section):
    pass
