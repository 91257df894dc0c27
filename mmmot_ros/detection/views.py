"""Pick the points around proposed boxes, for the refining network."""

import math
from typing import NamedTuple

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import CELL, Cells, Grid
from mmmot_ros.detection.machine import Buffer, Machine

BOX_POINTS, POINT_FEATURES, BOX_FEATURES = 64, 6, 8


class BoxViews(NamedTuple):
    """The points around boxes, each in its box's axes, mirrored to put the sensor at -x, -y."""

    points: Buffer  # (N, BOX_POINTS, POINT_FEATURES)
    context: Buffer  # (N, BOX_FEATURES) size, viewing direction, range and point count
    mirrors: Buffer  # (N, 2) the signs applied to x and y
    counts: Buffer  # (N,) points found, before sampling


def view_boxes(machine: Machine, cells: Cells, boxes: Buffer) -> BoxViews:
    """Sample the points in and around each flat box."""
    count = len(boxes)
    views = BoxViews(
        machine.zeros((count, BOX_POINTS, POINT_FEATURES), "float32"),
        machine.zeros((count, BOX_FEATURES), "float32"),
        machine.zeros((count, 2), "float64"),
        machine.zeros((count,), "int64"),
    )
    machine.run(_view, count, cells.grid, cells.points, cells.spans, boxes, *views)
    return views


@compiled
def _view(
    first: int,
    step: int,
    grid: Grid,
    points: Array,
    spans: Array,
    boxes: Array,
    views: Array,
    context: Array,
    mirrors: Array,
    counts: Array,
) -> None:
    for b in range(first, len(boxes), step):
        x, y, z, length, width, height, yaw = boxes[b]
        cos, sin = math.cos(yaw), math.sin(yaw)
        along, across = cos * x + sin * y, cos * y - sin * x
        mirrors[b, 0], mirrors[b, 1] = math.copysign(1.0, along), math.copysign(1.0, across)
        counts[b] = _sample(grid, points, spans, boxes[b], mirrors[b], 0, views[b])
        _sample(grid, points, spans, boxes[b], mirrors[b], counts[b], views[b])
        distance = math.hypot(x, y) + 1e-3
        context[b, 0], context[b, 1] = math.log(length / 3), math.log(width / 1.5)
        context[b, 2] = 2 * math.log(height / 1.6)
        context[b, 3] = 2 * z - height
        context[b, 4], context[b, 5] = abs(along) / distance, abs(across) / distance
        context[b, 6] = min(distance, 70.0) / 35 - 1
        context[b, 7] = math.log(1.0 + counts[b]) / 2 - 2


@compiled
def _cells_within(offset: float, reach: float, side: int) -> tuple[int, int]:
    return max(int((offset - reach) / CELL), 0), min(int((offset + reach) / CELL) + 1, side)


@compiled
def _sample(
    grid: Grid, points: Array, spans: Array, box: Array, mirror: Array, total: int, view: Array
) -> int:
    """Count the points around a box. Told their `total`, fill its view with evenly spaced ones."""
    left, bottom, side = grid
    x, y, z, length, width, height, yaw = box
    cos, sin = math.cos(yaw), math.sin(yaw)
    half_length, half_width, top = 0.6 * length + 0.45, 0.6 * width + 0.45, z + height / 2
    columns = _cells_within(x - left, abs(cos) * half_length + abs(sin) * half_width, side)
    rows = _cells_within(y - bottom, abs(sin) * half_length + abs(cos) * half_width, side)
    count, k = 0, 0 if total else BOX_POINTS
    for row in range(*rows):
        for cell in range(row * side + columns[0], row * side + columns[1]):
            for n in range(spans[cell, 0], spans[cell, 1]):
                dx, dy, w = points[n, 0] - x, points[n, 1] - y, points[n, 2]
                u, v = cos * dx + sin * dy, cos * dy - sin * dx
                if not (abs(u) < half_length and abs(v) < half_width and w < top + 0.8):
                    continue
                count += 1
                while k < BOX_POINTS and (2 * k + 1) * total < 2 * BOX_POINTS * count:
                    view[k, 0], view[k, 1], view[k, 2] = u * mirror[0] / 2, v * mirror[1], w - 1
                    view[k, 3], view[k, 4] = abs(u) - length / 2, 2 * abs(v) - width
                    view[k, 5] = w - top
                    k += 1
    return count
