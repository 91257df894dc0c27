"""Obstacles of no known class, without training: whatever stands on the ground in one piece."""

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.detection.levelling import find_ground
from mmmot_ros.geometry.boxes import containing_box, footprint_contains
from mmmot_ros.objects import Detections

_PIXEL = 0.25  # m; points in touching pixels belong together
_LOWEST, _HIGHEST = 0.25, 2.5  # m above the ground
_MAX_CLEARANCE = 1.2  # m; anything that begins higher, such as a branch, hangs over the road
_MIN_POINTS, _MAX_LENGTH = 5, 14.0  # anything longer is a wall or a hedge
_MIN_SIDE, _MARGIN = 0.2, 0.4  # m of a box; around the known boxes


def find_obstacles(points: Array, mount: Array, reach: float, known: Array) -> Detections:
    """Return boxes around the clusters of (N, 3) float32 points outside the known boxes."""
    ground = find_ground(points, mount, reach)
    flat = ground.flatten(points, reach)
    flat = flat[(flat[:, 2] > _LOWEST) & (flat[:, 2] < _HIGHEST)]
    flat = flat[containing_box(flat, ground.flatten_boxes(known), _MARGIN) < 0]
    boxes, scores = [], []
    for cluster in _split_clusters(flat, reach):
        box = _box_around(cluster)
        grounded = cluster[:, 2].min() < _MAX_CLEARANCE
        if grounded and box[3] < _MAX_LENGTH and not footprint_contains(box, 0.0, 0.0, 1.0):
            boxes.append(box)
            scores.append(0.95 * len(cluster) / (len(cluster) + 2 * _MIN_POINTS))
    return Detections(
        ground.restore_boxes(np.reshape(boxes, (-1, 7))), scores, ["unknown"] * len(boxes)
    )


def _split_clusters(points: Array, reach: float) -> list[Array]:
    """Return the groups of flat points that touch when seen from above."""
    column, row = ((points[:, :2] + reach) / _PIXEL).astype(np.intp).T
    occupied = np.zeros((int(2 * reach / _PIXEL) + 2,) * 2, np.uint8)
    occupied[row, column] = 1
    count, parts, bounds, _ = cv2.connectedComponentsWithStats(occupied)
    parts = parts[row, column]
    # Walls hold most of the points, and no turn makes them fit.
    short = (bounds[:, 2:4].max(1) - 2) * _PIXEL < _MAX_LENGTH * 2**0.5
    wanted = np.flatnonzero((short & (np.bincount(parts, minlength=count) >= _MIN_POINTS))[parts])
    order = wanted[np.argsort(parts[wanted], kind="stable")]
    starts = np.flatnonzero(np.diff(parts[order], prepend=-1))
    return np.split(points[order], starts)[1:]


def _box_around(cluster: Array) -> Array:
    """Return the smallest box on the ground that holds flat points."""
    (x, y), (length, width), degrees = cv2.minAreaRect(np.ascontiguousarray(cluster[:, :2]))
    yaw = np.radians(degrees + 90 * (width > length))
    top = cluster[:, 2].max()
    return np.array(
        [x, y, top / 2, max(length, width, _MIN_SIDE), max(min(length, width), _MIN_SIDE), top, yaw]
    )
