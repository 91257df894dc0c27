"""Find the ground in a cloud, and measure every point's height above it.

The network then sees the same thing whatever the LiDAR's height and tilt, and on any slope.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.returns import is_return, sampled
from mmmot_ros.detection.tiles import TILE, lowest_points
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, pose_from, transform_point, transform_points

_PLANE_REACH = 22.0  # m, the ground this near decides the tilt
_ENOUGH_POINTS = 100_000
_MIN_TILES = 8  # for a plane
_CEILING = 0.5  # m above the LiDAR; a plane is sought beneath that first
_MAX_SLOPE = math.tan(math.radians(35))
_TRIPLES = np.random.default_rng(0).random((96, 3))  # fixed, so that results repeat
# The surface follows the lowest points ever more closely: blur in tiles, tolerance in metres, and
# the further slope by which bare tiles may stray from it, since a road may rise or fall.
_SURFACE_STEPS = (
    (6.0, 0.7, 0.09),
    (4.0, 0.45, 0.06),
    (3.0, 0.35, 0.03),
    (2.5, 0.3, 0.0),
    (2.0, 0.22, 0.0),
    (1.5, 0.18, 0.0),
)


@dataclass(frozen=True)
class Ground:
    """The ground around a sensor.

    The level frame has its origin on the ground plane beneath the sensor. Flat coordinates are
    that frame's x and y, with the height above the uneven ground surface in place of z.
    """

    from_sensor: Array  # 4x4, into the level frame
    surface: Array  # heights of square tiles, centred on the sensor

    @property
    def sensor_height(self) -> float:
        """The height of the cloud's origin above the ground plane."""
        return float(self.from_sensor[2, 3])

    def flatten(self, points: Array, reach: float) -> Array:
        """Return the valid points within a square reach, in flat coordinates."""
        return _flatten(points, self.from_sensor, self.surface, reach)

    def flatten_boxes(self, boxes: Array) -> Array:
        """Take boxes from the sensor's frame into flat coordinates."""
        flat = transform_boxes(self.from_sensor, boxes)
        flat[:, 2] -= _surface_heights(self.surface, flat)
        return flat

    def restore_boxes(self, flat: Array) -> Array:
        """Take boxes from flat coordinates back into the sensor's frame."""
        level = flat.copy()
        level[:, 2] += _surface_heights(self.surface, flat)
        boxes = transform_boxes(invert(self.from_sensor), level)
        # For a tilted sensor, take the yaw that gives the right heading once it is level again.
        headings = [np.cos(flat[:, 6]), np.sin(flat[:, 6])]
        x, y = np.linalg.pinv(self.from_sensor[:2, :2]) @ headings
        boxes[:, 6] = np.arctan2(y, x)
        return boxes


#: For points that are in flat coordinates already.
FLAT = Ground(np.eye(4), np.zeros((2, 2), np.float32))


def find_ground(points: Array, mount: Array, reach: float) -> Ground:
    """Estimate the ground from (N, 3) float32 points. `mount` says roughly which way is up."""
    upright = np.eye(4)
    upright[:3, :3] = mount[:3, :3]
    tiles = 2 * math.ceil(reach / TILE) + 2
    lowest, bare = lowest_points(sampled(points, upright, _ENOUGH_POINTS)[0], tiles)
    near = lowest[np.hypot(lowest[:, 0], lowest[:, 1]) < _PLANE_REACH]
    if (beneath := near[:, 2] < _CEILING).sum() >= _MIN_TILES:
        near = near[beneath]
    slope_x, slope_y, height = (
        _fit_plane(near) if len(near) >= _MIN_TILES else (0.0, 0.0, -mount[2, 3])
    )
    length = math.sqrt(slope_x**2 + slope_y**2 + 1)
    tilt = pose_from(
        np.array([0, 0, -height / length]), np.array([-slope_y, slope_x, 0, 1 + length])
    )
    return Ground(tilt @ upright, _fit_surface(transform_points(tilt, lowest), bare, tiles))


def _fit_plane(lowest: Array) -> Array:
    """Return a, b and c of the plane z = ax + by + c on which most of the lowest points lie."""
    design = np.column_stack([lowest[:, :2], np.ones(len(lowest))])
    triples = (_TRIPLES * len(lowest)).astype(np.intp)
    triples = triples[np.abs(np.linalg.det(design[triples])) > 1.0]
    planes = np.linalg.solve(design[triples], lowest[triples, 2:])[..., 0]
    planes = planes[np.hypot(planes[:, 0], planes[:, 1]) < _MAX_SLOPE]
    planes = np.vstack([planes, [0.0, 0.0, np.percentile(lowest[:, 2], 25)]])
    above = lowest[:, 2] - planes @ design.T
    plane = planes[((np.abs(above) < 0.12).sum(1) - 0.5 * (above < -0.4).sum(1)).argmax()]
    for _ in range(4):
        residual = lowest[:, 2] - design @ plane
        weighted = design.T * np.exp(-((residual / 0.2) ** 2))
        plane = plane + np.linalg.solve(weighted @ design + 1e-3 * np.eye(3), weighted @ residual)
    return plane


def _fit_surface(lowest: Array, bare: Array, tiles: int) -> Array:
    """Return a smooth surface through the lowest points, ignoring those that stand above it."""
    column, row = np.clip(lowest[:, :2] / TILE + tiles / 2, 0, tiles - 1).astype(np.intp).T
    ranges = np.hypot(lowest[:, 0], lowest[:, 1])
    slack = 1 + ranges / 80  # the ground strays further from the plane far away
    surface = np.zeros((tiles, tiles), np.float32)
    votes = np.zeros((tiles, tiles, 2), np.float32)
    for blur, tolerance, slope in _SURFACE_STEPS:
        residual = lowest[:, 2] - surface[row, column]
        scale = (tolerance * slack + slope * ranges * bare) * np.where(residual > 0, 0.7, 1.6)
        weight = np.exp(-np.minimum((residual / scale) ** 2, 30))
        votes[row, column, 0] = weight * residual
        votes[row, column, 1] = weight
        blurred = cv2.GaussianBlur(votes, (0, 0), blur)
        surface += blurred[..., 0] / (blurred[..., 1] + 0.01)
    return surface


@compiled
def _between_tiles(metres: float, tiles: int) -> tuple[int, float]:
    """Return the tile at or before a place, and the share of the next. NaN gives the first."""
    place = metres / TILE + (tiles - 1) / 2
    place = min(place, tiles - 1 - 1e-6) if place > 0 else 0.0
    return int(place), place - int(place)


@compiled
def _surface_height(surface: Array, x: float, y: float) -> float:
    (column, u), (row, v) = _between_tiles(x, len(surface)), _between_tiles(y, len(surface))
    near = (1 - u) * surface[row, column] + u * surface[row, column + 1]
    far = (1 - u) * surface[row + 1, column] + u * surface[row + 1, column + 1]
    return (1 - v) * near + v * far


@compiled
def _surface_heights(surface: Array, positions: Array) -> Array:
    heights = np.empty(len(positions))
    for n in range(len(positions)):
        heights[n] = _surface_height(surface, positions[n, 0], positions[n, 1])
    return heights


@compiled
def flat_point(
    points: Array, n: int, from_sensor: Array, surface: Array
) -> tuple[float, float, float]:
    """Return one point in the flat coordinates of a `Ground`. An invalid one is not finite."""
    x, y, z = points[n, 0], points[n, 1], points[n, 2]
    x, y, z = transform_point(from_sensor, x if is_return(x, y, z) else math.nan, y, z)
    return x, y, z - _surface_height(surface, x, y)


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
