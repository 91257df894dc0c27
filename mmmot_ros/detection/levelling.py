"""Find the ground in a cloud, and measure every point's height above it.

The network then sees the same thing whatever the LiDAR's height and tilt, and on any slope.
"""

import math
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.machine import CPU, Buffer, Machine
from mmmot_ros.detection.plane import REACH, fit_tilt
from mmmot_ros.detection.returns import Returns, find_returns, is_return
from mmmot_ros.detection.surface import fit_surface, surface_height
from mmmot_ros.detection.tiles import TILE, Tiles, find_tiles
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import transform_point


class Ground(NamedTuple):
    """The ground around a sensor.

    The level frame has its origin on the ground plane beneath the sensor. Flat coordinates are
    that frame's x and y, with the height above the uneven ground surface in place of z.
    """

    from_sensor: Buffer  # 4x4, into the level frame
    surface: Buffer  # heights of square tiles, centred on the sensor

    @property
    def sensor_height(self) -> float:
        """The height of the cloud's origin above the ground plane."""
        return float(self.from_sensor[2, 3])

    def flatten(self, points: Array, reach: float) -> Array:
        """Return the valid points within a square reach, in flat coordinates."""
        return _flatten(points, *self, reach)

    def flatten_boxes(self, boxes: Array) -> Array:
        """Take boxes from the sensor's frame into flat coordinates."""
        return _flatten_boxes(boxes, *self)

    def restore_boxes(self, flat: Array) -> Array:
        """Take boxes from flat coordinates back into the sensor's frame."""
        return _restore_boxes(flat, *self)


#: For points that are in flat coordinates already.
FLAT = Ground(np.eye(4), np.zeros((2, 2), np.float32))


def find_ground(points: Array, mount: Array, reach: float) -> Ground:
    """Estimate the ground from (N, 3) float32 points. `mount` says roughly which way is up."""
    return fit_ground(CPU, find_returns(CPU, points), np.array(mount, float, order="C"), reach)


def find_level(points: Array, mount: Array) -> Array:
    """Return the `Ground.from_sensor` alone, which takes less time."""
    mount = np.array(mount, float, order="C")
    return fit_tilt(CPU, _tiles(CPU, find_returns(CPU, points), mount, REACH), mount)[1]


def _tiles(machine: Machine, returns: Returns, mount: Buffer, reach: float) -> Tiles:
    return find_tiles(machine, returns, mount, 2 * math.ceil(reach / TILE) + 2)


def fit_ground(machine: Machine, returns: Returns, mount: Buffer, reach: float) -> Ground:
    """Do what `find_ground` does on any machine."""
    tiles = _tiles(machine, returns, mount, reach)
    tilt, from_sensor = fit_tilt(machine, tiles, mount)
    return Ground(from_sensor, fit_surface(machine, tiles, tilt))


@compiled
def flat_point(
    points: Array, n: int, from_sensor: Array, surface: Array
) -> tuple[float, float, float]:
    """Return one point in the flat coordinates of a `Ground`. An invalid one is not finite."""
    x, y, z = points[n, 0], points[n, 1], points[n, 2]
    x, y, z = transform_point(from_sensor, x if is_return(x, y, z) else math.nan, y, z)
    return x, y, z - surface_height(surface, x, y)


@compiled
def _flatten(points: Array, from_sensor: Array, surface: Array, reach: float) -> Array:
    flat = np.empty((len(points), 3), np.float32)
    count = 0
    for n in range(len(points)):
        x, y, z = flat_point(points, n, from_sensor, surface)
        if abs(x) < reach and abs(y) < reach and abs(z) < reach:
            flat[count, 0], flat[count, 1], flat[count, 2] = x, y, z
            count += 1
    return flat[:count]


@compiled
def _flatten_boxes(boxes: Array, from_sensor: Array, surface: Array) -> Array:
    flat = transform_boxes(from_sensor, boxes)
    for n in range(len(flat)):
        flat[n, 2] -= surface_height(surface, flat[n, 0], flat[n, 1])
    return flat


@compiled
def _restore_boxes(flat: Array, pose: Array, surface: Array) -> Array:
    boxes = flat.copy()
    side = math.copysign(1.0, pose[2, 2])  # -1 for a sensor that hangs upside down
    for n in range(len(flat)):
        x, y, z = flat[n, 0], flat[n, 1], flat[n, 2]
        x, y, z = x - pose[0, 3], y - pose[1, 3], z + surface_height(surface, x, y) - pose[2, 3]
        for i in range(3):
            boxes[n, i] = pose[0, i] * x + pose[1, i] * y + pose[2, i] * z
        # For a tilted sensor, take the yaw that gives the right heading once it is level again.
        cos, sin = side * math.cos(flat[n, 6]), side * math.sin(flat[n, 6])
        boxes[n, 6] = math.atan2(
            pose[0, 0] * sin - pose[1, 0] * cos, pose[1, 1] * cos - pose[0, 1] * sin
        )
    return boxes
