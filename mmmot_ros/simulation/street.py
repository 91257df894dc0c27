"""A street with parked vehicles, moving traffic and people."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.simulation.actors import Actor, make_actor
from mmmot_ros.simulation.meshes import Mesh
from mmmot_ros.simulation.scenery import KERB, make_scenery

_LANES = {-5.0: 4.0, -1.75: 7.0, 1.75: -8.0, 5.0: -6.0}  # y: velocity along x
_EGO_LANE = -1.75
_CYCLE_LANE, _PARKING, _HALF_WIDTH = 7.1, 9.0, 10.4


@dataclass(frozen=True)
class Street:
    """Scenery and road users. The ego vehicle starts at x = 0 and drives along x."""

    scenery: Mesh
    actors: list[Actor]

    @staticmethod
    def ego_pose(time: float) -> Array:
        """Return the pose of the ego vehicle, which weaves a little within its lane."""
        speed, weave = _LANES[_EGO_LANE], 0.35
        yaw = np.arctan2(weave * np.cos(time), speed)
        return planar_pose(speed * time, _EGO_LANE + weave * np.sin(time), 0, yaw)


def make_street(rng: np.random.Generator, duration: float) -> Street:
    """Return a random street, long enough for a drive of `duration` seconds."""
    start, end = -80.0, 90.0 + 15 * duration
    actors = []
    for y, velocity in _LANES.items():
        traffic = _queue(rng, (start, end), y, velocity, gap=26, large=0.3)
        actors += [a for a in traffic if y != _EGO_LANE or abs(a.start[0]) > 8 + a.size[0]]
    for side in (-1, 1):
        actors += _queue(rng, (start, end), side * _PARKING, 0.0, gap=7, large=0.1)
        for x in np.arange(start, end, 45.0):
            place = (x + rng.uniform(0, 35), side * _CYCLE_LANE, 0.0)
            actors.append(make_actor(rng, "cyclist", place, np.pi * (side > 0), 4.5))
        # Each direction has its own side of the pavement, so nobody walks through anybody.
        for offset, yaw in ((1.6, 0.0), (2.7, np.pi)):
            speed = rng.uniform(1.1, 1.6)
            for x in np.arange(start, end, 24.0):
                place = (x + rng.uniform(0, 22), side * (_HALF_WIDTH + offset), KERB)
                actors.append(make_actor(rng, "pedestrian", place, yaw, speed))
    return Street(make_scenery(rng, start, end, _HALF_WIDTH), actors)


def _queue(
    rng: np.random.Generator,
    span: tuple[float, float],
    y: float,
    velocity: float,
    gap: float,
    large: float,
) -> Iterator[Actor]:
    """Yield a row of vehicles with a mean `gap`, of which the share `large` are not cars."""
    x = span[0]
    while x < span[1]:
        label = str(rng.choice(["car", "truck", "bus"], p=[1 - large, large / 2, large / 2]))
        actor = make_actor(
            rng, label, (x, y + rng.normal(0, 0.08), 0.0), np.pi * (y > 0), abs(velocity)
        )
        actor.start[0] += actor.size[0] / 2
        x += actor.size[0] + (0.7 if velocity == 0 else 5.0) + rng.exponential(gap)
        yield actor
