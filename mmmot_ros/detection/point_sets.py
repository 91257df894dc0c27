"""Boxes' points as the rows of one table, and the ways between those rows and their boxes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mmmot_ros.arrays import Array, compiled


class PointSets:
    """Takes (boxes, points, features) as they are, so that no shape depends on the data."""

    def __init__(self, points: Tensor) -> None:
        self.rows, self._count = points.flatten(0, 1), points.shape[1]

    def highest(self, each: Tensor) -> Tensor:
        """Return the maximum over each box's rows. Pooling is much faster than `amax` backwards."""
        rows = each.view(-1, 1, self._count, each.shape[1]).permute(0, 3, 1, 2)
        return functional.max_pool2d(rows, (1, self._count)).flatten(1)

    def informed(self, each: Tensor, whole: Tensor) -> Tensor:
        """Add each box's features to those of its rows."""
        return (each.view(-1, self._count, each.shape[1]) + whole[:, None]).flatten(0, 1)


class DistinctPointSets(PointSets):
    """Leaves out the repeats that fill up a box with few points. For float32 inference on a CPU."""

    def __init__(self, points: Tensor) -> None:
        rows, self._owners = _distinct(points.contiguous().numpy())
        self.rows, self._boxes = torch.from_numpy(rows), len(points)

    def highest(self, each: Tensor) -> Tensor:
        """Return the maximum over each box's rows."""
        return torch.from_numpy(_highest(each.numpy(), self._owners, self._boxes))

    def informed(self, each: Tensor, whole: Tensor) -> Tensor:
        """Add each box's features to those of its rows."""
        return whole.index_select(0, torch.from_numpy(self._owners)).add_(each)


@compiled
def _distinct(points: Array) -> tuple[Array, Array]:
    boxes, count, features = points.shape
    rows, owners = (
        np.empty((boxes * count, features), np.float32),
        np.empty(boxes * count, np.int64),
    )
    kept = 0
    for box in range(boxes):
        for n in range(count):
            new, owners[kept] = n == 0, box
            for k in range(features):
                rows[kept, k] = points[box, n, k]
                new |= points[box, n, k] != points[box, n - 1, k]
            kept += new
    return rows[:kept], owners[:kept]


@compiled
def _highest(each: Array, owners: Array, boxes: int) -> Array:
    highest = np.full((boxes, each.shape[1]), -np.inf, np.float32)
    for n, box in enumerate(owners):
        for k in range(each.shape[1]):
            highest[box, k] = max(highest[box, k], each[n, k])
    return highest
