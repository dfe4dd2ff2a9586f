"""The options of the svm study."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from ecgflow.config.schema import Name, Section


class WaveExperiment(Section):
    records: list[str] = Field(min_length=1)
    """One source whose `reader` gives `waves`, `labels` and `people`; or any number of `source`
    and `source:set` names of ECG records, from which beats are cut."""
    positive: list[str] = Field(min_length=1)
    """The labels, or beat symbols, of the class to find. The first names it."""
    negative: list[str] = []
    """Those of the other class; all the rest by default."""
    seconds_before: NonNegativeFloat = Field(default=0.3, le=10)
    """Where a beat's wave starts, before its R peak."""
    seconds_after: float = Field(default=0.45, gt=0, le=10)
    """Where it ends."""
    points: int = Field(default=145, ge=8, le=4096)
    """Points in a beat's wave."""
    beats_per_patient: PositiveInt = 6
    """The most beats of each class that are drawn from one patient."""
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    """Each deals the folds anew. Comparisons and significance use the first alone."""


class WaveProtocol(Section):
    outer_folds: int = Field(default=5, ge=2)
    """Folds of people for the nested scores."""
    repeats: PositiveInt = 3
    """How often `grid` and `strikes` deal their four 75/25 splits."""
    leave_one_out_up_to: NonNegativeInt = 200
    """Up to this many examples, the grid is also searched by leave-one-out."""
    grid_step: float = Field(default=1.0, ge=0.1, le=10)
    """The spacing of `grid` and `strikes`, in ln C and ln gamma."""
    comparison_step: float = Field(default=3.0, ge=0.1, le=10)
    """That of the grids that compare kernels, representations and balancing."""
    cooling: float = Field(default=0.1, gt=0, lt=1)
    """The share by which `anneal` cools after ten points; 0.1 visits 440, and 0.01 visits 4,590."""
    subsets: PositiveInt = 28
    """The most choices from the larger class that balancing averages."""
    permutations: int = Field(default=499, ge=19)
    """Shuffles of the labels behind each significance threshold."""
    window_share: float = Field(default=0.07, gt=0, le=1)
    """The width of the windowed measures, as a share of the wave."""


class Svm(Section):
    experiments: dict[Name, WaveExperiment] = Field(min_length=1)
    """Each is one class against another."""
    protocol: WaveProtocol = WaveProtocol()
    """Validation, searches and significance."""
    resamples: PositiveInt = 2000
    """Resamples of people behind each interval, and shuffles behind the paired test."""
