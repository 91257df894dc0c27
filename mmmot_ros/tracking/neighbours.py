"""Find the positions near other positions, in time that grows with their number, not its square."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.errors import InputError

_CELL = 5.0  # m
_MAX_PAIRS, _MAX_NEIGHBOURS = 1_000_000, 200  # in all, and further for each circle


@compiled
def sort_order(keys: Array) -> Array:
    """Return the stable order of float keys. It compiles several times faster than np.argsort."""
    order = np.arange(len(keys))
    spare = np.empty(len(keys), np.int64)
    width = 1
    while width < len(keys):
        for start in range(0, len(keys), 2 * width):
            middle, end = min(start + width, len(keys)), min(start + 2 * width, len(keys))
            left, right = start, middle
            for place in range(start, end):
                if right == end or (left < middle and keys[order[left]] <= keys[order[right]]):
                    spare[place], left = order[left], left + 1
                else:
                    spare[place], right = order[right], right + 1
        order, spare, width = spare, order, 2 * width
    return order


@compiled
def neighbours(circles: Array, points: Array) -> Array:
    """Return (circle, point) index pairs for the (M, 2) points inside (N, 3) x, y, radius circles.

    Points are binned on a grid that wraps around, so its size does not depend on their extent.
    """
    side = 1
    while side * side < 2 * len(points):
        side *= 2
    cells = np.empty(len(points), np.int64)
    starts = np.zeros(side * side + 2, np.int64)
    for m in range(len(points)):
        column, row = math.floor(points[m, 0] / _CELL), math.floor(points[m, 1] / _CELL)
        cells[m] = (row & (side - 1)) * side + (column & (side - 1))
        starts[cells[m] + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    members = np.empty(len(points), np.int64)
    for m in range(len(points)):
        members[starts[cells[m] + 1]] = m
        starts[cells[m] + 1] += 1

    room = 8 * len(circles)
    while True:
        pairs = np.empty((room + 1, 2), np.int64)
        count = _search(circles, points, members, starts, side, pairs)
        if count <= room:
            return pairs[:count]
        if room > _MAX_PAIRS + _MAX_NEIGHBOURS * len(circles):
            raise InputError("too many boxes lie on top of each other to be tracked")
        room *= 3


@compiled
def _search(
    circles: Array, points: Array, members: Array, starts: Array, side: int, pairs: Array
) -> int:
    """Fill in the pairs and return their number, stopping early if there is no room for more."""
    count = 0
    for n in range(len(circles)):
        x, y, radius = circles[n, 0], circles[n, 1], circles[n, 2]
        left, bottom = math.floor((x - radius) / _CELL), math.floor((y - radius) / _CELL)
        right = min(math.floor((x + radius) / _CELL) + 1, left + side)
        for row in range(bottom, min(math.floor((y + radius) / _CELL) + 1, bottom + side)):
            column = left
            while column < right:  # one run of cells, or two where the grid wraps
                first = column & (side - 1)
                length = min(right - column, side - first)
                cell = (row & (side - 1)) * side + first
                column += length
                for k in range(starts[cell], starts[cell + length]):
                    m = members[k]
                    pairs[count, 0], pairs[count, 1] = n, m
                    count += (points[m, 0] - x) ** 2 + (points[m, 1] - y) ** 2 <= radius**2
                    if count == len(pairs):
                        return count
    return count
