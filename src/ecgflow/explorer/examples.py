"""The topology of each image or signal, and the arrays from which the page draws it.

Signals and cycles are stored as differences, which compress better.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ecgflow.topology.betti import betti_curves
from ecgflow.topology.pictures import distance_field, field_loops
from ecgflow.topology.planar import Loop, diagram
from ecgflow.topology.waveforms import cloud_loops, delay_cloud, signal_pairs

TOP_LEVEL = 99
"""The page's slider has the levels `k / TOP_LEVEL`, as the caches' Betti curves do."""
# Signals are rounded first, so that all that the page says follows from the values that it draws.
_STEPS = 10 * TOP_LEVEL
_CLOUD_POINTS, _LEAST_LOOP, _MOST_LOOPS = 200, 0.02, 4
# The default lag is about 20 ms in three beats, which opens a QRS complex into a loop.
_LENGTH_TO_LAG = 128


@dataclass(frozen=True)
class ExampleTopology:
    """Each example's persistence diagram, and the sizes and arrays that the page reads."""

    diagrams: list[np.ndarray]
    about: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @classmethod
    def of_images(cls, ink: np.ndarray) -> Self:
        """`ink` is above zero where an image has any, and larger where it is darker."""
        fields = np.empty(ink.shape, np.uint8)
        loops = []
        for number, image in enumerate(ink):
            field = distance_field(image > 0)
            fields[number] = np.ceil(field * TOP_LEVEL)
            loops.append(field_loops(field))
        shades = np.ceil(ink.clip(min=0) / max(ink.max(), 1e-300) * 255).astype(np.uint8)
        return cls(
            [diagram(some) for some in loops],
            {"kind": "images", "height": ink.shape[1], "width": ink.shape[2]},
            {"shades": shades, "fields": fields, **_loop_arrays(loops, 1)},
        )

    @classmethod
    def of_signals(
        cls, signals: np.ndarray, lag: int | None = None, edges: np.ndarray | None = None
    ) -> Self:
        """Each signal is scaled to [0, 1]. Its diagram holds its finite sublevel bars.

        `lag` is the delay embedding's, in samples. For beats, `edges` are `windows.beat_edges`.
        """
        values = signals.astype(np.float64)
        values -= values.min(axis=1, keepdims=True)
        steps = np.rint(values / values.max(axis=1, keepdims=True).clip(min=1e-300) * _STEPS)
        length, levels = steps.shape[1], np.linspace(0, _STEPS, TOP_LEVEL + 1)
        lag = lag or max(1, round(length / _LENGTH_TO_LAG))
        units, pairs = steps / _STEPS, signal_pairs(steps)
        clouds = (delay_cloud(unit, lag, _CLOUD_POINTS) for unit in units)
        loops = [cloud_loops(cloud, _LEAST_LOOP)[:_MOST_LOOPS] for cloud in clouds]
        below, above = betti_curves(steps, levels), betti_curves(-steps, -levels[::-1])[:, ::-1]
        arrays = {
            "increments": np.diff(steps, prepend=0).astype(np.int16),
            "pairStarts": _starts(pairs),
            "pairSamples": np.concatenate(pairs).astype(np.uint16),
            "betti": np.stack([below, above], axis=1).astype(np.uint16),
        }
        if edges is not None:
            spans = (edges[:, 1:3] - edges[:, :1]) / (edges[:, 3:] - edges[:, :1])
            arrays["spans"] = spans.astype(np.float32)
        return cls(
            [unit[samples] for unit, samples in zip(units, pairs, strict=True)],
            {"kind": "signals", "length": length, "steps": _STEPS, "lag": lag},
            arrays | _loop_arrays(loops, _STEPS),
        )


def _starts(parts: list[Any]) -> np.ndarray:
    return np.cumsum([0, *map(len, parts)]).astype(np.uint32)


def _loop_arrays(loops: list[list[Loop]], scale: int) -> dict[str, np.ndarray]:
    every = [loop for some in loops for loop in some]
    cycles = [loop.cycle for loop in every]
    points = np.rint(np.vstack([np.empty((0, 2)), *cycles]) * scale)
    return {
        "loopStarts": _starts(loops),
        "loopLevels": diagram(every),
        "cycleStarts": _starts(cycles),
        "cycleSteps": np.diff(points, axis=0, prepend=0).astype(np.int16),
    }
