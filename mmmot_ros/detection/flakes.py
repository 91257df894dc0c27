"""Tell returns from snow, rain and dust in the air from those of surfaces.

A surface stops most of the rays that cross its cell, and flakes stop very few. How many rays cross
a cell follows from its range and from how densely the LiDAR samples that bearing.
"""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.levelling import Ground
from mmmot_ros.detection.returns import sampled

_SECTORS, _SAMPLES = 16, 1024
_HEIGHT = 0.64  # rad, a usual vertical field of view
_AREA = 0.02  # m² that a cell's points must cover, as seen from the LiDAR
_MOST = 6  # more points than this always count, since a cloud may have been downsampled

#: The `flake_limits` that take nothing away.
NO_FLAKES = np.zeros(_SECTORS)


def flake_limits(points: Array, ground: Ground) -> Array:
    """Return for each sector of bearings how many points, at a range of 1 m, are too few."""
    level, step = sampled(points, ground.from_sensor, _SAMPLES)
    counts = step * _count_sectors(level)
    # A dense LiDAR's edge may share a sector with the view of a sparse one.
    counts = np.minimum(counts, np.minimum(np.roll(counts, 1), np.roll(counts, -1)))
    return counts * (_AREA * _SECTORS / (2 * math.pi * _HEIGHT))


@compiled
def _sector(x: float, y: float) -> int:
    return int((math.atan2(y, x) / (2 * math.pi) + 1) * _SECTORS) % _SECTORS


@compiled
def _count_sectors(points: Array) -> Array:
    counts = np.zeros(_SECTORS)
    for n in range(len(points)):
        counts[_sector(points[n, 0], points[n, 1])] += 1
    return counts


@compiled
def are_flakes(count: int, x: float, y: float, limits: Array) -> bool:
    """Say whether so many points above the ground, in the cell at x and y, are too few."""
    return 0 < count <= _MOST and count * (x * x + y * y) <= limits[_sector(x, y)]
