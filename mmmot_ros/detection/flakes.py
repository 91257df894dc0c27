"""Tell returns from snow, rain and dust in the air from those of surfaces.

A surface stops most of the rays that cross its cell, and flakes stop very few. How many rays cross
a cell follows from its range and from how densely the LiDAR samples that bearing.
"""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.levelling import Ground
from mmmot_ros.detection.machine import Buffer, Machine, add_to
from mmmot_ros.detection.returns import Returns, sampling
from mmmot_ros.geometry.poses import sector_of, transform_point

_SECTORS, _SAMPLES = 16, 1024
_HEIGHT = 0.64  # rad, a usual vertical field of view
_AREA = 0.02  # m² that a cell's points must cover, as seen from the LiDAR
_MOST = 6  # more points than this always count, since a cloud may have been downsampled

#: The `ray_counts` for which nothing is a flake.
NO_FLAKES = np.zeros(_SECTORS, np.int32)


def ray_counts(machine: Machine, returns: Returns, ground: Ground) -> Buffer:
    """Return about how many returns each sector of bearings holds."""
    counts = machine.zeros((_SECTORS,), "int32")
    machine.run(_count_rays, returns.most_samples(_SAMPLES), *returns, ground.from_sensor, counts)
    return counts


@compiled
def _count_rays(
    first: int, step: int, points: Array, rows: Array, total: Array, pose: Array, counts: Array
) -> None:
    count, apart = sampling(total, _SAMPLES)
    for k in range(first, count, step):
        n = rows[k * apart]
        x, y, _ = transform_point(pose, points[n, 0], points[n, 1], points[n, 2])
        add_to(counts, sector_of(x, y, _SECTORS), apart)


@compiled
def are_flakes(count: int, x: float, y: float, rays: Array) -> bool:
    """Say whether so many points above the ground, in the cell at x and y, are too few."""
    if not 0 < count <= _MOST:
        return False
    # A dense LiDAR's edge may share a sector with the view of a sparse one.
    own = sector_of(x, y, _SECTORS)
    fewest = min(rays[own - 1], rays[own], rays[(own + 1) % _SECTORS])
    return count * (x * x + y * y) <= fewest * (_AREA * _SECTORS / (2 * math.pi * _HEIGHT))
