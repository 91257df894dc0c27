"""A cloud as rays from the LiDAR, and what those that aim at a box do: stop short, hit or pass."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.poses import turn_point

_COLUMNS, _ROWS = 1024, 112
_LOWEST, _SLOPE_STEP = -0.8, 0.01  # of rise over run
_MAX_RAYS = 200_000
_EMPTY, _TICKS = 2**62, 100  # ticks of range in a metre
_MARGIN = 0.35  # m before and behind a box, within which a return may be the object's

#: The result of `nearest_returns`, and its two arguments.
Rays = tuple[Array, Array, Array]


@compiled
def _column(x: float, y: float) -> int:
    """Number the bearings. This rises with the angle, and is far cheaper."""
    share = y / (abs(x) + abs(y))
    return int(np.int32((2 + math.copysign(1 - share, -x)) * (_COLUMNS / 4))) & (_COLUMNS - 1)


@compiled
def _turned(points: Array, n: int, pose: Array) -> tuple[float, float, float]:
    return turn_point(pose, points[n, 0], points[n, 1], points[n, 2])


@compiled
def nearest_returns(points: Array, pose: Array) -> Array:
    """Return the nearest return in each cell of bearing and slope, in the world's axes.

    A cell holds the range above the point's index, so that one minimum keeps both.
    """
    step = 1 + len(points) // _MAX_RAYS
    places, ticks = _aims((points if step == 1 else points[::step].copy()).ravel(), pose)
    cells = np.full(_COLUMNS * _ROWS + 1, _EMPTY)
    for n, place in enumerate(places):
        cells[place] = min(cells[place], np.int64(ticks[n]) << 32 | n * step)
    return cells[:-1].reshape(_COLUMNS, _ROWS)


@compiled
def _aims(coordinates: Array, pose: Array) -> tuple[Array, Array]:
    """Return each point's cell, or one past the last, and its range. This runs as vectors."""
    count, turn = len(coordinates) // 3, pose.astype(np.float32)
    places, ticks = np.empty(count, np.uint32), np.empty(count, np.uint32)
    (xx, xy, xz, _), (yx, yy, yz, _), (zx, zy, zz, _) = turn[0], turn[1], turn[2]
    for n in range(count):
        a, b, c = coordinates[3 * n], coordinates[3 * n + 1], coordinates[3 * n + 2]
        x, y, z = xx * a + xy * b + xz * c, yx * a + yy * b + yz * c, zx * a + zy * b + zz * c
        run = np.sqrt(x * x + y * y)
        height = (z / run - np.float32(_LOWEST)) * np.float32(1 / _SLOPE_STEP)
        inside = (run > 0.1) & (run < 1e4) & (height >= 0) & (height < _ROWS)
        places[n] = _column(x, y) * _ROWS + np.int32(height) if inside else _COLUMNS * _ROWS
        ticks[n] = np.int32(run * np.float32(_TICKS)) if inside else 0
    return places, ticks


@compiled
def survey(rays: Rays, box: Array, columns: int) -> tuple[int, int, int]:
    """Count the rays through a box that end before it, at it and beyond it.

    The box is measured from the LiDAR. About `columns` bearings are looked at.
    """
    x, y, z = box[0], box[1], box[2]
    cos, sin = math.cos(box[6]), math.sin(box[6])
    length, width, height = box[3] / 2, box[4] / 2, box[5] / 2
    ahead, left = cos * x + sin * y, cos * y - sin * x  # the centre, in the box's axes
    near = math.hypot(max(abs(ahead) - length, 0.0), max(abs(left) - width, 0.0))
    if near < 0.1:
        return 0, 0, 0
    far = math.hypot(abs(ahead) + length, abs(left) + width)
    middle = _column(x, y)
    first = last = 0
    for u, v in ((length, width), (length, -width), (-length, width), (-length, -width)):
        column = _column(x + cos * u - sin * v, y + sin * u + cos * v)
        apart = (column - middle + _COLUMNS // 2) % _COLUMNS - _COLUMNS // 2
        first, last = min(first, apart), max(last, apart)
    low = max(int((min((z - height) / near, (z - height) / far) - _LOWEST) / _SLOPE_STEP), 0)
    high = min(
        int((max((z + height) / near, (z + height) / far) - _LOWEST) / _SLOPE_STEP) + 1, _ROWS
    )
    cells, points, pose = rays
    before = at = beyond = 0
    column, stride = middle + first, 1 + (last - first) // columns
    while column <= middle + last:
        counted = before + at + beyond
        for row in range(low, high):
            cell = cells[column % _COLUMNS, row]
            if cell == _EMPTY:
                continue
            ray = _turned(points, cell & 0xFFFFFFFF, pose)
            run = (cell >> 32) / _TICKS
            # Where it enters and leaves each pair of faces, as shares of the way to its return.
            enter, leave = 0.0, np.inf
            for centre, half, way in (
                (ahead, length, cos * ray[0] + sin * ray[1]),
                (left, width, cos * ray[1] - sin * ray[0]),
                (z, height, ray[2]),
            ):
                one, other = (centre - half) / way, (centre + half) / way
                enter, leave = max(enter, min(one, other)), min(leave, max(one, other))
            if enter < leave:
                if (enter - 1) * run > _MARGIN:
                    before += 1
                elif (1 - leave) * run > _MARGIN:
                    beyond += 1
                else:
                    at += 1
        column += stride if before + at + beyond > counted else 1  # a sparse cloud leaves gaps
    return before, at, beyond
