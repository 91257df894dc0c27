"""Project points and boxes into camera images."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.boxes import BOX_EDGES, box_corners
from mmmot_ros.geometry.lenses import Optics, optics_of, pixel_of
from mmmot_ros.geometry.poses import transform_points
from mmmot_ros.geometry.upright import quarter_turns

_NEAR = 0.1  # m, nothing closer to the lens is seen
_TIGHTNESS, _BUILD = 0.95, 0.39  # measured on KITTI's training sequences


def project_points(camera: Camera, points: Array) -> Array:
    """Return the pixels of (N, 3) points in the LiDAR's frame; NaN behind the camera."""
    return _pixels(optics_of(camera.calibration), _optical(camera, points))


def project_edges(camera: Camera, boxes: Array) -> Array:
    """Return the (N, 12, 2, 2) pixel ends of the boxes' edges; NaN for edges behind the camera."""
    return _edges(optics_of(camera.calibration), _optical(camera, box_corners(boxes)))


def project_boxes(camera: Camera, boxes: Array) -> tuple[Array, Array]:
    """Return the boxes' image rectangles (left, top, right, bottom) and the share inside the image.

    The rectangles are cut to the image. Where the share is 0 they are empty.
    """
    size = camera.calibration.width - 1.0, camera.calibration.height - 1.0
    return _outlines(project_edges(camera, boxes), size)


def project_objects(camera: Camera, boxes: Array, pedestrians: Array) -> tuple[Array, Array]:
    """Like `project_boxes`, but as people and detectors draw them: pedestrians tightly."""
    if not pedestrians.any():
        return project_boxes(camera, boxes)
    # The ellipse inside the footprint and the build that goes with the height predict that width
    # about equally well, and their mean better.
    slim = boxes[pedestrians]
    angles = slim[:, 6] - np.arctan2(slim[:, 1], slim[:, 0])
    along, across = np.abs(np.sin(angles)) * slim[:, 3], np.abs(np.cos(angles)) * slim[:, 4]
    width = _TIGHTNESS * (np.hypot(along, across) + _BUILD * slim[:, 5]) / 2
    slim[:, 3:5] *= (width / (along + across))[:, None]
    both = project_boxes(camera, np.vstack([boxes, slim]))
    count = len(boxes)
    rectangles, shares = both[0][:count], both[1][:count]
    sides = slice(quarter_turns(camera, np.eye(3)[2]) % 2, None, 2)
    rectangles[pedestrians, sides] = both[0][count:, sides]
    shares[pedestrians] = both[1][count:]
    return rectangles, shares


def _optical(camera: Camera, points: Array) -> Array:
    return np.ascontiguousarray(transform_points(camera.extrinsic, points), float)


@compiled
def _pixels(optics: Optics, points: Array) -> Array:
    pixels = np.full((len(points), 2), np.nan)
    for n in range(len(points)):
        if points[n, 2] >= _NEAR:
            pixels[n, 0], pixels[n, 1] = pixel_of(optics, points[n, 0], points[n, 1], points[n, 2])
    return pixels


@compiled
def _edges(optics: Optics, corners: Array) -> Array:
    """An edge that passes the lens is cut there."""
    ends = np.full((len(corners), len(BOX_EDGES), 2, 2), np.nan)
    for n in range(len(corners)):
        for edge in range(len(BOX_EDGES)):
            for end in range(2):
                own, other = BOX_EDGES[edge, end], BOX_EDGES[edge, 1 - end]
                x, y, depth = corners[n, own, 0], corners[n, own, 1], corners[n, own, 2]
                if not depth >= _NEAR:
                    if not corners[n, other, 2] >= _NEAR:
                        continue
                    way = (_NEAR - depth) / (corners[n, other, 2] - depth)
                    x += way * (corners[n, other, 0] - x)
                    y += way * (corners[n, other, 1] - y)
                    depth = _NEAR
                ends[n, edge, end, 0], ends[n, edge, end, 1] = pixel_of(optics, x, y, depth)
    return ends


@compiled
def _outlines(ends: Array, size: tuple[float, float]) -> tuple[Array, Array]:
    """Return the rectangle around each box's edges, cut to the image, and the share left."""
    rectangles = np.zeros((len(ends), 4))
    shares = np.ones(len(ends))
    for n in range(len(ends)):
        for axis in range(2):
            low, high = np.inf, -np.inf
            for edge in range(len(BOX_EDGES)):
                for end in range(2):
                    value = ends[n, edge, end, axis]
                    low = value if value < low else low
                    high = value if value > high else high
            if not low < high:
                shares[n] = 0.0
                continue
            start, stop = min(max(low, 0.0), size[axis]), min(max(high, 0.0), size[axis])
            rectangles[n, axis], rectangles[n, axis + 2] = start, stop
            shares[n] *= max(stop - start, 0.0) / (high - low)
    return rectangles, shares
