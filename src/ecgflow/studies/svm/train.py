"""The study inside the workflow: waves from caches, and a run folder for each part."""

import numpy as np

from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import BeatSet, RecordCache
from ecgflow.config.svm import WaveExperiment
from ecgflow.errors import EcgflowError
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.signal.windows import sample_around
from ecgflow.studies.svm.analysis import analyse
from ecgflow.studies.svm.metrics import run_metrics
from ecgflow.studies.svm.plan import SIGNIFICANCE
from ecgflow.studies.svm.waves import WaveSet, name_of_rest


def train(run: Run, recorder: Recorder) -> None:
    table, details = analyse(run.method, load_waves(run), run.settings["protocol"], run.seed)
    metrics = {} if run.method == SIGNIFICANCE else run_metrics(table)
    recorder.save_result(table, metrics, **details)


def load_waves(run: Run) -> WaveSet:
    experiment, first = run.settings["experiment"], run.entries[0]
    try:
        return _table(first, experiment) if first.reader else _beats(run.entries, experiment)
    except EcgflowError as error:
        raise EcgflowError(f"In experiment {run.experiment}: {error}") from None


def _sides(
    labels: np.ndarray, experiment: WaveExperiment
) -> tuple[np.ndarray, np.ndarray, tuple[str, str]]:
    """Which examples are used, which are positive, and the classes' names."""
    positive = np.isin(labels, experiment.positive)
    used = positive | np.isin(labels, experiment.negative or labels)
    other = experiment.negative[0] if experiment.negative else name_of_rest(labels, positive)
    return used, positive, (other, experiment.positive[0])


def _table(entry: CacheEntry, experiment: WaveExperiment) -> WaveSet:
    cache = RecordCache(entry.folder)
    held = {file.stem for file in entry.folder.glob("*.npy")}
    if missing := {"waves", "people"} - held:
        raise EcgflowError(f"The reader of {entry.source} gives no `{min(missing)}`.")
    used, positive, classes = _sides(cache["labels"].astype(str), experiment)
    timed = "milliseconds" in held
    return WaveSet(
        waves=np.array(cache["waves"][used], float),
        positive=positive[used],
        people=np.char.add(f"{entry.source}/", cache["people"][used].astype(str)),
        classes=classes,
        positions=np.array(cache["milliseconds"]) if timed else None,
        axis_title="Time (ms)" if timed else "Feature",
        **{name: np.array(cache[name][used]) for name in held & {"channels", "development"}},
    )


def _beats(entries: list[CacheEntry], experiment: WaveExperiment) -> WaveSet:
    """The same beats for every method and seed, from the first lead, in mV."""
    beats = BeatSet(entry.folder for entry in entries)
    used, positive, classes = _sides(beats.table["symbol"].to_numpy(str), experiment)
    shuffled = beats.table.assign(positive=positive)[used].sample(frac=1, random_state=0)
    rows = shuffled.groupby(["patient", "positive"]).head(experiment.beats_per_patient).sort_index()
    seconds = np.linspace(-experiment.seconds_before, experiment.seconds_after, experiment.points)
    waves = np.empty((len(rows), len(seconds)))
    for record, places in rows.groupby("record").indices.items():
        cache = beats.caches[record]
        rate = cache.meta["rate"]
        peaks = rows["sample"].to_numpy()[places] * rate / cache.meta["fs"]
        offsets = np.tile(seconds * rate, (len(peaks), 1))
        waves[places] = sample_around(np.array(cache["signal"][:, 0]), peaks, offsets)
    people, title = rows["patient"].to_numpy(str), "Time from the R peak (ms)"
    return WaveSet(waves, rows["positive"].to_numpy(), people, classes, 1000 * seconds, title)
