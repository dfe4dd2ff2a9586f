"""The options of the anomaly study and its monitor."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ecgflow.config.schema import Fraction, ImportPath, Name, Section, Training, refuse_repeats

Seeds = Annotated[list[NonNegativeInt], Field(min_length=1)]


class Corruption(Section):
    bumps: NonNegativeFloat = 0.0
    """Height of the smooth random waves added to an input, in the units of the beats."""
    noise: NonNegativeFloat = 0.0
    """Deviation of the white noise added to it."""
    warp: NonNegativeFloat = 0.0
    """Deviation of the logarithm of the speed at which its parts are replayed."""
    drift: NonNegativeFloat = 0.0
    """Height of a baseline added to input and target alike, so that it is no anomaly."""
    ectopy: bool = False
    """With `context`, whether early beats and other people's shapes are written into an input."""


class AutoencoderTraining(Training):
    """Without batch normalisation, a batch may be one beat."""

    batch_size: PositiveInt = 64


class Autoencoder(Section):
    model: ImportPath
    """Import path of a `torch.nn.Module` that takes `(length, **params)`, and rebuilds beats."""
    params: dict[str, Any] = {}
    """Arguments of its constructor."""
    training: AutoencoderTraining = AutoencoderTraining()
    """How it is trained, on summed absolute error."""
    per_epoch: int | None = Field(default=None, ge=2)
    """The most beats that an epoch draws."""
    seeds: Seeds | None = None
    """In place of the experiment's, for a slow method."""
    corruption: Corruption = Corruption()
    """What is done to training inputs, each at a random strength up to the one given."""
    band: tuple[PositiveFloat, PositiveFloat] | None = None
    """Widths, in samples, of two Gaussians: the error is smoothed by the first, and its trend under
    the second is removed. Null scores the error as it is. `context` has a score of its own."""


class Detector(Section):
    model: ImportPath
    """Import path of a scikit-learn estimator with `inverse_transform` or `score_samples`."""
    params: dict[str, Any] = {}
    """Arguments of its constructor."""


class AnomalyExperiment(Section):
    records: list[str] = Field(min_length=1)
    """A collection of cut beats, whose normal ones are split at random; or records to train on."""
    test_records: list[str] = []
    """With records, those of the other people to score."""
    validation_records: list[str] = []
    """With records, those that set the threshold. By default, each seed draws a quarter of the
    training patients."""
    adapt: bool = True
    """With records, whether a beat is judged against its own record's usual shape and timing."""
    context: bool = False
    """With `adapt`, whether methods also rebuild the neighbouring beats and 17 intervals, a lead at
    a time. A `ContextAutoencoder` is then scored by the monitor's `unusual_shape` too."""
    strips: list[str] = []
    """With `context`, sources of strips, such as `ptb-xl`. Those of their training partition whose
    labels allow only sinus beats are trained on."""
    notice_tests: dict[Name, list[str]] = {}
    """With `context`, further records to score `unusual_shape` on, each list as an experiment of
    that name. They are left out of `records`."""
    autoencoders: dict[Name, Autoencoder | None] = {}
    """Methods that the training loop fits. One set to null is passed over."""
    baselines: dict[Name, Detector | None] = {}
    """Methods that scikit-learn fits."""
    seeds: Seeds = [0]
    """Each decides a split and a training."""
    shared_patients: list[str] = []
    """Patients that a published protocol puts on both sides. Any other is refused."""
    show_restricted: bool = False
    """Whether figures may show a few beats of a source that is not marked redistributable."""

    @model_validator(mode="after")
    def _methods_are_distinct(self) -> Self:
        refuse_repeats([*self.autoencoders, *self.baselines])
        if not any([*self.autoencoders.values(), *self.baselines.values()]):
            raise ValueError("name at least one autoencoder or baseline")
        if (self.strips or self.notice_tests) and not (self.context and self.adapt):
            raise ValueError("`strips` and `notice_tests` need `context` and `adapt`")
        return self


class Rules(Section):
    rhythm: Fraction = 0.8
    """Probability of a ventricular rhythm, over four seconds, that raises an alert."""
    rhythm_going: Fraction = 0.4
    """The probability that keeps its episode going."""
    run: Fraction = 0.95
    """Ventricular probability at which three fast beats raise an alert. More beats need less."""
    run_beat: Fraction = 0.5
    """The least probability of the last of them, and of three that keep its episode going."""
    abnormal_beat: Fraction = 0.8
    """Probability that a beat is abnormal that raises a notice."""
    sure_no_beat: Fraction = 0.97
    """Probability at which a tall deflection, being no beat, does not end a pause."""
    artefact: Fraction = 0.8
    """Probability of an artefact, over three seconds, at which the signal is lost."""
    bradycardia: float = Field(default=40, ge=20, le=100)
    """Beats a minute under which five beats raise an alert."""
    tachycardia: float = Field(default=140, ge=60, le=300)
    """Beats a minute over which 17 beats raise an alert. Nine do at 15% over it."""


class MonitorExperiment(Section):
    beat_records: list[str] = Field(min_length=1)
    """Records with beat labels, which train both networks."""
    rhythm_records: list[str] = Field(min_length=1)
    """Records with rhythm labels. Each is scored by a rhythm network trained without it."""
    alarms: list[str] = []
    """Sources of bedside alarms, each judged true or false, such as `challenge-2015`. Their
    training partition trains both networks, and the others are scored as `NAME-alarms-validation`
    and `NAME-alarms`."""
    calm_strips: list[str] = []
    """Sources of strips with no ventricular rhythm, such as `challenge-2017`. Their training
    partition shows both networks real noise."""
    tests: dict[Name, list[str]] = {}
    """Records that the final model is scored on, each list as an experiment of that name."""
    folds: int = Field(default=5, ge=2)
    """Groups of patients that `rhythm_records` is cut into."""
    seeds: Seeds = [0]
    """Training seeds."""
    speeds: list[Annotated[float, Field(ge=0.5, le=2)]] = [0.8, 1.25]
    """Speeds at which edited copies of the training records are played."""
    width: PositiveInt = 96
    """Units in a layer of either network."""
    beat_training: Training = Training(epochs=10, batch_size=512, weight_decay=0.1)
    """How the network for beats is trained."""
    rhythm_training: Training = Training(epochs=4, batch_size=512, weight_decay=0.1)
    """How the network for rhythms is trained."""
    rules: Rules = Rules()
    """The thresholds of the alerts, which are saved with the model."""


class Anomaly(Section):
    experiments: dict[Name, AnomalyExperiment] = {}
    """Experiments on single beats, by name."""
    monitors: dict[Name, MonitorExperiment] = {}
    """Experiments that train and score the monitor, by name."""
    false_alarm_rate: float = Field(default=0.01, gt=0, lt=0.5)
    """Share of validation normals above the threshold."""
    resamples: int = Field(default=1000, ge=100)
    """Resamples behind each 95% interval."""

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        tests = [name for monitor in self.monitors.values() for name in monitor.tests]
        tests += [name for one in self.experiments.values() for name in one.notice_tests]
        refuse_repeats([*self.experiments, *self.monitors, *tests])
        if not self.monitors and not self.experiments:
            raise ValueError("name an experiment or a monitor")
        return self
