"""Image rectangles, as left, top, right and bottom."""

import numpy as np

from mmmot_ros.arrays import Array, compiled


@compiled
def _shared(a: Array, b: Array) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    return max(width, 0.0) * max(height, 0.0)


@compiled
def overlap(a: Array, b: Array) -> float:
    """Return the intersection over the union."""
    shared = _shared(a, b)
    return shared / (_shared(a, a) + _shared(b, b) - shared) if shared > 0 else 0.0


@compiled
def covered_share(a: Array, b: Array) -> float:
    """Return the share of `a` that lies in `b`."""
    shared = _shared(a, b)
    return shared / _shared(a, a) if shared > 0 else 0.0


def rectangle_areas(rectangles: Array) -> Array:
    """Return the areas of (..., 4) rectangles; 0 for inverted ones."""
    return np.maximum(rectangles[..., 2:] - rectangles[..., :2], 0).prod(-1)


def rectangle_overlaps(first: Array, second: Array) -> Array:
    """Return the (N, M) areas that two sets of rectangles share."""
    return _table(np.array(first, float, order="C"), np.array(second, float, order="C"), False)


def covered_shares(first: Array, second: Array) -> Array:
    """Return the (N, M) shares of the first rectangles that lie in the second."""
    return rectangle_overlaps(first, second) / (rectangle_areas(first)[:, None] + 1e-6)


def rectangle_ious(first: Array, second: Array) -> Array:
    """Return the (N, M) intersections over unions of two sets of rectangles."""
    return _table(np.array(first, float, order="C"), np.array(second, float, order="C"), True)


@compiled
def _table(first: Array, second: Array, relative: bool) -> Array:
    table = np.empty((len(first), len(second)))
    for n in range(len(first)):
        for m in range(len(second)):
            table[n, m] = overlap(first[n], second[m]) if relative else _shared(first[n], second[m])
    return table
