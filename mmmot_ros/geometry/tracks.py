"""Express tracks in another frame."""

from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import transform_points
from mmmot_ros.objects import Tracks


def transform_tracks(pose: Array, tracks: Tracks) -> Tracks:
    """Move tracks by a pose. Velocities are only turned, so they stay over the ground."""
    rotation, change = pose[:3, :3], np.eye(11)
    change[:3, :3] = change[7:10, 7:10] = rotation
    return replace(
        tracks,
        boxes=transform_boxes(pose, tracks.boxes),
        velocities=tracks.velocities @ rotation.T,
        covariances=change @ tracks.covariances @ change.T,
        hypotheses=None if tracks.hypotheses is None else transform_points(pose, tracks.hypotheses),
    )
