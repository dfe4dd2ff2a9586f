"""How alike tasks are, judged by CLOPS's storage scores, and the orders that follow."""

import numpy as np
import pandas as pd

STORAGE = "storage.parquet"
"""In a run's folder: each training frame's `task`, `cache`, `frame`, `lead` and `score`."""


def task_similarity(storage: pd.DataFrame) -> pd.DataFrame:
    """One minus the Hellinger distance between Gaussians fitted to each task's scores."""
    fitted = storage.groupby("task", sort=False)["score"].agg(["mean", "var"])
    mean, variance = fitted["mean"].to_numpy(), fitted["var"].to_numpy().clip(min=1e-30)
    summed = np.add.outer(variance, variance)
    overlap = np.sqrt(2 * np.sqrt(np.outer(variance, variance)) / summed)
    overlap *= np.exp(-(np.subtract.outer(mean, mean) ** 2) / (4 * summed))
    return pd.DataFrame(1 - np.sqrt((1 - overlap).clip(min=0)), fitted.index, fitted.index)


def curriculum(storage: pd.DataFrame, easy_first: bool) -> list[str]:
    """Start at the easiest or hardest task, and go on to the most similar that is left."""
    ease, alike = storage.groupby("task")["score"].mean(), task_similarity(storage)
    order = [ease.idxmax() if easy_first else ease.idxmin()]
    while len(order) < len(alike):
        order.append(alike[order[-1]].drop(order).idxmax())
    return order
