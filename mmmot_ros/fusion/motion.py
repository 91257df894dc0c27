"""Guess how detections move, so that they can be found in an image of another moment."""

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import transform_points
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.neighbours import neighbours

_MIN_DELAY, _MAX_AGE = 0.01, 1.0  # s
_REACH = 2.0  # m


def guess_velocities(
    detections: Detections, frame: Frame, tracks: Tracks, stamp: float
) -> Array | None:
    """Give each detection the velocity of the nearest earlier track, in the LiDAR's axes."""
    age = frame.stamp - stamp
    if not 0 <= age <= _MAX_AGE or all(abs(camera.delay) < _MIN_DELAY for camera in frame.cameras):
        return None
    expected = (tracks.boxes[:, :3] + age * tracks.velocities)[:, :2]
    places = transform_points(frame.to_world, detections.boxes[:, :3])[:, :2].copy()
    track, row = neighbours(np.column_stack([expected, np.full(len(tracks), _REACH)]), places).T
    nearest_last = np.argsort(-np.hypot(*(expected[track] - places[row]).T))
    velocities = np.zeros((len(detections), 3))
    velocities[row[nearest_last]] = tracks.velocities[track[nearest_last]] @ frame.to_world[:3, :3]
    return velocities
