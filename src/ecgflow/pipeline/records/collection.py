"""Loaded records or strips as a sequence, and what a model needs of them."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from ecgflow.cache.entry import BEAT_INPUTS
from ecgflow.cache.load import BeatSet
from ecgflow.config.schema import unknown
from ecgflow.data.annotations import AAMI_SYMBOLS
from ecgflow.errors import EcgflowError
from ecgflow.holter.plot import new_axes
from ecgflow.learning.splits import random_split
from ecgflow.pipeline.records.record import Record, Strip, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ecgflow.pipeline.records.datasets import BeatDataset, StripDataset
    from ecgflow.pipeline.records.folds import PatientFolds

Item = TypeVar("Item", Record, Strip)
_MOST_PLOTTED = 4


class Examples(NamedTuple):
    """A row an example, named as scikit-learn's arguments are. `groups` are the patients."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray


class _Collection(Generic[Item]):
    """Index it by position or name for one item; by a slice, list or mask for a collection."""

    noun: str

    def __init__(self, title: str, items: Iterable[Item]) -> None:
        self.title = title
        self._items: list[Item] = list(items)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __contains__(self, key: object) -> bool:
        return key in (self._by_name if isinstance(key, str) else self._items)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._named(key)
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise IndexError(f"{key} is no position among {len(self)}; give a name as text")
            return self._items[key]
        if isinstance(key, slice):
            return self._part(self._items[key])
        keys = list(key)
        if np.asarray(keys).dtype == bool:
            keys = list(np.arange(len(self))[keys])
        return self._part([self[one] for one in keys])

    @property
    def patients(self) -> list[str]:
        """Each person once."""
        return sorted({item.patient for item in self})

    @property
    def simulated(self) -> bool:
        """Whether any is simulated, so that results support no claim."""
        return any(item.simulated for item in self)

    @property
    def citation(self) -> str:
        """Whom to credit, one work a line."""
        works = (work for item in self for work in item.source.citation.splitlines())
        return "\n".join(dict.fromkeys(works))

    @property
    def table(self) -> pd.DataFrame:
        """A row each, by id: `patient`, `fs`, `seconds`, and the labels."""
        rows = {item.id: self._row(item) for item in self}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("id")

    def split(self, test: float = 0.2, seed: int = 0) -> tuple[Self, Self]:
        """Training and test collections. `test` is a fraction of the patients, drawn by `seed`."""
        drawn = random_split(self.patients, {}, 0, test, seed)
        if not (0 < test < 1 and drawn.train):
            raise EcgflowError("`test` is a fraction that leaves a patient on each side.")
        tested = np.isin([item.patient for item in self], drawn.test)
        return self[~tested], self[tested]

    def folds(self, n_splits: int = 5) -> "PatientFolds":
        """A scikit-learn `cv=` for the rows of `arrays()`, which tests each patient once."""
        from ecgflow.pipeline.records.folds import PatientFolds

        return PatientFolds(n_splits, self._groups())

    def plot(self, start: float = 0, seconds: float = 10) -> list["Axes"]:
        """Draw that stretch of the first four; index the collection to see others."""
        shown = self._some()[:_MOST_PLOTTED]
        axes = new_axes([len(item.leads) for item in shown])
        return [item.plot(start, seconds, ax) for item, ax in zip(shown, axes, strict=True)]

    def __repr__(self) -> str:
        size = f"{counted(len(self), self.noun)} of {counted(len(self.patients), 'patient')}"
        mark = "; simulated data, which supports no claim" if self.simulated else ""
        return f"<{type(self).__name__} {self.title}: {size}{mark}>"

    def _row(self, item: Item) -> dict[str, Any]:
        return {"patient": item.patient, "fs": item.fs, "seconds": item.seconds}

    def _groups(self) -> np.ndarray:
        return np.array([item.patient for item in self._some()], object)

    def _some(self) -> list[Item]:
        if not self._items:
            raise EcgflowError(f"The selection holds no {self.noun}.")
        return self._items

    def _part(self, items: list[Item]) -> Self:
        part = copy(self)
        part.title, part._items = f"from {self.title.removeprefix('from ')}", items
        vars(part).pop("_by_name", None)
        return part

    @cached_property
    def _by_name(self) -> dict[str, dict[str, Item]]:
        found: dict[str, dict[str, Item]] = {}
        for item in self:
            for key in (item.name, item.id):
                found.setdefault(key, {})[item.id] = item
        return found

    def _named(self, name: str) -> Item:
        if name not in self._by_name:
            raise KeyError(unknown(self.noun, name, list(self._by_name)))
        if len(found := self._by_name[name]) > 1:
            raise KeyError(f"{name} is in several sources: give {' or '.join(found)}")
        return next(iter(found.values()))


class Records(_Collection[Record]):
    """Recordings with labelled beats. `beats`, `arrays`, `dataset` and `folds` share their order.

    Example::

        train, test = ecgflow.load("mitdb:ds1").split(test=0.2)
        X, y, patients = train.arrays()
        batches = DataLoader(train.dataset(), batch_size=128, shuffle=True)
    """

    noun = "record"
    classes = tuple(AAMI_SYMBOLS)
    """The AAMI classes, in the order in which `dataset` numbers them."""

    @property
    def beats(self) -> pd.DataFrame:
        """Every record's `beats`, with its id as `record`, and its `patient`."""
        tables = (one.beats.assign(record=one.id, patient=one.patient) for one in self._some())
        return pd.concat(tables, ignore_index=True)

    def arrays(self, name: str = "window") -> Examples:
        """A row for each beat, in memory: `X` as float32, its AAMI label and its patient.

        Args:
            name: One of the arrays that the studies train on, which the first call builds on disk:
                `window` (beats, leads, 400), `features` (beats, `feature_names`), `betti` or
                `spectrum`.
        """
        beats = self._beat_set(name)
        inputs = beats.arrays(beats.table, [name])[name].astype(np.float32, copy=False)
        return Examples(inputs, self.beats["label"].to_numpy(str), self._groups())

    @property
    def feature_names(self) -> list[str]:
        """The columns of `arrays("features")`."""
        return list(self._labelled()[0].cache().meta["feature_names"])

    def dataset(self, name: str = "window") -> "BeatDataset":
        """A torch `Dataset` of `arrays(name)`, read from disk, with positions in `classes`."""
        from ecgflow.pipeline.records.datasets import BeatDataset

        targets = pd.Index(self.classes).get_indexer(self.beats["label"])
        return BeatDataset(self._beat_set(name), name, targets, self.classes)

    def _row(self, item: Record) -> dict[str, Any]:
        labels = item.beats["label"]
        return super()._row(item) | {name: int((labels == name).sum()) for name in self.classes}

    def _groups(self) -> np.ndarray:
        return np.repeat(super()._groups(), [len(one.beats) for one in self._labelled()])

    def _labelled(self) -> list[Record]:
        for one in self._some():
            if not one.source.beat_labels:
                raise EcgflowError(f"{one.id} has no beat labels: use its `signal` and `rhythms`.")
        return self._items

    def _beat_set(self, name: str) -> BeatSet:
        if name not in BEAT_INPUTS:
            raise EcgflowError(f"The arrays of beats are {', '.join(BEAT_INPUTS)}.")
        if len({one.id for one in self}) < len(self):
            raise EcgflowError("The selection holds a record twice; repeat rows of `arrays()`.")
        return BeatSet(one.cache().folder for one in self._labelled())


class Strips(_Collection[Strip]):
    """Short ECGs that are labelled as a whole, each with any number of labels.

    Example::

        strips = ecgflow.load("ptb-xl:standard")
        train = strips[strips.table["partition"] == "train"]
        X, y, patients = train.arrays("diagnosis")
    """

    noun = "strip"

    def __init__(self, title: str, items: Sequence[Strip]) -> None:
        super().__init__(title, items)
        # A part keeps them all, so that training and test have the same columns.
        self._classes = sorted(frozenset().union(*(strip.labels for strip in items)))

    def classes(self, label_set: str = "") -> list[str]:
        """The labels that were loaded, as `set:class`: all, or those of one set."""
        sets = [name.partition(":")[0] for name in self._classes]
        if label_set and label_set not in sets:
            raise EcgflowError(f"The sets of labels are {', '.join(dict.fromkeys(sets))}.")
        return [c for c, own in zip(self._classes, sets, strict=True) if label_set in ("", own)]

    def arrays(self, label_set: str = "") -> Examples:
        """Strips by leads by samples; whether each has each of `classes(label_set)`; patients."""
        if len({strip.stored.shape for strip in self._some()}) > 1:
            raise EcgflowError("These strips differ in length: use `dataset()`, or each `signal`.")
        inputs = np.stack([strip.stored.T for strip in self], dtype=np.float32)
        return Examples(inputs, self._targets(label_set), self._groups())

    def dataset(self, label_set: str = "") -> "StripDataset":
        """A torch `Dataset` of `arrays(label_set)`, read from disk, with targets of 0.0 or 1.0."""
        from ecgflow.pipeline.records.datasets import StripDataset

        signals = [strip.stored for strip in self._some()]
        return StripDataset(signals, self._targets(label_set), self.classes(label_set))

    def _row(self, item: Strip) -> dict[str, Any]:
        labels = " ".join(sorted(item.labels))
        return super()._row(item) | {"partition": item.partition, "labels": labels}

    def _targets(self, label_set: str) -> np.ndarray:
        classes = self.classes(label_set)
        return np.array([[name in strip.labels for name in classes] for strip in self])
