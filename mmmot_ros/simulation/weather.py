"""Put simulated weather into real scans."""

from dataclasses import replace

import numpy as np

from mmmot_ros.detection.cells import ABOVE_GROUND
from mmmot_ros.detection.levelling import find_ground
from mmmot_ros.frame import Frame

_SNOW = 0.05  # the share of the rays that a flake stops
_LOST, _LOST_FROM = 0.9, 12.0  # the share of a wet road's returns that is lost; from this range, m
_MIRRORED, _STRAY = 0.1, 0.005  # shares of the returns above the road, and of those on it


def snowy(rng: np.random.Generator, frame: Frame) -> Frame:
    """Return a frame in which some rays end in the air, mostly 3 to 20 m from the LiDAR."""
    points = frame.coordinates().copy()
    stopped = rng.random(len(points)) < _SNOW
    ranges = 1.5 + rng.gamma(2, 4, (stopped.sum(), 1))
    points[stopped] *= np.minimum(ranges / np.linalg.norm(points[stopped], axis=1)[:, None], 1)
    return replace(frame, points=points)


def wet(rng: np.random.Generator, frame: Frame) -> Frame:
    """Return a frame whose road is a mirror: it returns little, and shows things beneath itself."""
    points = frame.coordinates()
    ground = find_ground(points, frame.mount, 50.0)
    # Boxes on the points give the height of every one, where `flatten` would leave some out.
    x, y, height = ground.flatten_boxes(np.pad(points, ((0, 0), (0, 4))).astype(float))[:, :3].T
    road, chances = height < ABOVE_GROUND, rng.random((2, len(points)))
    lost = road & (chances[0] < _LOST * np.minimum(np.hypot(x, y) / _LOST_FROM, 1))
    mirrored = ~road & (chances[1] < _MIRRORED)
    images = points[mirrored] - 2 * height[mirrored, None] * ground.from_sensor[2, :3]
    strays = points[road & (chances[1] < _STRAY)]
    strays *= rng.uniform(1.1, 2.0, (len(strays), 1))
    return replace(frame, points=np.vstack([points[~lost], images, strays]), intensities=None)
