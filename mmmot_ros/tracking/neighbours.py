"""Find the positions near other positions, in time that grows with their number, not its square."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled

_BAND = 6.0  # m


@compiled
def sort_order(keys: Array) -> Array:
    """Return the stable order of float keys. It compiles several times faster than np.argsort."""
    order, spare = np.arange(len(keys)), np.empty(len(keys), np.int64)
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

    Points are sorted into bands along y and by x within each, so a circle reads one run a band.
    """
    pairs, count = np.empty((4 * len(circles) + 16, 2), np.int64), 0
    left, right = np.inf, -np.inf
    for m in range(len(points)):
        left, right = min(left, points[m, 0]), max(right, points[m, 0])
    span = right - left + 1
    keys = np.empty(len(points))
    for m in range(len(points)):
        keys[m] = math.floor(points[m, 1] / _BAND) + (points[m, 0] - left) / span
    order = sort_order(keys)
    for n in range(len(circles) if len(points) else 0):
        x, y, radius = circles[n, 0], circles[n, 1], circles[n, 2]
        low, high = max(x - radius - left, 0.0) / span, min(x + radius - left, span - 0.5) / span
        for band in range(math.floor((y - radius) / _BAND), math.floor((y + radius) / _BAND) + 1):
            first, last = 0, len(points)
            while first < last:
                middle = (first + last) // 2
                if keys[order[middle]] < band + low:
                    first = middle + 1
                else:
                    last = middle
            while first < len(points) and keys[order[first]] <= band + high:
                m, first = order[first], first + 1
                if (points[m, 0] - x) ** 2 + (points[m, 1] - y) ** 2 <= radius**2:
                    if count == len(pairs):
                        pairs = np.concatenate((pairs, pairs))
                    pairs[count, 0], pairs[count, 1] = n, m
                    count += 1
    return pairs[:count]
