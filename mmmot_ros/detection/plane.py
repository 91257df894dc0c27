"""Fit the plane z = ax + by + c on which most of the near tiles' lowest points lie."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.machine import Buffer, Machine, add_to, raise_to
from mmmot_ros.detection.tiles import EMPTY, Tiles

REACH = 22.0  # m, the ground this near decides the tilt
_MIN_TILES = 8
_CEILING = 0.5  # m above the LiDAR; a plane is sought beneath that first
_MAX_SLOPE = math.tan(math.radians(35))
_GUESSES, _TILTED = 128, 96  # planes through three points; the others are level, through one
_TRIPLES = np.random.default_rng(0).random((_GUESSES, 3))  # fixed, so that results repeat
_ROUNDS, _PARTS = 4, 32  # of reweighted least squares; partial sums in each

Triple = tuple[float, float, float]


def fit_tilt(machine: Machine, tiles: Tiles, mount: Buffer) -> tuple[Buffer, Buffer]:
    """Return the poses into the level frame, from the mount's axes and from the sensor's frame."""
    count, lowest = len(tiles.kinds), tiles.lowest
    near, tally = machine.zeros((count,), "uint8"), machine.zeros((2,), "int32")
    machine.run(_count_beneath, count, lowest, tiles.kinds, tally)
    machine.run(_mark_near, count, lowest, tiles.kinds, tally, near)
    chosen = lowest, *machine.select(near)
    planes, sums = machine.zeros((_GUESSES, 3), "float64"), machine.zeros((_PARTS, 9), "float64")
    machine.run(_guess, _GUESSES, *chosen, planes, tally)
    for _ in range(_ROUNDS):
        machine.run(_weigh, _PARTS, *chosen, planes, tally, sums)
        machine.run(_improve, 1, sums, planes, tally)
    poses = machine.zeros((2, 4, 4), "float64")
    machine.run(_level, 1, planes, tally, chosen[2], mount, poses)
    return poses[0], poses[1]


@compiled
def _is_near(lowest: Array, kinds: Array, tile: int) -> bool:
    return kinds[tile] != EMPTY and lowest[tile, 0] ** 2 + lowest[tile, 1] ** 2 < REACH**2


@compiled
def _count_beneath(first: int, step: int, lowest: Array, kinds: Array, tally: Array) -> None:
    for tile in range(first, len(kinds), step):
        if _is_near(lowest, kinds, tile) and lowest[tile, 2] < _CEILING:
            add_to(tally, 0, 1)


@compiled
def _mark_near(
    first: int, step: int, lowest: Array, kinds: Array, tally: Array, near: Array
) -> None:
    top = _CEILING if tally[0] >= _MIN_TILES else math.inf
    for tile in range(first, len(kinds), step):
        near[tile] = _is_near(lowest, kinds, tile) and lowest[tile, 2] < top


@compiled
def _guess(
    first: int, step: int, lowest: Array, rows: Array, total: Array, planes: Array, tally: Array
) -> None:
    """Make and score the planes. One maximum keeps the best score and that plane's number."""
    count = total[0]
    for guess in range(first, _GUESSES if count >= _MIN_TILES else 0, step):
        x, y, z = lowest[rows[int(_TRIPLES[guess, 0] * count)]]
        x1, y1, z1 = lowest[rows[int(_TRIPLES[guess, 1] * count)]]
        x2, y2, z2 = lowest[rows[int(_TRIPLES[guess, 2] * count)]]
        area, a, b = (x1 - x) * (y2 - y) - (x2 - x) * (y1 - y), 0.0, 0.0
        if guess < _TILTED and abs(area) > 1:
            a = ((z1 - z) * (y2 - y) - (z2 - z) * (y1 - y)) / area
            b = ((z2 - z) * (x1 - x) - (z1 - z) * (x2 - x)) / area
        if math.hypot(a, b) >= _MAX_SLOPE:
            a = b = 0.0
        c, score = z - a * x - b * y, count
        for k in range(count):
            above = lowest[rows[k], 2] - a * lowest[rows[k], 0] - b * lowest[rows[k], 1] - c
            score += 2 * (abs(above) < 0.12) - (above < -0.4)
        planes[guess, 0], planes[guess, 1], planes[guess, 2] = a, b, c
        raise_to(tally, 1, (score + 1) * _GUESSES - 1 - guess)


@compiled
def _best(tally: Array) -> int:
    return _GUESSES - 1 - tally[1] % _GUESSES


@compiled
def _weigh(
    first: int,
    step: int,
    lowest: Array,
    rows: Array,
    total: Array,
    planes: Array,
    tally: Array,
    sums: Array,
) -> None:
    """Sum up the normal equations, in which points far from the plane count for nothing."""
    a, b, c = planes[_best(tally)]
    for part in range(first, _PARTS, step):
        xx = xy = xw = yy = yw = ww = xr = yr = wr = 0.0
        for k in range(part, total[0], _PARTS):
            x, y, z = lowest[rows[k], 0], lowest[rows[k], 1], lowest[rows[k], 2]
            r = z - a * x - b * y - c
            w = math.exp(-((r / 0.2) ** 2))
            xx, xy, xw, yy, yw = (
                xx + w * x * x,
                xy + w * x * y,
                xw + w * x,
                yy + w * y * y,
                yw + w * y,
            )
            ww, xr, yr, wr = ww + w, xr + w * x * r, yr + w * y * r, wr + w * r
        for n, value in enumerate((xx, xy, xw, yy, yw, ww, xr, yr, wr)):
            sums[part, n] = value


@compiled
def _determinant(u: Triple, v: Triple, w: Triple) -> float:
    return (
        u[0] * (v[1] * w[2] - v[2] * w[1])
        + u[1] * (v[2] * w[0] - v[0] * w[2])
        + u[2] * (v[0] * w[1] - v[1] * w[0])
    )


@compiled
def _improve(first: int, step: int, sums: Array, planes: Array, tally: Array) -> None:
    for _ in range(first, 1, step):
        xx = yy = ww = 1e-3
        xy = xw = yw = xr = yr = wr = 0.0
        for n in range(_PARTS):
            xx, xy, xw = xx + sums[n, 0], xy + sums[n, 1], xw + sums[n, 2]
            yy, yw, ww = yy + sums[n, 3], yw + sums[n, 4], ww + sums[n, 5]
            xr, yr, wr = xr + sums[n, 6], yr + sums[n, 7], wr + sums[n, 8]
        u, v, w, right = (xx, xy, xw), (xy, yy, yw), (xw, yw, ww), (xr, yr, wr)
        best, whole = _best(tally), _determinant(u, v, w)
        planes[best, 0] += _determinant(right, v, w) / whole
        planes[best, 1] += _determinant(u, right, w) / whole
        planes[best, 2] += _determinant(u, v, right) / whole


@compiled
def _level(
    first: int, step: int, planes: Array, tally: Array, total: Array, mount: Array, poses: Array
) -> None:
    """Take the shortest turn that makes the plane level. With too few tiles, trust the mount."""
    for _ in range(first, 1, step):
        a, b, c = planes[_best(tally)]
        if total[0] < _MIN_TILES:
            a, b, c = 0.0, 0.0, -mount[2, 3]
        up = 1 / math.sqrt(a * a + b * b + 1)
        x, y, bend = a * up, b * up, 1 / (1 + up)
        turn = (
            (1 - x * x * bend, -x * y * bend, x),
            (-x * y * bend, 1 - y * y * bend, y),
            (-x, -y, up),
        )
        for i in range(3):
            for j in range(3):
                poses[0, i, j] = turn[i][j]
                for k in range(3):
                    poses[1, i, j] += turn[i][k] * mount[k, j]
        for n in range(2):
            poses[n, 2, 3], poses[n, 3, 3] = -c * up, 1.0
