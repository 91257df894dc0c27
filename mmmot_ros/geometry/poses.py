"""Rigid transforms as 4x4 matrices. Quaternions are in ROS order: x, y, z, w."""

import math
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.errors import InputError


def _matrix(name: str, values: Any, shape: tuple[int, int]) -> Array:
    try:
        matrix = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a {shape[0]}x{shape[1]} array of numbers: {error}"
        ) from error
    if matrix.shape != shape:
        raise InputError(f"{name} must have the shape {shape}, not {matrix.shape}")
    return matrix


def checked_warp(values: Any) -> Array:
    """Return a caller's affine map from one image to the next as a float matrix."""
    warp = _matrix("an image's warp", values, (2, 3))
    (a, b, x), (c, d, y) = warp.tolist()
    if not (0.1 < a * d - b * c < 10 and math.hypot(a, b, c, d, x, y) < 1e6):
        raise InputError("a warp must be finite, and may not mirror or collapse the image")
    return warp


def checked_pose(values: Any) -> Array:
    """Return a caller's pose as a float matrix, refusing anything but a rigid transform."""
    pose = _matrix("a pose", values, (4, 4))
    if not _is_rigid(pose):
        raise InputError("a pose must hold a rotation, a finite translation and the row 0 0 0 1")
    return pose


@compiled
def _is_rigid(pose: Array) -> bool:
    error = abs(pose[3, 3] - 1)
    for i in range(3):
        error += abs(pose[3, i]) + abs(pose[i, 3]) * 1e-10
        for j in range(3):
            product = pose[0, i] * pose[0, j] + pose[1, i] * pose[1, j] + pose[2, i] * pose[2, j]
            error += abs(product - (i == j))
    return error < 0.05


def pose_from(translation: Array, quaternion: Array) -> Array:
    """Return the matrix of a translation and a quaternion of any non-zero length."""
    x, y, z, w = (quaternion / math.sqrt(quaternion @ quaternion)).tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def quaternion_of(pose: Array) -> Array:
    """Return the unit quaternion of a pose's rotation."""
    (a, b, c), (d, e, f), (g, h, i) = pose[:3, :3].tolist()
    # Every row is the quaternion times one of its components; the largest is the most accurate.
    products = np.array(
        [
            [1 + a - e - i, b + d, c + g, h - f],
            [b + d, 1 - a + e - i, f + h, c - g],
            [c + g, f + h, 1 - a - e + i, d - b],
            [h - f, c - g, d - b, 1 + a + e + i],
        ]
    )
    row = products[products.diagonal().argmax()]
    return row / np.linalg.norm(row)


def planar_pose(x: float, y: float, z: float, yaw: float) -> Array:
    """Return the pose at a position, turned about the vertical axis."""
    return pose_from(np.array([x, y, z]), np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]))


def invert(pose: Array) -> Array:
    """Return the inverse of a rigid transform."""
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, 3] @ pose[:3, :3]
    return inverse


def transform_points(pose: Array, points: Array) -> Array:
    """Apply a pose to points of shape (..., 3)."""
    return points @ pose[:3, :3].T + pose[:3, 3]


@compiled
def turn_point(pose: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Apply a pose's rotation to one point, in compiled code."""
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@compiled
def transform_point(pose: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Apply a pose to one point, in compiled code."""
    x, y, z = turn_point(pose, x, y, z)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@compiled
def sector_of(x: float, y: float, sectors: int) -> int:
    """Return which of so many equal sectors of bearing a place lies in, in compiled code."""
    return int((math.atan2(y, x) / (2 * math.pi) + 1) * sectors) % sectors


def slerp(start: Array, end: Array, fraction: float) -> Array:
    """Turn from one unit quaternion towards another. Fractions outside 0..1 extrapolate."""
    cosine = float(start @ end)
    if cosine < 0:
        end, cosine = -end, -cosine
    angle = math.acos(min(cosine, 1.0))
    if angle < 1e-6:
        return start + fraction * (end - start)
    blend = math.sin((1 - fraction) * angle) * start + math.sin(fraction * angle) * end
    return blend / math.sin(angle)
