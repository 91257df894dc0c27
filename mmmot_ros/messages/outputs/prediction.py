"""Carry tracks forward to the time at which they are published."""

from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import invert
from mmmot_ros.messages.places import Place
from mmmot_ros.objects import VEHICLES, Tracks
from mmmot_ros.odometry.motion import advance
from mmmot_ros.tracking.kalman import predict

#: Seconds. Older tracks are predicted only this far, and their stamp says so.
MAX_PREDICTION = 0.5


def predicted(tracks: Tracks, seconds: float) -> Tracks:
    """Return tracks as their motion model expects them some time later."""
    means = np.column_stack([tracks.boxes, tracks.velocities, tracks.yaw_rates])
    covariances = tracks.covariances.copy()
    for mean, covariance, label in zip(means, covariances, tracks.labels, strict=True):
        predict(mean, covariance, seconds, label in VEHICLES)
    boxes, velocities = means[:, :7].copy(), means[:, 7:10].copy()
    return replace(tracks, boxes=boxes, velocities=velocities, covariances=covariances)


def later_to_output(place: Place, frame: Frame, seconds: float) -> Array:
    """Return the way into the output frame some time later, when that may have driven on."""
    if not place.output_rides or place.twist is None:
        return place.to_output
    sensor = frame.to_world @ invert(frame.mount) @ place.mount
    return place.to_output @ sensor @ invert(sensor @ advance(place.twist, seconds))
