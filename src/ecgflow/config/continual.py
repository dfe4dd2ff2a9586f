"""The options of the continual study."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ecgflow.config.schema import Fraction, ImportPath, Name, Network, Section, unknown

Share = Annotated[float, Field(gt=0, le=1)]


class Optimiser(Section):
    batch_size: int = Field(default=16, ge=2)
    """Frames in a step."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's step size."""
    weight_decay: float = Field(default=0.0, ge=0)
    """AdamW's weight decay."""
    label_smoothing: Fraction = 0.0
    """The share of each target that is spread evenly over the classes."""
    anneal: bool = False
    """Whether the step size falls linearly to zero during each task."""


class Method(Section):
    strategy: ImportPath
    """Import path of a `Strategy`."""
    params: dict[str, Any] = {}
    """Arguments of its constructor, which may override `storage` and `acquisition`."""
    network: Network = Network(model="ecgflow.models.clops.ClopsNetwork")
    """A `FrameNetwork`; the paper's by default."""
    optimiser: Optimiser | None = None
    """In place of the scenario's."""
    output_per_class: bool = False
    """Whether it has an output for each class in a `paired` scenario too. They are folded into one
    score a frame, and scored by pair as the variant `pair-scored`."""
    most_seeds: PositiveInt | None = None
    """Train with only so many of the `seeds`."""


class TaskFilter(Section):
    name: Name
    """Names it in figures and tables."""
    source: Name | None = None
    """In place of the scenario's."""
    labels: Name | None = None
    """In place of the scenario's."""
    leads: list[str] = []
    """In place of the scenario's."""
    classes: list[str] = []
    """Only these classes; all by default."""
    site: int | None = None
    """Only the records from this site."""
    since: date = date.min
    """Only the records from this day on."""
    before: date = date.max
    """Only the records before this day."""


class Scenario(Section):
    source: Name
    """A source of labelled frames."""
    labels: Name = "rhythm"
    """Which of its sets of labels. If a frame may have several classes, each has a sigmoid."""
    leads: list[str] = []
    """Each gives a separate example; all by default."""
    tasks: list[TaskFilter] = Field(min_length=2)
    """In the order of learning."""
    paired: bool = False
    """Whether each task has two classes, and all tasks share one score that is high for the
    second."""
    dates_from: Name | None = None
    """A source that has the records' dates, if their own has none."""
    unit_range: bool = False
    """Whether each frame is scaled to [0, 1]."""
    most_patients: PositiveInt | None = None
    """Use only a fixed random choice of so many patients from each source."""
    splits: PositiveInt = 1
    """Splits of the patients, each shared by all tasks."""
    validation_share: float = Field(default=0.16, gt=0, lt=0.5)
    """Share of the patients for validation."""
    test_share: float = Field(default=0.2, gt=0, lt=0.5)
    """Share of the patients for the test."""
    epochs: int = Field(default=20, ge=2)
    """Passes over each task."""
    optimiser: Optimiser = Optimiser()
    """For methods that have none of their own."""

    @model_validator(mode="after")
    def _tasks_are_sound(self) -> Self:
        if len({task.name for task in self.tasks}) < len(self.tasks):
            raise ValueError("each task needs a name of its own")
        classes = [name for task in self.tasks for name in task.classes]
        pairs = all(len(task.classes) == 2 for task in self.tasks)
        if self.paired and not (pairs and len(set(classes)) == len(classes)):
            raise ValueError("each task of a paired scenario needs two classes of its own")
        return self


class Ablations(Section):
    scenario: Name = "class"
    """Where the method `clops` is varied, with the first seed."""
    splits: PositiveInt = 1
    """How many of its splits get the other rules and task orders, at the study's own fractions."""
    storage: list[Share] = [0.1, 0.25, 0.5, 1.0]
    """The rows of the heat maps."""
    acquisition: list[Share] = [0.1, 0.25, 0.5, 1.0]
    """Their columns."""
    grid_splits: PositiveInt = 1
    """How many splits the heat maps average."""


class Continual(Section):
    scenarios: dict[Name, Scenario] = Field(min_length=1)
    """Sequences of tasks."""
    methods: dict[Name, Method] = Field(min_length=1)
    """Learners, each run in every scenario."""
    seeds: list[NonNegativeInt] = Field(default=[0, 1, 2], min_length=1)
    """Each gives a run on each split."""
    storage: Share = 0.25
    """The share of a task's training frames that stays in the buffer: the paper's b."""
    acquisition: Share = 0.5
    """The share of the buffer that an epoch replays: the paper's a."""
    ablations: Ablations | None = None
    """Variants of `clops`."""
    traced: list[Name] = ["finetune", "clops"]
    """Methods whose first seed is scored on the validation patients after every epoch."""
    saved: list[Name] = ["best", "clops"]
    """Methods whose first run in each scenario saves its learner, for `ecgflow update`."""
    resamples: int = Field(default=500, ge=20)
    """Resamples of the patients behind each interval."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is given twice")
        if self.ablations and self.ablations.scenario not in self.scenarios:
            problem = unknown("scenario", self.ablations.scenario, list(self.scenarios))
            raise ValueError(f"ablations: {problem}. `ablations: null` turns them off")
        return self
