"""Stretches of time, as rows of start and end. A start is inside its stretch and an end is not."""

import numpy as np

PAUSE_SECONDS = 2.0


def no_stretches() -> np.ndarray:
    return np.empty((0, 2))


def merged(*stretches: np.ndarray, gap: float = 0.0) -> np.ndarray:
    """The union, sorted; stretches that lie `gap` or less apart become one."""
    rows = np.vstack([no_stretches(), *stretches])
    rows = rows[rows[:, 1] > rows[:, 0]]
    if not len(rows):
        return rows
    rows = rows[rows[:, 0].argsort()]
    ends = np.maximum.accumulate(rows[:, 1])
    apart = rows[1:, 0] > ends[:-1] + gap
    return np.column_stack([rows[np.r_[True, apart], 0], ends[np.r_[apart, True]]])


def without(stretches: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """What is left of `stretches` outside `holes`, sorted."""
    between = np.r_[-np.inf, merged(stretches).ravel(), np.inf].reshape(-1, 2)
    return merged(between, holes).ravel()[1:-1].reshape(-1, 2)


def within(stretches: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time lies in one of the `stretches`, which are sorted and do not overlap."""
    return np.searchsorted(stretches.ravel(), times, "right") % 2 == 1


def touched(stretches: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether any of the sorted `stretches` reaches between each start and its end."""
    begun = np.searchsorted(stretches[:, 0], ends, "right")
    return np.asarray(begun > np.searchsorted(stretches[:, 1], starts, "right"))
