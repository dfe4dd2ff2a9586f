"""The options of the beat study."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ecgflow.config.schema import (
    Fraction,
    ImportPath,
    Name,
    Network,
    Section,
    Training,
    refuse_repeats,
)

BeatInput = Literal["window", "betti", "spectrum", "features"]
Reach = Literal["auto", "people", "source"]


class BeatNetwork(Network):
    inputs: list[BeatInput] = []
    """The cached arrays that it is given, and keyed by. By default all; for the modular network,
    those that its channels read."""
    training: Training | None = None
    """Laid over `beats.training`, for this network alone."""
    autoencoder_training: Training | None = None
    """Laid over `beats.autoencoder_training` likewise."""


class Splicing(Section):
    crowd: Fraction = 0.2
    """Share of training sequences whose normal beats are thinned, so that ectopic ones abound."""
    runs: Fraction = 0.08
    """Share in which ectopic beats are drawn out into runs."""
    new_focus: Fraction = 0.14
    """Share in which some normal beats are redrawn as early atrial ones."""
    fibrillation: Fraction = 0.18
    """Share redrawn as atrial fibrillation or flutter."""
    fusion: Fraction = 0.3
    """Share, drawn apart from the others, in which normal and ventricular beats are blended."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.crowd + self.runs + self.new_focus + self.fibrillation > 1:
            raise ValueError("crowd, runs, new_focus and fibrillation add up to more than 1")
        return self


class SequenceTraining(Training):
    """The same options, with defaults for a batch of sequences."""

    epochs: PositiveInt = 8
    batch_size: int = Field(default=32, ge=2)
    learning_rate: PositiveFloat = 0.0015
    weight_decay: float = Field(default=0.3, ge=0)
    max_gradient_norm: PositiveFloat | None = 1.0


class MuonTraining(SequenceTraining):
    """The same options, with Muon, which needs about half of AdamW's steps here."""

    optimizer: Literal["adamw", "adadelta", "muon"] = "muon"
    learning_rate: PositiveFloat = 0.003
    weight_decay: float = Field(default=0.1, ge=0)


class SequenceNetwork(Network):
    model: ImportPath
    """Import path of a `torch.nn.Module` that labels every beat of a sequence."""
    training: SequenceTraining = SequenceTraining()
    """How it is trained; an example is a sequence."""
    sequence_beats: int = Field(default=128, ge=32, le=1024)
    """Beats in a sequence."""
    sequences_per_epoch: int = Field(default=8000, ge=2)
    """Sequences spliced for each epoch."""
    splicing: Splicing = Splicing()
    """How training sequences are edited."""
    loss_knee: PositiveFloat = 0.1
    """A sequence's mean loss grows as its logarithm beyond this, so that records whose labellers
    followed another convention pull less."""
    calibration: dict[str, tuple[float, float]] = {}
    """For a class, the slope and intercept that turn the logit of its probability into that of
    its confidence. By default they are fitted in the run, on its validation patients."""


class HolterNetwork(SequenceNetwork):
    """Also names rhythms and rejects artefact. Each further source has its own fixed split."""

    model: ImportPath
    """Import path of `ecgflow.models.holter.HolterNetwork`, or of a subclass."""
    training: MuonTraining = MuonTraining()
    """How it is trained. A step also has about as many beats from strips."""
    sequence_beats: int = Field(default=64, ge=32, le=256)
    """Beats whose shapes are compared with each other."""
    strips: list[Name] = []
    """Sources of strips that are labelled as a whole."""
    beat_times: list[Name] = []
    """Sources of labelled beat times without a signal, for the timing network."""
    rhythm_records: list[str] = []
    """Records with rhythm labels alone, to learn ventricular rhythms from."""
    rhythm_tests: list[str] = []
    """More such records, to test on."""
    noisy_copies: NonNegativeInt = 3
    """Copies of each training record under added artefact, whose false detections are no beats."""
    timing_training: MuonTraining = MuonTraining()
    """How the timing network is trained, before the rest."""
    calibration_share: float = Field(default=0.35, ge=0, lt=1)
    """Share of the training patients that a first round of training leaves out. Calibration is
    fitted on them and the validation patients, and a second round, as long, has them all."""

    @property
    def sources(self) -> list[str]:
        return [*self.strips, *self.beat_times, *self.rhythm_records, *self.rhythm_tests]


class Finetuned(Section):
    """A saved model, taught the training patients' labels as by `ecgflow finetune`."""

    start: Path | None = None
    """The folder of a sequence network, or of its run. By default, the packaged model."""
    reach: Reach = "auto"
    """Whether it corrects only hearts like the training patients', or other people too. `auto`
    does the second if that clearly helps training patients who are held out."""
    replay_records: list[str] = []
    """Other people's records, as `source` or `source:set`, whose labels are to stay as they are."""
    start_is_unseen: bool = False
    """Your word that `start` saw no test patient, for a model that does not record whom it saw."""


class Baseline(Section):
    model: ImportPath
    """Import path of a scikit-learn classifier with `predict_proba`."""
    params: dict[str, Any] = {}
    """Arguments of its constructor."""
    inputs: list[BeatInput] = Field(default=["betti"], min_length=1)
    """Cached arrays that it sees, flattened and joined."""
    max_examples: PositiveInt | None = None
    """The most training beats that it is given."""


class Experiment(Section):
    task: Literal["detection", "typing", "aami"]
    """`N` against the rest; the rest among themselves; or the five AAMI classes."""
    records: list[str] = Field(min_length=1)
    """The records to use, as `source` or `source:set`."""
    test_records: list[str] = []
    """A fixed test set, named likewise. If empty, patients are split at random."""
    validation_records: list[str] = []
    """Beside a fixed test set, the records that validate instead of training."""
    further_tests: dict[Name, list[str]] = {}
    """More fixed test sets for the same runs, each scored as an experiment of that name."""
    methods: list[Name] = []
    """The methods to run; by default, all that can do the task. One set to null is passed over."""
    shared_patients: list[str] = []
    """Patients that a published protocol puts on both sides. Any other is refused."""
    splits: PositiveInt = 1
    """Repeats of the random split, or the number of folds."""
    cross_validate: bool = False
    """Whether the splits are folds, which test each patient once."""
    validation_share: Fraction = 0.1
    """Share of patients for validation, in a random split. In any other without
    `validation_records`, the share of training patients that calibrates a sequence network."""
    test_share: float = Field(default=0.3, gt=0, lt=1)
    """Share of patients for the test, in a random split."""
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    """Training seeds; each method runs once for each seed and split."""
    balance: Literal["undersample", "weights"] = "weights"
    """Whether an epoch draws classes equally, or the loss weights them."""
    weight_power: float = Field(default=1.0, ge=0, le=1)
    """With `weights`, a class weighs its share of the examples to the minus this power."""
    per_patient_class: PositiveInt = 300
    """The most beats that an epoch draws from one class of one patient."""

    @model_validator(mode="after")
    def _splits_are_possible(self) -> Self:
        if self.test_records and (self.splits > 1 or self.cross_validate):
            raise ValueError("test_records make one split; use seeds to repeat it")
        if (self.further_tests or self.validation_records) and not self.test_records:
            raise ValueError("further_tests and validation_records need test_records")
        if self.cross_validate and self.splits < 2:
            raise ValueError("cross_validate needs at least 2 splits")
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nobody to train on")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        return self


class Stretching(Section):
    factors: list[Annotated[float, Field(ge=0.5, le=2)]] = [0.6, 0.8, 1.0, 1.25, 1.6]
    """Factors by which networks' test beats are stretched in time."""
    per_patient_class: PositiveInt = 100
    """The most test beats stretched from one class of one patient."""


class Scoring(Section):
    resamples: int = Field(default=2000, ge=100)
    """Resamples of patients behind each 95% interval."""
    heart_rate_edges: tuple[PositiveFloat, PositiveFloat] = (60.0, 100.0)
    """Beats a minute that part slow, usual and fast hearts."""
    compare: list[tuple[Name, Name]] = [("modular", "modular-no-tda"), ("best", "best-no-tda")]
    """Pairs of methods whose paired difference is reported, where both ran."""
    without: list[str] = []
    """Records, as `source/record`. A fixed test set that holds one is also scored without it."""


class Beats(Section):
    experiments: dict[Name, Experiment] = Field(min_length=1)
    """Experiments by name."""
    networks: dict[Name, BeatNetwork] = {}
    """Methods that the training loop fits, on a GPU if there is one."""
    sequence_networks: dict[Name, SequenceNetwork] = {}
    """Methods that read sequences of beats from up to two leads. They do the `aami` task."""
    holter_networks: dict[Name, HolterNetwork] = {}
    """Sequence networks that also name rhythms, as the packaged model does."""
    finetuned: dict[Name, Finetuned] = {}
    """Methods that start from the packaged model or another. They do the `aami` task."""
    baselines: dict[Name, Baseline] = {}
    """Methods that scikit-learn fits."""
    training: Training = Training()
    """How networks are trained."""
    autoencoder_training: Training = Training()
    """How a network's autoencoder is first fitted, to the training patients' normal beats."""
    stretching: Stretching = Stretching()
    """The test of slow and fast hearts."""
    scoring: Scoring = Scoring()
    """How predictions become scores."""

    @property
    def methods(self) -> dict[str, BeatNetwork | SequenceNetwork | Finetuned | Baseline]:
        sequences = self.holter_networks | self.sequence_networks
        return {**sequences, **self.finetuned, **self.networks, **self.baselines}

    @model_validator(mode="after")
    def _methods_are_distinct(self) -> Self:
        methods = [*self.networks, *self.sequence_networks, *self.holter_networks, *self.baselines]
        methods += self.finetuned
        tests = [name for one in self.experiments.values() for name in one.further_tests]
        refuse_repeats(methods)
        refuse_repeats([*self.experiments, *tests])
        if not methods:
            raise ValueError("name at least one network or baseline")
        return self
