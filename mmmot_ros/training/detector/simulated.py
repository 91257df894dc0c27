"""Scans of simulated places, by many kinds of LiDAR at any height."""

from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.simulation.drive import true_objects
from mmmot_ros.simulation.parking import make_parking
from mmmot_ros.simulation.sensors import (
    World,
    lidar_directions,
    rosette_directions,
    scan,
    scattered_directions,
)
from mmmot_ros.simulation.street import make_street
from mmmot_ros.training.detector.scans import Scan, prepare_scan

SCANS_OF_A_PLACE = 6
_PARKING_SHARE = 0.5
# Beams, lowest and highest elevation in degrees, and columns of common spinning LiDARs.
_SPINNING = (
    (16, -15, 15, 1800),
    (16, -15, 15, 900),
    (32, -30.7, 10.7, 1100),
    (32, -22.5, 22.5, 1024),
    (32, -16, 7, 1800),
    (40, -16, 7, 1800),
    (64, -22.5, 22.5, 1024),
    (64, -16.6, 16.6, 2048),
    (64, -24.8, 2, 2000),
    (128, -22.5, 22.5, 1024),
)
# Heights in metres, and their shares: on a small robot, a bumper or cart, a roof, a lorry or mast.
_HEIGHTS, _HEIGHT_SHARES = ((0.2, 0.6), (0.6, 1.6), (1.6, 2.1), (2.1, 4.0)), (0.2, 0.2, 0.48, 0.12)


def simulated_place(rng: np.random.Generator) -> list[Scan]:
    """Return SCANS_OF_A_PLACE scans of a new street or car park."""
    place = make_parking(rng) if rng.random() < _PARKING_SHARE else make_street(rng, 3.0)
    world, scans = World(place), []
    for time in rng.uniform(0, 3, SCANS_OF_A_PLACE):
        world.set_time(time)
        mount = planar_pose(0, 0, rng.uniform(*rng.choice(_HEIGHTS, p=_HEIGHT_SHARES)), 0)
        pose = place.ego_pose(time) @ mount
        frame = Frame(time, scan(rng, world, pose, _random_lidar(rng)), mount=mount)
        scans.append(replace(prepare_scan(frame, true_objects(place, time, pose)), simulated=True))
    return scans


def _random_lidar(rng: np.random.Generator) -> Array:
    kind = rng.random()
    if kind < 0.09:  # such as Livox's Avia and Mid-70
        return rosette_directions(rng, int(rng.integers(10_000, 25_000)), rng.uniform(40, 77))
    if kind < 0.18:  # such as the Mid-360, which is often tilted
        return scattered_directions(rng, 20_000, rng.uniform(-25, -7), 52, 360)
    if kind < 0.24:  # mirrors, which look ahead
        return scattered_directions(rng, int(rng.integers(40_000, 120_000)), -12.5, 12.5, 120)
    return lidar_directions(*_SPINNING[rng.integers(len(_SPINNING))])
