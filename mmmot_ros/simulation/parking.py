"""Car parks and narrow side streets, where vehicles stand close together and hide each other."""

import math
from collections.abc import Iterator

import numpy as np

from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.simulation.actors import Actor, make_actor
from mmmot_ros.simulation.meshes import Mesh, join
from mmmot_ros.simulation.scenery import make_obstacle, make_scenery
from mmmot_ros.simulation.street import Street

_REACH, _AISLE = 64.0, 3.4  # m along x; half the width that the ego vehicle's aisle keeps free
_CAR_BAY, _LORRY_BAY = (5.4, 2.45), (13.4, 3.3)  # m, length and width


def make_parking(rng: np.random.Generator) -> Street:
    """Return an aisle with one to five rows of bays on each side, and people among them."""
    actors: list[Actor] = []
    things: list[Mesh] = []
    edge = _AISLE + rng.uniform(0, 2)
    for row in range(rng.choice([1, 1, 2, 3, 5])):
        turn = math.radians(rng.choice([0, 0, 45, 60, 90, 90, 90]))
        length, width = bay = _LORRY_BAY if rng.random() < 0.08 else _CAR_BAY
        depth = length * math.sin(turn) + width * math.cos(turn)
        for side in (-1, 1):
            for own in _row(rng, side * (edge + depth / 2), turn, bay):
                (actors if isinstance(own, Actor) else things).append(own)  # type: ignore[arg-type]
            actors += _people(rng, side * (edge - 0.4)) if row % 2 == 0 else ()
        edge += depth + (rng.uniform(4, 7) if row % 2 else 0.1)
    return Street(join([make_scenery(rng, -_REACH, _REACH, edge), *things]), actors)


def _row(
    rng: np.random.Generator, y: float, turn: float, bay: tuple[float, float]
) -> Iterator[Actor | Mesh]:
    """Yield what fills a row of bays: vehicles, and here and there something else."""
    pitch = bay[1] / math.sin(turn) if turn else bay[0]
    taken, planted = rng.uniform(0.15, 0.95), rng.uniform(0, 0.5)
    labels = ["car"] if bay is _CAR_BAY else ["truck", "truck", "bus"]
    for x in np.arange(-_REACH, _REACH, pitch * rng.uniform(1.0, 1.2)):
        yaw = turn + np.pi * rng.integers(2) + rng.normal(0, 0.03)
        place = x + rng.normal(0, 0.08), y + rng.normal(0, 0.05 + 0.2 * math.sin(turn)), 0.0
        if rng.random() < taken:
            yield make_actor(rng, str(rng.choice(labels)), place, yaw, 0.0)
        elif rng.random() < planted:
            yield make_obstacle(rng).moved(planar_pose(*place, yaw))


def _people(rng: np.random.Generator, y: float) -> Iterator[Actor]:
    """Yield people who stand along a row, alone or in twos and threes."""
    for x in np.arange(-_REACH, _REACH, 22.0):
        x += rng.uniform(0, 18)
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            x += rng.uniform(0.7, 1.2)
            yield make_actor(rng, "pedestrian", (x, y, 0.0), rng.uniform(0, 2 * np.pi), 0.0)
