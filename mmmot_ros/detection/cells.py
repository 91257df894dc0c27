"""Summarise a flat cloud as bird's-eye cells, and pick the points around proposed boxes."""

import math
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled

CELL = 0.4  # m
LOWEST, HIGHEST = -0.8, 4.2  # m above the ground; other points are left out
ABOVE_GROUND = 0.15  # m

_SLICE_TOPS = np.array([-0.15, 0.15, 0.35, 0.55, 0.75, 0.95, 1.15, 1.35, 1.55, 1.8, 2.1, 2.6, 3.3])
_SLICE_OF_STEP = np.searchsorted(_SLICE_TOPS, LOWEST + (np.arange(101) + 0.5) * 0.05)
_SLICES = len(_SLICE_TOPS) + 1
_QUARTER = _SLICES + 4
#: Each quarter of a cell gives its occupied height slices and, for the points above the ground,
#: their count, mean offset and top. The cell adds its bearing and range. Intensity is not used.
CELL_FEATURES = 4 * _QUARTER + 3

BOX_POINTS = 64
POINT_FEATURES = 6
BOX_FEATURES = 8


class Cells(NamedTuple):
    """The occupied cells of a square grid."""

    features: Array  # (C, CELL_FEATURES)
    indices: Array  # (C,) row * side + column, where rows run along y
    points: Array  # (P, 3) the points above the ground, sorted by cell
    starts: Array  # (side * side + 1,) where each cell's points begin


@compiled
def make_cells(points: Array, left: float, bottom: float, side: int) -> Cells:
    """Summarise flat points on a grid of `side` cells whose corner is at (left, bottom)."""
    slot_of_cell = np.full(side * side, -1, np.int32)
    quarter_of_point = np.full(len(points), -1, np.int32)
    indices = np.empty(min(len(points), side * side), np.int64)
    starts = np.zeros(side * side + 2, np.int32)
    count = 0
    for n in range(len(points)):
        u, v = (points[n, 0] - left) * (2 / CELL), (points[n, 1] - bottom) * (2 / CELL)
        if 0 <= u < 2 * side and 0 <= v < 2 * side and LOWEST < points[n, 2] < HIGHEST:
            cell = (int(v) >> 1) * side + (int(u) >> 1)
            quarter_of_point[n] = 4 * cell + 2 * (int(v) & 1) + (int(u) & 1)
            if slot_of_cell[cell] < 0:
                slot_of_cell[cell], indices[count] = count, cell
                count += 1
            starts[cell + 2] += points[n, 2] > ABOVE_GROUND
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]

    features = np.zeros((count, CELL_FEATURES), np.float32)
    raised = np.empty((starts[-1], 3), np.float32)
    for n in range(len(points)):
        if quarter_of_point[n] < 0:
            continue
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        cell = quarter_of_point[n] >> 2
        first = (quarter_of_point[n] & 3) * _QUARTER
        slot = slot_of_cell[cell]
        features[slot, first + 4 + _SLICE_OF_STEP[int((z - LOWEST) * 20)]] = 1
        if z > ABOVE_GROUND:
            u, v = (x - left) * (2 / CELL), (y - bottom) * (2 / CELL)
            features[slot, first] += 1
            features[slot, first + 1] += u - int(u) - 0.5
            features[slot, first + 2] += v - int(v) - 0.5
            features[slot, first + 3] = max(features[slot, first + 3], z / 2)
            place = starts[cell + 1]
            raised[place, 0], raised[place, 1], raised[place, 2] = x, y, z
            starts[cell + 1] += 1

    for slot in range(count):
        for first in range(0, 4 * _QUARTER, _QUARTER):
            hits = features[slot, first]
            if hits > 0:
                features[slot, first] = hits / (hits + 3)
                features[slot, first + 1] *= 2 / hits
                features[slot, first + 2] *= 2 / hits
        x = left + (indices[slot] % side + 0.5) * CELL
        y = bottom + (indices[slot] // side + 0.5) * CELL
        distance = math.sqrt(x * x + y * y) + 1e-3
        features[slot, -3], features[slot, -2] = x / distance, y / distance
        features[slot, -1] = min(distance, 70.0) / 35 - 1
    return Cells(features, indices[:count], raised, starts[:-1])


class BoxViews(NamedTuple):
    """The points around boxes, each in its box's axes, mirrored to put the sensor at -x, -y."""

    points: Array  # (N, BOX_POINTS, POINT_FEATURES)
    context: Array  # (N, BOX_FEATURES) size, viewing direction, range and point count
    mirrors: Array  # (N, 2) the signs applied to x and y
    counts: Array  # (N,) points found, before sampling


@compiled
def view_boxes(cells: Cells, left: float, bottom: float, side: int, boxes: Array) -> BoxViews:
    """Sample the points in and around each flat box, for the refining network."""
    views = np.zeros((len(boxes), BOX_POINTS, POINT_FEATURES), np.float32)
    context = np.zeros((len(boxes), BOX_FEATURES), np.float32)
    mirrors = np.ones((len(boxes), 2))
    counts = np.zeros(len(boxes), np.int64)
    points = cells.points
    found = np.empty((len(points), 3), np.float32)
    for b in range(len(boxes)):
        x, y, z, length, width, height, yaw = boxes[b]
        cos, sin = math.cos(yaw), math.sin(yaw)
        along, across = cos * x + sin * y, cos * y - sin * x
        mirrors[b, 0], mirrors[b, 1] = math.copysign(1, along), math.copysign(1, across)
        half_length, half_width = 0.6 * length + 0.45, 0.6 * width + 0.45
        reach_x = abs(cos) * half_length + abs(sin) * half_width
        reach_y = abs(sin) * half_length + abs(cos) * half_width
        first = min(max(int((x - reach_x - left) / CELL), 0), side)
        last = min(max(int((x + reach_x - left) / CELL) + 1, 0), side)
        count = 0
        for row in range(
            max(int((y - reach_y - bottom) / CELL), 0),
            min(int((y + reach_y - bottom) / CELL) + 1, side),
        ):
            for n in range(cells.starts[row * side + first], cells.starts[row * side + last]):
                dx, dy = points[n, 0] - x, points[n, 1] - y
                u, v = cos * dx + sin * dy, cos * dy - sin * dx
                if (
                    abs(u) < half_length
                    and abs(v) < half_width
                    and points[n, 2] < z + height / 2 + 0.8
                ):
                    found[count, 0], found[count, 1] = u * mirrors[b, 0], v * mirrors[b, 1]
                    found[count, 2] = points[n, 2]
                    count += 1
        for k in range(BOX_POINTS if count else 0):
            n = (2 * k + 1) * count // (2 * BOX_POINTS)
            u, v, w = found[n, 0], found[n, 1], found[n, 2]
            views[b, k, 0] = u / 2
            views[b, k, 1] = v
            views[b, k, 2] = w - 1
            views[b, k, 3] = abs(u) - length / 2
            views[b, k, 4] = 2 * abs(v) - width
            views[b, k, 5] = w - z - height / 2
        distance = math.hypot(x, y) + 1e-3
        context[b, 0], context[b, 1] = math.log(length / 3), math.log(width / 1.5)
        context[b, 2] = 2 * math.log(height / 1.6)
        context[b, 3] = 2 * z - height
        context[b, 4], context[b, 5] = abs(along) / distance, abs(across) / distance
        context[b, 6] = min(distance, 70.0) / 35 - 1
        context[b, 7] = math.log1p(count) / 2 - 2
        counts[b] = count
    return BoxViews(views, context, mirrors, counts)
