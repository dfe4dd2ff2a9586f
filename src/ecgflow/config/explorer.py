"""The options of the explorer study."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ecgflow.config.schema import Name, Section

FEWEST_EXAMPLES, MOST_EXAMPLES = 3, 20_000


class Layout(Section):
    distance: Literal["image", "bottleneck", "wasserstein"] = "image"
    """How two diagrams are compared. `image` is the Euclidean distance of their persistence images;
    the others match their pairs, which suits some thousands of digits or hundreds of beats."""
    cells: int = Field(default=10, ge=2, le=32)
    """Pixels along each side of a persistence image."""
    deviation: PositiveFloat = 0.1
    """Standard deviation of the Gaussian that each pair adds to the image."""
    weight: Literal["persistence", "ramp"] = "persistence"
    """A pair weighs its persistence, or that over the greatest persistence on the page."""
    isomap_neighbours: PositiveInt = 5
    """Neighbours that Isomap links each example to."""
    landmarks: int = Field(default=1000, ge=3, le=5000)
    """Up to this many examples, Isomap and MDS are exact. Others are placed against these."""
    perplexity: float = Field(default=30.0, ge=1, le=300)
    """About how many neighbours t-SNE keeps near."""
    seed: NonNegativeInt = 0
    """Decides which examples are drawn, the landmarks, and t-SNE's start."""


class Digits(Section):
    source: Name = "mnist"
    """A source whose reader gives `images`, in which ink is above zero, and `labels` 0 to 9."""
    examples: int = Field(default=1000, ge=FEWEST_EXAMPLES, le=MOST_EXAMPLES)
    """Digits to show, drawn evenly from the ten."""
    layout: Layout = Layout()
    """How they are compared and mapped."""


class Heartbeats(Section):
    experiment: Name = "ds1-ds2"
    """The beat study's experiment whose test beats are shown."""
    method: Name = "modular"
    """The method whose predictions are shown, from its first split and seed."""
    examples: int = Field(default=10_000, ge=FEWEST_EXAMPLES, le=MOST_EXAMPLES)
    """The most beats to show, drawn as evenly from the true classes as their sizes allow."""
    layout: Layout = Layout()
    """How they are compared and mapped."""


class Explorer(Section):
    digits: Digits | None = Digits()
    """The page of digits. Null turns a page off."""
    heartbeats: Heartbeats | None = Heartbeats()
    """The page of heartbeats, which needs the beat study."""
    voters: PositiveInt = 5
    """Nearest neighbours whose vote scores a map."""

    @model_validator(mode="after")
    def _has_a_page(self) -> Self:
        if not (self.digits or self.heartbeats):
            raise ValueError("both pages are off; set explorer to null instead")
        return self
