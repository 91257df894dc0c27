"""Project points and boxes into camera images."""

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Calibration, Camera
from mmmot_ros.geometry.boxes import BOX_EDGES, box_corners
from mmmot_ros.geometry.poses import transform_points

_NEAR = 0.1  # m, nothing closer to the lens is seen
_TIGHTNESS, _BUILD = 0.95, 0.39  # measured on KITTI's training sequences


def project(calibration: Calibration, points: Array) -> Array:
    """Return the pixels of (..., 3) points in front of the optical frame."""
    x, y = points[..., 0] / points[..., 2], points[..., 1] / points[..., 2]
    if calibration.fisheye:
        radius = np.maximum(np.hypot(x, y), 1e-9)
        angle = np.arctan(radius)
        scale = angle * np.polyval([*calibration.distortion[::-1], 1], angle**2) / radius
        x, y = x * scale, y * scale
    elif any(calibration.distortion):
        x, y = _distort(calibration, x, y)
    matrix = calibration.matrix
    return np.stack([matrix[0, 0] * x + matrix[0, 2], matrix[1, 1] * y + matrix[1, 2]], axis=-1)


def _distort(calibration: Calibration, x: Array, y: Array) -> tuple[Array, Array]:
    k1, k2, p1, p2, k3, k4, k5, k6 = (*calibration.distortion, *(0.0,) * 8)[:8]

    def radial(squared: Array) -> Array:
        return np.polyval([k3, k2, k1, 1], squared) / np.polyval([k6, k5, k4, 1], squared)

    # Far outside the image the polynomial turns back, which would bring points into view again.
    radii = np.linspace(0, 4, 81)
    growing = np.diff(radii * radial(radii**2)) > 0
    limit = radii[-1] if growing.all() else max(radii[growing.argmin()], radii[1])
    beyond = np.maximum(np.hypot(x, y) / limit, 1)
    x, y = x / beyond, y / beyond
    squared = x * x + y * y
    scale = radial(squared)
    return (
        beyond * (x * scale + 2 * p1 * x * y + p2 * (squared + 2 * x * x)),
        beyond * (y * scale + 2 * p2 * x * y + p1 * (squared + 2 * y * y)),
    )


def project_points(camera: Camera, points: Array) -> Array:
    """Return the pixels of (N, 3) points in the LiDAR's frame; NaN behind the camera."""
    optical = transform_points(camera.extrinsic, points)
    optical[~(optical[:, 2] >= _NEAR)] = np.nan
    return project(camera.calibration, optical)


def project_edges(camera: Camera, boxes: Array) -> Array:
    """Return the (N, 12, 2, 2) pixel ends of the boxes' edges; NaN for edges behind the camera."""
    ends = transform_points(camera.extrinsic, box_corners(boxes))[:, BOX_EDGES]
    depth, other = ends[..., 2:], ends[:, :, ::-1]
    behind = depth < _NEAR
    span = np.where(behind & ~behind[:, :, ::-1], other[..., 2:] - depth, np.nan)
    ends = np.where(behind, ends + (other - ends) * (_NEAR - depth) / span, ends)
    return project(camera.calibration, ends)


def project_boxes(camera: Camera, boxes: Array) -> tuple[Array, Array]:
    """Return the boxes' image rectangles (left, top, right, bottom) and the share inside the image.

    The rectangles are cut to the image. Where the share is 0 they are empty.
    """
    pixels = project_edges(camera, boxes).reshape(len(boxes), 24, 2)
    whole = np.nan_to_num(
        np.hstack([np.fmin.reduce(pixels, axis=1), np.fmax.reduce(pixels, axis=1)])
    )
    size = camera.calibration.width - 1, camera.calibration.height - 1
    cut = np.clip(whole, 0, size * 2)
    return cut, rectangle_areas(cut) / np.maximum(rectangle_areas(whole), 1e-9)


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
    both, count = project_boxes(camera, np.vstack([boxes, slim])), len(boxes)
    rectangles, shares = both[0][:count], both[1][:count]
    rectangles[pedestrians, ::2], shares[pedestrians] = both[0][count:, ::2], both[1][count:]
    return rectangles, shares


def rectangle_areas(rectangles: Array) -> Array:
    """Return the areas of (..., 4) rectangles; 0 for inverted ones."""
    return np.maximum(rectangles[..., 2:] - rectangles[..., :2], 0).prod(-1)


def rectangle_overlaps(first: Array, second: Array) -> Array:
    """Return the (N, M) areas that two sets of rectangles share."""
    a, b = first[:, None], second[None]
    shared = [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])]
    return rectangle_areas(np.concatenate(shared, axis=-1))


def rectangle_ious(first: Array, second: Array) -> Array:
    """Return the (N, M) intersections over unions of two sets of rectangles."""
    shared = rectangle_overlaps(first, second)
    union = rectangle_areas(first)[:, None] + rectangle_areas(second) - shared
    return shared / np.maximum(union, 1e-9)
