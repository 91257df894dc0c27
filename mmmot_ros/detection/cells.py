"""Summarise a cloud as bird's-eye cells."""

import math
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.flakes import are_flakes
from mmmot_ros.detection.levelling import Ground, flat_point
from mmmot_ros.detection.machine import Buffer, Machine, add_to, raise_to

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

_FINE = 256  # steps across a quarter, so that sums of offsets are exact

#: A square grid: x and y of its corner, and the cells along its side.
Grid = tuple[float, float, int]


class Cells(NamedTuple):
    """The occupied cells of a grid, which are numbered row * side + column. Rows run along y."""

    grid: Grid
    features: Buffer  # (C, CELL_FEATURES)
    indices: Buffer  # (C,) their numbers; side * side in rows that only fill up a static shape
    points: Buffer  # (N, 3) holds the flat points above the ground, cell by cell
    starts: Buffer  # (side * side + 1,) where each cell's points begin


def make_cells(machine: Machine, points: Buffer, ground: Ground, rays: Buffer, grid: Grid) -> Cells:
    """Level (N, 3) float32 points, and summarise them. The `ray_counts` tell which are flakes."""
    count, total = len(points), grid[2] ** 2
    flat, homes = machine.zeros((count, 3), "float32"), machine.zeros((2, count), "int32")
    occupied = machine.zeros((total,), "uint8")
    machine.run(_locate, count, points, *ground, grid, flat, homes, occupied)
    indices, slots = machine.select(occupied)[0][:count], machine.zeros((total + 1,), "int32")
    machine.run(_number, len(indices), indices, slots)
    features = machine.zeros((len(indices), CELL_FEATURES), "float32")
    machine.run(_gather, count, flat, homes, slots, grid, features)
    order, starts = machine.group(homes[1], total)
    raised = machine.zeros((len(order), 3), "float32")
    machine.run(_arrange, len(order), flat, order, raised)
    cells = Cells(grid, features, indices, raised, starts)
    machine.run(_finish, len(indices), rays, *cells)
    return cells


@compiled
def _in_steps(flat: Array, n: int, grid: Grid) -> tuple[float, float]:
    return (flat[n, 0] - grid[0]) * (2 * _FINE / CELL), (flat[n, 1] - grid[1]) * (2 * _FINE / CELL)


@compiled
def _locate(
    first: int,
    step: int,
    points: Array,
    from_sensor: Array,
    surface: Array,
    grid: Grid,
    flat: Array,
    homes: Array,
    occupied: Array,
) -> None:
    """Note each point's cell, and that again if it lies above the ground."""
    side, wide = grid[2], 2 * _FINE
    for n in range(first, len(points), step):
        flat[n, 0], flat[n, 1], flat[n, 2] = flat_point(points, n, from_sensor, surface)
        u, v = _in_steps(flat, n, grid)
        homes[0, n] = homes[1, n] = side * side
        if 0 <= u < wide * side and 0 <= v < wide * side and LOWEST < flat[n, 2] < HIGHEST:
            cell = int(v) // wide * side + int(u) // wide
            homes[0, n], occupied[cell] = cell, 1
            homes[1, n] = cell if flat[n, 2] > ABOVE_GROUND else side * side


@compiled
def _number(first: int, step: int, indices: Array, slots: Array) -> None:
    for slot in range(first, len(indices), step):
        if indices[slot] < len(slots) - 1:
            slots[indices[slot]] = slot + 1


@compiled
def _gather(
    first: int, step: int, flat: Array, homes: Array, slots: Array, grid: Grid, features: Array
) -> None:
    for n in range(first, len(flat), step):
        slot = slots[homes[0, n]] - 1
        if slot < 0:
            continue
        (u, v), z = _in_steps(flat, n, grid), flat[n, 2]
        quarter = (int(v) // _FINE % 2 * 2 + int(u) // _FINE % 2) * _QUARTER
        features[slot, quarter + 4 + _SLICE_OF_STEP[int((z - LOWEST) * 20)]] = 1
        if z > ABOVE_GROUND:
            add_to(features, (slot, quarter), 1)
            add_to(features, (slot, quarter + 1), (int(u) % _FINE + 0.5) / _FINE - 0.5)
            add_to(features, (slot, quarter + 2), (int(v) % _FINE + 0.5) / _FINE - 0.5)
            raise_to(features, (slot, quarter + 3), z / 2)


@compiled
def _arrange(first: int, step: int, flat: Array, order: Array, raised: Array) -> None:
    for place in range(first, len(order), step):
        for axis in range(3):
            raised[place, axis] = flat[order[place], axis]


@compiled
def _finish(
    first: int,
    step: int,
    rays: Array,
    grid: Grid,
    features: Array,
    indices: Array,
    raised: Array,
    starts: Array,
) -> None:
    """Turn sums into means. Flakes leave the features, and rise out of every box."""
    left, bottom, side = grid
    for slot in range(first, len(indices), step):
        cell = indices[slot]
        if cell == side * side:
            continue
        own = features[slot]
        x, y = left + (cell % side + 0.5) * CELL, bottom + (cell // side + 0.5) * CELL
        if are_flakes(starts[cell + 1] - starts[cell], x, y, rays):
            for n in range(starts[cell], starts[cell + 1]):
                raised[n, 2] = math.inf
            for n in range(4 * _QUARTER):
                own[n] *= 4 <= n % _QUARTER < 4 + _GROUND_SLICES
        for quarter in range(0, 4 * _QUARTER, _QUARTER):
            hits = own[quarter]
            if hits > 0:
                own[quarter] = hits / (hits + 3)
                own[quarter + 1] *= 2 / hits
                own[quarter + 2] *= 2 / hits
        distance = math.sqrt(x * x + y * y) + 1e-3
        own[-3], own[-2], own[-1] = x / distance, y / distance, min(distance, 70.0) / 35 - 1
