"""Loaded beats and strips for torch. An example is read from its cache when it is asked for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from ecgflow.cache.load import BeatSet

Example = tuple[torch.Tensor, torch.Tensor]


class _Labelled(Dataset[Example]):
    def __init__(self, targets: torch.Tensor, classes: Sequence[str]) -> None:
        self.targets, self.classes = targets, list(classes)

    def __len__(self) -> int:
        return len(self.targets)


class BeatDataset(_Labelled):
    def __init__(
        self, beats: BeatSet, name: str, targets: np.ndarray, classes: Sequence[str]
    ) -> None:
        super().__init__(torch.tensor(targets, dtype=torch.int64), classes)
        self._beats, self._name = beats, name

    def __getitem__(self, index: int) -> Example:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Example]:
        """A `DataLoader` asks for a batch at once, which maps each record's file once."""
        rows = np.asarray(indices)
        inputs = self._beats.arrays(self._beats.table.iloc[rows], [self._name])[self._name]
        return list(zip(torch.from_numpy(inputs).float(), self.targets[rows], strict=True))


class StripDataset(_Labelled):
    def __init__(
        self, signals: list[np.ndarray], targets: np.ndarray, classes: Sequence[str]
    ) -> None:
        super().__init__(torch.tensor(targets, dtype=torch.float32), classes)
        self._signals = signals

    def __getitem__(self, index: int) -> Example:
        return torch.tensor(self._signals[index].T, dtype=torch.float32), self.targets[index]
