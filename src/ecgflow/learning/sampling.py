"""Draw examples so that no patient or class crowds out the others."""

import numpy as np
import pandas as pd


def draw_rows(
    groups: list[np.ndarray], limit: int | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Up to `limit` members of each group, at random and in rising order."""
    limits = np.broadcast_to(limit, len(groups))
    drawn = [rng.permutation(group)[:most] for group, most in zip(groups, limits, strict=True)]
    return np.sort(np.concatenate(drawn))


def groups_of(rows: pd.DataFrame, *columns: str) -> list[np.ndarray]:
    return list(rows.groupby(list(columns)).indices.values())
