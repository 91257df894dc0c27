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
    tallies = machine.zeros((count, machine.lanes), "int32")
    scene = cells.grid, cells.points, cells.starts, boxes, tallies
    machine.run(_count, count * machine.lanes, *scene, views.points)
    machine.run(_view, count * machine.lanes, *scene, *views)
    return views


@compiled
def _count(
    first: int,
    step: int,
    grid: Grid,
    points: Array,
    starts: Array,
    boxes: Array,
    tallies: Array,
    views: Array,
) -> None:
    lanes = tallies.shape[1]
    for item in range(first, tallies.size, step):
        b, lane = item // lanes, item % lanes
        tallies[b, lane] = _sample(grid, points, starts, boxes[b], (lane, lanes), 0, 0, views[b])


@compiled
def _view(
    first: int,
    step: int,
    grid: Grid,
    points: Array,
    starts: Array,
    boxes: Array,
    tallies: Array,
    views: Array,
    context: Array,
    mirrors: Array,
    counts: Array,
) -> None:
    lanes = tallies.shape[1]
    for item in range(first, tallies.size, step):
        b, lane = item // lanes, item % lanes
        before = total = 0
        for other in range(lanes):
            before += tallies[b, other] * (other < lane)
            total += tallies[b, other]
        if tallies[b, lane]:
            _sample(grid, points, starts, boxes[b], (lane, lanes), before, total, views[b])
        if lane:
            continue
        x, y, z, length, width, height, yaw = boxes[b]
        along, across = _in_axes(x, y, math.cos(yaw), math.sin(yaw))
        mirrors[b, 0], mirrors[b, 1] = math.copysign(1.0, along), math.copysign(1.0, across)
        counts[b], distance = total, math.hypot(x, y) + 1e-3
        context[b, 0], context[b, 1] = math.log(length / 3), math.log(width / 1.5)
        context[b, 2] = 2 * math.log(height / 1.6)
        context[b, 3] = 2 * z - height
        context[b, 4], context[b, 5] = abs(along) / distance, abs(across) / distance
        context[b, 6] = min(distance, 70.0) / 35 - 1
        context[b, 7] = math.log(1.0 + total) / 2 - 2


@compiled
def _in_axes(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * x + sin * y, cos * y - sin * x


@compiled
def _cells_within(offset: float, reach: float, side: int) -> tuple[int, int]:
    start = min(max(int((offset - reach) / CELL), 0), side)
    return start, max(min(int((offset + reach) / CELL) + 1, side), start)


@compiled
def _sample(
    grid: Grid,
    points: Array,
    starts: Array,
    box: Array,
    share: tuple[int, int],
    before: int,
    total: int,
    view: Array,
) -> int:
    """Count the points around a box in one of so many equal shares of its cells' points.

    Told their `total`, and how many came `before`, fill the view with evenly spaced ones.
    """
    left, bottom, side = grid
    x, y, z, length, width, height, yaw = box
    cos, sin = math.cos(yaw), math.sin(yaw)
    along, across = _in_axes(x, y, cos, sin)
    flip_x, flip_y = math.copysign(1.0, along), math.copysign(1.0, across)
    half_length, half_width, top = 0.6 * length + 0.45, 0.6 * width + 0.45, z + height / 2
    west, east = _cells_within(x - left, abs(cos) * half_length + abs(sin) * half_width, side)
    rows = _cells_within(y - bottom, abs(sin) * half_length + abs(cos) * half_width, side)
    every = 0
    for row in range(*rows):
        every += starts[row * side + east] - starts[row * side + west]
    begin, end = every * share[0] // share[1], every * (share[0] + 1) // share[1]
    count, k = before, (2 * BOX_POINTS * before + total - 1) // (2 * total) if total else BOX_POINTS
    for row in range(*rows):
        start, stop = starts[row * side + west], starts[row * side + east]
        for n in range(start + max(begin, 0), min(start + end, stop)):
            (u, v), w = _in_axes(points[n, 0] - x, points[n, 1] - y, cos, sin), points[n, 2]
            if not (abs(u) < half_length and abs(v) < half_width and w < top + 0.8):
                continue
            count += 1
            while k < BOX_POINTS and (2 * k + 1) * total < 2 * BOX_POINTS * count:
                view[k, 0], view[k, 1], view[k, 2] = u * flip_x / 2, v * flip_y, w - 1
                view[k, 3], view[k, 4] = abs(u) - length / 2, 2 * abs(v) - width
                view[k, 5] = w - top
                k += 1
        begin, end = begin - (stop - start), end - (stop - start)
    return count
