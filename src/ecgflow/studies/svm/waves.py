"""The examples of one experiment: two classes of waves, and whose they are."""

from dataclasses import dataclass

import numpy as np

from ecgflow.errors import EcgflowError

LEAST_PEOPLE = 3


@dataclass(frozen=True)
class WaveSet:
    waves: np.ndarray
    """Examples by points."""
    positive: np.ndarray
    people: np.ndarray
    classes: tuple[str, str]
    """The negative class's name, then the positive's."""
    positions: np.ndarray | None = None
    """Where each point lies along the wave; None if the columns are separate measurements."""
    axis_title: str = "Feature"
    channels: np.ndarray | None = None
    """As `(examples, channels, points)`, if each wave is a mean over channels."""
    development: np.ndarray | None = None
    """The examples on which `best` was designed, if any."""

    def __post_init__(self) -> None:
        for name, members in zip(self.classes, (~self.positive, self.positive), strict=True):
            if (count := len(np.unique(self.people[members]))) < LEAST_PEOPLE:
                raise EcgflowError(
                    f"Nested validation needs each class in at least {LEAST_PEOPLE} people or "
                    f"groups, and '{name}' is in {count}."
                )

    @property
    def places(self) -> np.ndarray:
        """The positions, or else each feature's number."""
        return np.arange(1, self.waves.shape[1] + 1) if self.positions is None else self.positions


def name_of_rest(labels: np.ndarray, positive: np.ndarray) -> str:
    others = np.unique(labels[~positive])
    return str(others[0]) if len(others) == 1 else "the rest"
