"""Fit a smooth surface through the tiles' lowest points, ignoring those that stand above it."""

import math

import cv2
import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.machine import Buffer, Machine, raise_to
from mmmot_ros.detection.tiles import AFLOAT, BARE, EMPTY, TILE, Tiles
from mmmot_ros.geometry.poses import sector_of, transform_point

# The surface follows the lowest points ever more closely: blur in tiles, tolerance in metres, and
# the further slope by which bare tiles may stray from it, since a road may rise or fall.
_STEPS = (
    (6.0, 0.7, 0.09),
    (4.0, 0.45, 0.06),
    (3.0, 0.35, 0.03),
    (2.5, 0.3, 0.0),
    (2.0, 0.22, 0.0),
    (1.5, 0.18, 0.0),
)
_SECTORS, _BEYOND = 64, 3  # of bearing; rings of a tile's width between a point and those behind it
_MIRRORED, _NOISE = -0.2, 0.03  # m: the height of what may be a reflection; of a ray
_DOUBTFUL = 0.13  # m, the tolerance for points that may be off the ground


def fit_surface(machine: Machine, tiles: Tiles, tilt: Buffer) -> Buffer:
    """Return the heights of square tiles in the level frame, to which `tilt` leads."""
    side, count = tiles.side, tiles.side**2
    owners, surface = machine.zeros((count,), "int32"), machine.zeros((side, side), "float32")
    sights = machine.zeros((_SECTORS, side), "float32")
    machine.run(_claim, count, *tiles, tilt, owners, sights)
    places = machine.zeros((count, 3), "float32")
    machine.run(_judge, count, *tiles, tilt, owners, sights, places)
    votes = machine.zeros((2, side, side), "float32")
    for blur, (_, tolerance, slope) in zip(machine.constant(_blurs, side), _STEPS, strict=True):
        machine.run(_vote, count, places, surface, tolerance, slope, votes)
        machine.run(_follow, count, blur @ votes @ blur.T, surface)
    return surface


def _blurs(side: int) -> Array:
    """Return each step's blur along one axis, as a matrix."""
    unit = np.eye(side, dtype=np.float32)
    return np.stack([cv2.GaussianBlur(unit, (1, 0), 0, sigmaY=step[0]) for step in _STEPS])


@compiled
def _polar(x: float, y: float) -> tuple[int, int, float]:
    """Return a place's sector, ring and distance."""
    distance = math.sqrt(x * x + y * y) + 1e-3
    return sector_of(x, y, _SECTORS), int(distance / TILE), distance


@compiled
def _claim(
    first: int,
    step: int,
    side: int,
    lowest: Array,
    kinds: Array,
    tilt: Array,
    owners: Array,
    sights: Array,
) -> None:
    """Give each level tile one of the points that fall in it, numbered from 1.

    Each sector and ring notes how steeply its lowest ray falls, plus 1.
    """
    for tile in range(first, len(kinds), step):
        if kinds[tile] != EMPTY:
            x, y, z = transform_point(tilt, lowest[tile, 0], lowest[tile, 1], lowest[tile, 2])
            column = int(min(max(x / TILE + side / 2, 0.0), side - 1.0))
            row = int(min(max(y / TILE + side / 2, 0.0), side - 1.0))
            raise_to(owners, row * side + column, tile + 1)
            if z > _MIRRORED:
                sector, ring, distance = _polar(x, y)
                raise_to(sights, (sector, ring), 1 + (tilt[2, 3] - z) / distance)


@compiled
def _judge(
    first: int,
    step: int,
    side: int,
    lowest: Array,
    kinds: Array,
    tilt: Array,
    owners: Array,
    sights: Array,
    places: Array,
) -> None:
    """Note each level tile's height, distance and kind.

    The ground would have stopped a ray that passed beneath it, so a point above one is afloat.
    """
    for place in range(first, len(owners), step):
        tile = owners[place] - 1
        if tile < 0:
            continue
        x, y, z = transform_point(tilt, lowest[tile, 0], lowest[tile, 1], lowest[tile, 2])
        (sector, ring, distance), steepest = _polar(x, y), 0.0
        for near in range(sector - 1, sector + 2):
            for behind in range(ring + _BEYOND, side):
                steepest = max(steepest, sights[near % _SECTORS, behind])
        passed = steepest > 0 and tilt[2, 3] - (steepest - 1) * distance < z + _NOISE
        places[place, 0], places[place, 1] = z, distance
        places[place, 2] = AFLOAT if passed else kinds[tile]


@compiled
def _vote(
    first: int,
    step: int,
    places: Array,
    surface: Array,
    tolerance: float,
    slope: float,
    votes: Array,
) -> None:
    for place in range(first, len(places), step):
        z, distance, kind = places[place]
        if kind == EMPTY:
            continue
        row, column = place // len(surface), place % len(surface)
        residual = z - surface[row, column]
        # The ground strays further from the plane far away.
        scale = tolerance * (1 + distance / 80) + slope * distance * (kind == BARE)
        error = abs(residual) / (scale * (0.7 if residual > 0 else 1.6))
        if kind == AFLOAT:
            error = max(error, min(residual, z) / _DOUBTFUL)
        weight = math.exp(-min(error**2, 30.0))
        votes[0, row, column], votes[1, row, column] = weight * residual, weight


@compiled
def _follow(first: int, step: int, blurred: Array, surface: Array) -> None:
    for place in range(first, surface.size, step):
        row, column = place // len(surface), place % len(surface)
        surface[row, column] += blurred[0, row, column] / (blurred[1, row, column] + 0.01)


@compiled
def _between_tiles(metres: float, tiles: int) -> tuple[int, float]:
    """Return the tile at or before a place, and the share of the next. NaN gives the first."""
    place = metres / TILE + (tiles - 1) / 2
    place = min(place, tiles - 1 - 1e-6) if place > 0 else 0.0
    return int(place), place - int(place)


@compiled
def surface_height(surface: Array, x: float, y: float) -> float:
    """Return the height at a place."""
    (column, u), (row, v) = _between_tiles(x, len(surface)), _between_tiles(y, len(surface))
    near = (1 - u) * surface[row, column] + u * surface[row, column + 1]
    far = (1 - u) * surface[row + 1, column] + u * surface[row + 1, column + 1]
    return (1 - v) * near + v * far
