"""Every option, with its type, default and meaning. Holds no logic that a result depends on."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
ImportPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")]
Fraction = Annotated[float, Field(ge=0, lt=1)]
BeatInput = Literal["window", "betti", "spectrum", "features"]


def unknown(what: str, name: str, known: list[str]) -> str:
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0)
    return f"unknown {what} '{name}'" + (f"; the nearest is '{nearest[0]}'" if nearest else "")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", str(key), list(cls.model_fields)))
        return values


class Source(Section):
    title: str
    """The database's name."""
    url: str = ""
    """The folder at the publisher that holds `SHA256SUMS.txt`."""
    version: Name
    """The publisher's version."""
    licence: str
    """The terms of use."""
    citation: str
    """Whom to credit."""
    redistributable: bool = False
    """Whether its files and caches may go to a DVC remote or into MLflow."""
    simulated: bool = False
    """Whether the simulator writes it. Results from it are marked, and support no claim."""
    beat_labels: bool = True
    """Whether its annotations label beats. If not, its caches hold frames and rhythms alone."""
    same_patient: dict[str, str] = {}
    """For each further record of one person, that person's first record."""
    sets: dict[Name, list[str]] = {}
    """Named lists of records; `*` and `[…]` match as in a shell."""
    exclude: dict[str, str] = {}
    """Records to leave out, each with the reason."""


class Simulation(Section):
    patients: int = Field(default=20, ge=1, le=9999)
    """Simulated patients, one record each."""
    minutes: float = Field(default=4.0, ge=0.5, le=2880)
    """Length of each record."""
    seed: NonNegativeInt = 0
    """Decides every patient's heart, rhythm and noise."""


class Data(Section):
    sources: dict[Name, str | list[str]]
    """Catalog entries to fetch and cache, each with `all`, a set's name or a list of records."""
    exclude: dict[str, str] = {}
    """Records to leave out, as `source/record: reason`. The report lists them."""
    catalog: dict[Name, dict[str, Any]] = {}
    """Entries to add to the catalog, or fields to change in one."""
    simulation: Simulation = Simulation()
    """The cohort of simulated sources."""


class Features(Section):
    leads: list[list[str]] = Field(default=[["MLII", "II", "ECG1", "ECG"]], min_length=1)
    """For each lead to keep, names in order of preference. If a record has none of them, its first
    unused voltage signal is taken, and the report says so."""
    rate: int = Field(default=200, ge=100, le=1000)
    """Samples a second after resampling."""
    baseline_wavelet: str = Field(default="db4", pattern=r"^db([1-9]|10)$")
    """The Daubechies wavelet whose approximation below about 0.4 Hz is the baseline."""
    band: tuple[Annotated[float, Field(ge=0.05)], PositiveFloat] = (0.05, 50.0)
    """Edges of the zero-phase FIR band-pass, in Hz."""
    kalman_ratio: PositiveFloat | None = 4.0
    """Process over measurement variance of the Kalman smoother; lower is smoother, null is off."""
    window_beats: Literal[1, 3, 5, 7] = 3
    """Beats in a window; the central one gives the label."""
    window_samples: int = Field(default=400, ge=128, le=4096)
    """Points that each window is interpolated to."""
    betti_levels: int = Field(default=100, ge=16, le=1000)
    """Levels of each Betti curve."""
    betti_convention: Literal["components", "paper"] = "components"
    """`components` counts every bar, over the window's range; `paper` counts finite bars, over
    their range."""
    spectrum_bins: int = Field(default=64, ge=1, le=64)
    """Fourier magnitudes kept, from one cycle a window upward."""
    frame_seconds: float = Field(default=4.0, ge=0.1)
    """Length of the fixed frames that carry rhythm labels."""

    @model_validator(mode="after")
    def _band_fits_rate(self) -> Self:
        if not self.band[0] < self.band[1] < self.rate / 2:
            raise ValueError(f"band must rise and end below half the rate, {self.rate / 2:g} Hz")
        return self


class Training(Section):
    epochs: PositiveInt = 12
    """Passes over the drawn examples; a checkpoint follows each."""
    batch_size: int = Field(default=128, ge=2)
    """Examples in a step."""
    optimizer: Literal["adamw", "adadelta"] = "adamw"
    """The update rule."""
    learning_rate: PositiveFloat = 0.003
    """The first epoch's step size."""
    schedule: Literal["cosine", "constant"] = "cosine"
    """How the step size falls over the epochs."""
    weight_decay: float = Field(default=0.01, ge=0)
    """The optimizer's weight decay."""
    max_gradient_norm: PositiveFloat | None = None
    """Gradients longer than this are shortened to it."""
    fade_dropout: bool = False
    """Whether dropout falls linearly to zero over the epochs."""
    keep: Literal["last", "best"] = "last"
    """Which epoch's weights to keep. `best` is the lowest validation loss, if there is one."""


class Network(Section):
    model: ImportPath
    """Import path of a `torch.nn.Module`."""
    params: dict[str, Any] = {}
    """Arguments of its constructor."""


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


class SequenceNetwork(Section):
    model: ImportPath
    """Import path of a `torch.nn.Module` that labels every beat of a sequence."""
    params: dict[str, Any] = {}
    """Arguments of its constructor."""
    training: SequenceTraining = SequenceTraining()
    """As `beats.training`, where an example is a sequence. Its own defaults: 8 epochs, batches of
    32, a learning rate of 0.0015, weight decay 0.3, and gradients of norm 1 at most."""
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
    its confidence. A cross-validated experiment reports the ones that fit."""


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
    """Share of patients for validation, in a random split."""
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
        if self.further_tests and not self.test_records:
            raise ValueError("further_tests need test_records")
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
    networks: dict[Name, Network] = {}
    """Methods that the training loop fits, on a GPU if there is one."""
    sequence_networks: dict[Name, SequenceNetwork] = {}
    """Methods that read sequences of beats from up to two leads. They do the `aami` task."""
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

    @model_validator(mode="after")
    def _methods_are_distinct(self) -> Self:
        methods = [*self.networks, *self.sequence_networks, *self.baselines]
        tests = [name for one in self.experiments.values() for name in one.further_tests]
        for names in (methods, [*self.experiments, *tests]):
            if twice := {name for name in names if names.count(name) > 1}:
                raise ValueError(f"the name {min(twice)} is used twice")
        if not methods:
            raise ValueError("name at least one network or baseline")
        return self


class Compute(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if there is one, and insists on it in a job that asked for one."""
    cuda_graphs: bool = True
    """Whether a GPU replays the training step as a graph. Turn off for a step that branches."""
    threads: PositiveInt = 1
    """CPU threads of a training job. Scores repeat exactly for the same number."""
    downloads: int = Field(default=4, ge=1, le=32)
    """Files fetched at once from a source."""
    records_per_job: PositiveInt = 32
    """The most records in a shard of the feature stage."""
    runs_per_job: PositiveInt = 3
    """The most trainings packed into a job."""
    memory_mb: PositiveInt = 4000
    """Memory that a cluster job first asks for; doubled at each retry."""
    minutes: PositiveInt = 60
    """Time that a cluster job first asks for; doubled at each retry."""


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
    beats: Beats
    """The beat-classification study."""
    compute: Compute = Compute()
    """Resources. They are in no key, so changing them reruns nothing."""
