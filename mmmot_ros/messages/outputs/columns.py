"""Boxes and covariances as rows of the float64 fields of ROS's geometry messages."""

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.records import YAW, X, Y, Z

_TILT_VARIANCE = 0.01  # for roll, pitch and their rates, which are not estimated


def poses(places: Array, yaws: Array) -> Array:
    """Return upright Poses: (N, 7) positions and quaternions."""
    return np.column_stack([places, np.zeros((len(yaws), 2)), np.sin(yaws / 2), np.cos(yaws / 2)])


def six_by_six(covariances: Array, entries: list[int]) -> Array:
    """Lay out the covariance of x, y, z and yaw, or of their rates, as ROS does."""
    full = np.zeros((len(covariances), 6, 6))
    places = np.array([0, 1, 2, 5])
    full[:, places[:, None], places] = covariances[:, entries][:, :, entries]
    full[:, 3, 3] = full[:, 4, 4] = _TILT_VARIANCE
    return full


def pose_covariances(tracks: Tracks) -> Array:
    """Return the (N, 36) covariances of the tracks' poses."""
    return six_by_six(tracks.covariances, [X, Y, Z, YAW]).reshape(-1, 36)


def row_bytes(*columns: Array) -> list[bytes]:
    """Return each row of some columns as float64 values."""
    return [row.tobytes() for row in np.column_stack(columns).astype("<f8")]
