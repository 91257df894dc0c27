"""Make training's batches, on the processor's spare cores."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from torch.utils.data import DataLoader, Dataset

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import CELL
from mmmot_ros.detection.network import GROUP_OF_LABEL, GROUPS
from mmmot_ros.networks.stages import padded
from mmmot_ros.training.detector.crops import SIDE, Crop

GROUP = np.array(GROUP_OF_LABEL)
_Made = TypeVar("_Made")


class Batch(NamedTuple):
    """Crops, stacked."""

    features: Array  # of all their cells, padded
    indices: Array  # of those cells, on grids that follow each other
    heat: Array  # (crops, SIDE, SIDE, GROUPS) as it should be predicted
    corners: Array  # (crops, 2)
    points: Array
    starts: Array  # (crops, SIDE * SIDE + 1) into those
    boxes: Array
    classes: Array
    owners: Array  # each box's crop


def stacked(crops: Sequence[Crop]) -> Batch:
    """Return crops as one batch."""
    cells = [crop.cells for crop in crops]
    offsets = np.cumsum([0, *(len(own.points) for own in cells[:-1])], dtype=np.int32)
    return Batch(
        padded(np.concatenate([own.features for own in cells]), 2048),
        np.concatenate([own.indices + n * SIDE**2 for n, own in enumerate(cells)]),
        np.stack([_heatmap(crop.boxes, GROUP[crop.classes], crop.corner) for crop in crops]),
        np.array([crop.corner for crop in crops]),
        np.concatenate([own.points for own in cells]),
        np.stack([own.starts for own in cells]) + offsets[:, None],
        np.concatenate([crop.boxes for crop in crops]),
        np.concatenate([crop.classes for crop in crops]),
        np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops]),
    )


@compiled
def _heatmap(boxes: Array, groups: Array, corner: Array) -> Array:
    heat = np.zeros((SIDE, SIDE, GROUPS), np.float32)
    for n in range(len(boxes)):
        u, v = (boxes[n, 0] - corner[0]) / CELL, (boxes[n, 1] - corner[1]) / CELL
        column, row = math.floor(u), math.floor(v)
        cos, sin = math.cos(boxes[n, 6]), math.sin(boxes[n, 6])
        along, across = 0.7 + 0.22 * boxes[n, 3], 0.7 + 0.22 * boxes[n, 4]  # spreads, in cells
        for r in range(max(row - 9, 0), min(row + 10, SIDE)):
            for c in range(max(column - 9, 0), min(column + 10, SIDE)):
                du, dv = c + 0.5 - u, r + 0.5 - v
                squared = ((cos * du + sin * dv) / along) ** 2 + (
                    (cos * dv - sin * du) / across
                ) ** 2
                value = 1.0 if (r, c) == (row, column) else min(math.exp(-squared / 2), 0.99)
                heat[r, c, groups[n]] = max(heat[r, c, groups[n]], value)
    return heat


class _Seeded(Dataset[Any]):
    def __init__(self, make: Callable[[np.random.Generator], Any], seed: Sequence[int]) -> None:
        self._make, self._seed = make, seed

    def __getitem__(self, number: int) -> Any:
        return self._make(np.random.default_rng([*self._seed, number]))


def made_ahead(
    make: Callable[[np.random.Generator], _Made], seed: Sequence[int], numbers: range, workers: int
) -> Iterator[_Made]:
    """Yield what a function makes for each number. That does not depend on the count of workers.

    Arrays come as tensors if they are fields of a named tuple, so that no pipe has to carry them.
    """
    context = "fork" if workers else None  # which shares the scans
    yield from DataLoader(
        _Seeded(make, seed),
        None,
        sampler=numbers,
        num_workers=workers,
        multiprocessing_context=context,
    )
