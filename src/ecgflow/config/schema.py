"""The options that studies share. This folder holds no logic that a result depends on."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic.fields import FieldInfo

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
ImportPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")]
Fraction = Annotated[float, Field(ge=0, lt=1)]


def unknown(what: str, name: str, known: list[str]) -> str:
    spelt = {one.lower(): one for one in known}
    nearest = [spelt[one] for one in get_close_matches(name.lower(), spelt, n=1, cutoff=0)]
    return f"unknown {what} '{name}'" + (f"; the nearest is '{nearest[0]}'" if nearest else "")


def refuse_repeats(names: list[str]) -> None:
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"the name {min(twice)} is used twice")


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


def section_in(field: FieldInfo) -> type[Section] | None:
    """The section that a field holds, whether or not it may be null."""
    kinds = get_args(field.annotation)
    kind = kinds[0] if type(None) in kinds else field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None


class Source(Section):
    title: str
    """The database's name."""
    url: str | list[str] = ""
    """The folder at the publisher that holds the files, or several to try in order, with the
    publisher's own last. Without one, nothing is fetched."""
    checksums: dict[str, str] = {}
    """Each file's SHA-256, if the publisher has no `SHA256SUMS.txt`."""
    archive: str = ""
    """A zip file in that folder whose members are the files."""
    unpacker: str = Field(default="", pattern=r"^(\w+(\.\w+)+)?$")
    """For an `archive` of another kind: the import path of a function of the archive, a folder and
    file names, which writes those files there."""
    reader: str = Field(default="", pattern=r"^(\w+(\.\w+)+)?$")
    """For a source that is no set of WFDB records: the import path of a function from its folder
    and file names to the arrays of its one cache."""
    tables: list[str] = []
    """Files that describe the others. They are always fetched, and first."""
    grouper: str = Field(default="", pattern=r"^(\w+(\.\w+)+)?$")
    """For a `reader` whose files are chosen through `tables`: the import path of a function from
    the folder to named groups of files. `sets` then name groups."""
    version: Name
    """The publisher's version."""
    licence: str
    """The terms of use."""
    citation: str
    """Whom to credit, one work a line."""
    redistributable: bool = False
    """Whether its files and caches may go to a DVC remote or into MLflow."""
    simulated: bool = False
    """Whether it is simulated. Results from it are marked, and support no claim."""
    beat_labels: bool = True
    """Whether its annotations label beats. If not, its caches hold frames and rhythms alone."""
    same_patient: dict[str, str] = {}
    """For each further record of one person, that person's first record."""
    sets: dict[Name, list[str]] = {}
    """Named lists of records, or of files for a `reader`; `*` and `[…]` match as in a shell."""
    exclude: dict[str, str] = {}
    """Records to leave out, each with the reason."""

    @property
    def addresses(self) -> list[str]:
        return self.url if isinstance(self.url, list) else [self.url] if self.url else []


class Simulation(Section):
    patients: int = Field(default=20, ge=1, le=9999)
    """Simulated patients, one record each."""
    minutes: float = Field(default=4.0, ge=0.5, le=2880)
    """Length of each record."""
    seed: NonNegativeInt = 0
    """Decides every patient's heart, rhythm and noise."""
    emergencies: bool = False
    """Whether each record has one sustained ventricular tachycardia, fibrillation or pause."""


CohortColumn = Literal["file", "patient", "set", "rate", "lead", "unit", "annotations", "label"]


class Cohort(Section):
    sheet: Path
    """A CSV or xlsx file with a row for each recording, and the columns `file` and `patient`."""
    folder: Path | None = None
    """Where the sheet's file names start from; by default, the sheet's own folder."""
    columns: dict[CohortColumn, str] = {}
    """The title of each column that has another, as `patient: MRN`. An empty one ignores it."""
    rate: PositiveFloat | None = None
    """In Hz, for text files whose row gives none. It never overrules a file's own."""
    lead: str = ""
    """The one lead to read, for rows that name none; by default, a file's best one or two."""
    unit: str = ""
    """For files and rows that give none: `V`, `mV`, `uV`, or the number of steps in a mV."""
    annotator: Name = "atr"
    """The suffix of WFDB annotation files."""
    rename: dict[str, str] = {}
    """Labels to read as others, in any letter case, as `PVC: V` or `AF: AFIB`."""
    frame_seconds: float | None = Field(default=None, ge=1, le=60)
    """If given, the cohort serves continual learning: each recording is cut into frames of this
    length, which take its row's `label`. Otherwise its beats are labelled."""
    label_set: Name = "rhythm"
    """What a scenario's `labels` calls the frames' labels."""
    classes: list[str] = []
    """The labels that frames may have, so that a misspelt one is reported; by default, any."""


class Data(Section):
    sources: dict[Name, str | list[str]]
    """Catalog entries to fetch and cache, each with `all`, a set's name or a list of records."""
    cohorts: dict[Name, Cohort] = {}
    """Your own recordings. Each cohort is a source of that name, and private unless `catalog`
    marks it redistributable."""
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
    optimizer: Literal["adamw", "adadelta", "muon"] = "adamw"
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


class Compute(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU if there is one, and insists on it in a job that asked for one."""
    cuda_graphs: bool = True
    """Whether a GPU replays the training step as a graph. Turn off for a step that branches."""
    threads: PositiveInt = 1
    """CPU threads of a training job. Scores repeat exactly for the same number."""
    downloads: int = Field(default=4, ge=1, le=32)
    """Connections to a host at once; sources on one host take turns."""
    records_per_job: PositiveInt = 32
    """The most records in a shard of the feature stage."""
    runs_per_job: PositiveInt = 1
    """The most trainings in a job. Of runs that take seconds, 3 to 24 count as one."""
    memory_mb: PositiveInt = 4000
    """Memory that a cluster job first asks for; doubled at each retry."""
    minutes: PositiveInt = 60
    """Time that a cluster job first asks for; doubled at each retry."""
