"""Summarise a cloud as bird's-eye cells."""

import math
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.flakes import are_flakes
from mmmot_ros.detection.levelling import Ground, flat_point
from mmmot_ros.detection.machine import Buffer, Machine

CELL = 0.4  # m
LOWEST, HIGHEST = -0.8, 4.2  # m above the ground; other points are left out
ABOVE_GROUND = 0.15  # m

_SLICE_TOPS = np.array([-0.15, 0.15, 0.35, 0.55, 0.75, 0.95, 1.15, 1.35, 1.55, 1.8, 2.1, 2.6, 3.3])
_SLICE_OF_STEP = np.searchsorted(_SLICE_TOPS, LOWEST + (np.arange(101) + 0.5) * 0.05)
_SLICES, _GROUND_SLICES = len(_SLICE_TOPS) + 1, int((_SLICE_TOPS <= ABOVE_GROUND).sum())
_QUARTER = _SLICES + 4
#: Each quarter of a cell gives its occupied height slices and, for the points above the ground,
#: their count, mean offset and top. The cell adds its bearing and range. Intensity is not used.
CELL_FEATURES = 4 * _QUARTER + 3

#: A square grid: x and y of its corner, and the cells along its side.
Grid = tuple[float, float, int]


class Cells(NamedTuple):
    """The occupied cells of a grid, which are numbered row * side + column. Rows run along y."""

    grid: Grid
    features: Buffer  # (C, CELL_FEATURES)
    indices: Buffer  # (C,) their numbers
    points: Buffer  # (N, 3) holds the flat points above the ground, cell by cell
    spans: Buffer  # (side * side, 2) where each cell's points begin and end


def make_cells(
    machine: Machine, points: Buffer, ground: Ground, limits: Buffer, grid: Grid
) -> Cells:
    """Level (N, 3) float32 points, and summarise those that pass the `flake_limits`."""
    count, total = len(points), grid[2] ** 2
    flat, keys = machine.zeros((count, 3), "float32"), machine.zeros((count,), "int32")
    machine.run(_locate, count, points, ground.from_sensor, ground.surface, grid, flat, keys)
    order, starts, indices = machine.group(keys, total)
    features = machine.zeros((len(indices), CELL_FEATURES), "float32")
    raised, spans = machine.zeros((count, 3), "float32"), machine.zeros((total, 2), "int32")
    results = features, raised, spans
    machine.run(_summarise, len(indices), flat, order, starts, indices, limits, grid, *results)
    return Cells(grid, features, indices, raised, spans)


@compiled
def _in_quarters(flat: Array, n: int, grid: Grid) -> tuple[float, float]:
    return (flat[n, 0] - grid[0]) * (2 / CELL), (flat[n, 1] - grid[1]) * (2 / CELL)


@compiled
def _locate(
    first: int,
    step: int,
    points: Array,
    from_sensor: Array,
    surface: Array,
    grid: Grid,
    flat: Array,
    keys: Array,
) -> None:
    side = grid[2]
    for n in range(first, len(points), step):
        flat[n, 0], flat[n, 1], flat[n, 2] = flat_point(points, n, from_sensor, surface)
        u, v = _in_quarters(flat, n, grid)
        inside = 0 <= u < 2 * side and 0 <= v < 2 * side and LOWEST < flat[n, 2] < HIGHEST
        keys[n] = (int(v) >> 1) * side + (int(u) >> 1) if inside else side * side


@compiled
def _summarise(
    first: int,
    step: int,
    flat: Array,
    order: Array,
    starts: Array,
    indices: Array,
    limits: Array,
    grid: Grid,
    features: Array,
    raised: Array,
    spans: Array,
) -> None:
    left, bottom, side = grid
    for slot in range(first, len(indices), step):
        cell, own = indices[slot], features[slot]
        end = starts[cell]
        for place in range(starts[cell], starts[cell + 1]):
            n = order[place]
            (u, v), z = _in_quarters(flat, n, grid), flat[n, 2]
            quarter = (2 * (int(v) & 1) + (int(u) & 1)) * _QUARTER
            own[quarter + 4 + _SLICE_OF_STEP[int((z - LOWEST) * 20)]] = 1
            if z > ABOVE_GROUND:
                own[quarter] += 1
                own[quarter + 1] += u - int(u) - 0.5
                own[quarter + 2] += v - int(v) - 0.5
                own[quarter + 3] = max(own[quarter + 3], z / 2)
                raised[end, 0], raised[end, 1], raised[end, 2] = flat[n, 0], flat[n, 1], z
                end += 1
        x, y = left + (cell % side + 0.5) * CELL, bottom + (cell // side + 0.5) * CELL
        if are_flakes(end - starts[cell], x, y, limits):
            end = starts[cell]
            for n in range(4 * _QUARTER):
                own[n] *= 4 <= n % _QUARTER < 4 + _GROUND_SLICES
        spans[cell, 0], spans[cell, 1] = starts[cell], end
        for quarter in range(0, 4 * _QUARTER, _QUARTER):
            hits = own[quarter]
            if hits > 0:
                own[quarter] = hits / (hits + 3)
                own[quarter + 1] *= 2 / hits
                own[quarter + 2] *= 2 / hits
        distance = math.sqrt(x * x + y * y) + 1e-3
        own[-3], own[-2], own[-1] = x / distance, y / distance, min(distance, 70.0) / 35 - 1
