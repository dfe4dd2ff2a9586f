"""The strategy of `best`: a buffer and batches that are even over classes and patients."""

import numpy as np
import pandas as pd
from torch import nn

from ecgflow.learning.continual.examples import Examples
from ecgflow.learning.continual.strategy import Lesson, Strategy


class BalancedReplay(Strategy):
    """Frames of one patient are near copies, so a buffer is better spent on many patients.

    Every class of every task is drawn equally often, so the newest task has no more pull than an
    old one.

    Args:
        draws: An epoch's size, as a share of the frames that the task and the buffer have.
    """

    def __init__(self, storage: float, acquisition: float, draws: float = 0.5) -> None:
        super().__init__(storage, acquisition)
        self.draws = draws

    def begin(self, lesson: Lesson) -> list[nn.Parameter]:
        positive = (lesson.pool["labels"] == 1).cpu().numpy()
        # A frame with several classes counts for its rarest.
        rarest = (positive / positive.sum(0).clip(min=1)).argmax(1)
        task, patient = (lesson.pool[name].cpu().numpy() for name in ("task", "patient"))
        self.columns = {"group": task * positive.shape[1] + rarest, "patient": patient}
        table = pd.DataFrame(self.columns)
        odds = table.groupby(["group", "patient"]).transform("size") ** -0.5
        odds /= odds.groupby(table["group"]).transform("sum")
        self.odds = (odds / odds.sum()).to_numpy()
        return super().begin(lesson)

    def batches(self, epoch: int) -> np.ndarray:
        count = max(2, round(self.draws * len(self.odds)))
        return self.lesson.in_batches(self.lesson.rng.choice(len(self.odds), count, p=self.odds))

    def keep(self) -> tuple[np.ndarray, Examples]:
        """Classes take turns, and within a class so do patients."""
        table = pd.DataFrame(self.columns).iloc[self.lesson.rng.permutation(self.lesson.new)]
        for turns in (["group", "patient"], ["group"]):
            turn = table.groupby(turns).cumcount().to_numpy()
            table = table.iloc[np.argsort(turn, kind="stable")]
        return table.index.to_numpy(copy=True)[: self.quota], {}
