"""A LiDAR and a camera that look at a street through Open3D's ray casting."""

from dataclasses import dataclass

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import optional_import
from mmmot_ros.simulation.meshes import Mesh, join
from mmmot_ros.simulation.street import Street

_SUN = np.array([-0.45, 0.35, 0.82])
_HORIZON, _ZENITH = np.array([240, 228, 215]), np.array([225, 165, 110])
_LIDAR_RANGE = 100.0  # m


@dataclass(frozen=True)
class Hits:
    """What each ray met."""

    distances: Array  # infinite where it met nothing
    normals: Array
    colours: Array
    returns: Array


class _Scene:
    def __init__(self, mesh: Mesh) -> None:
        open3d = optional_import("open3d", "the simulator")
        self._tensor = open3d.core.Tensor
        self._materials = np.column_stack([mesh.colours, mesh.returns]).astype(np.float32)
        self._scene = open3d.t.geometry.RaycastingScene()
        vertices = mesh.triangles.reshape(-1, 3).astype(np.float32)
        faces = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        self._scene.add_triangles(self._tensor(vertices), self._tensor(faces))

    def cast(self, rays: Array) -> Array:
        """Return distance, normal, colour and return chance for each ray, side by side."""
        found = self._scene.cast_rays(self._tensor(rays))
        materials = self._materials.take(found["primitive_ids"].numpy(), axis=0, mode="clip")
        return np.column_stack(
            [found["t_hit"].numpy(), found["primitive_normals"].numpy(), materials]
        )


class World:
    """A street at one moment."""

    def __init__(self, street: Street, time: float = 0.0) -> None:
        self._street = street
        self._scenery = _Scene(street.scenery)
        self.set_time(time)

    def set_time(self, time: float) -> None:
        """Move the road users to where they are at a time."""
        self._actors = _Scene(join(actor.placed(time) for actor in self._street.actors))

    def cast(self, pose: Array, directions: Array) -> Hits:
        """Cast rays from a sensor's pose along unit directions in its frame."""
        rays = np.empty((len(directions), 6), np.float32)
        rays[:, :3] = pose[:3, 3]
        rays[:, 3:] = directions @ pose[:3, :3].T
        found, moving = self._scenery.cast(rays), self._actors.cast(rays)
        nearer = moving[:, 0] < found[:, 0]
        found[nearer] = moving[nearer]
        return Hits(found[:, 0], found[:, 1:4], found[:, 4:7], found[:, 7])


def lidar_directions(beams: int, lowest: float, highest: float, columns: int) -> Array:
    """Return the rays of a spinning LiDAR whose beams span two elevations, in degrees."""
    up, around = np.meshgrid(
        np.radians(np.linspace(lowest, highest, beams)), np.arange(columns) * 2 * np.pi / columns
    )
    return _directions(up.ravel(), around.ravel())


def rosette_directions(rng: np.random.Generator, count: int, view: float) -> Array:
    """Return the rays of two prisms that turn against each other, in a cone of `view` degrees."""
    turns = np.linspace(0, 1, count)[:, None] * rng.uniform((11, -9), (14, -7)) + rng.random(2)
    place = np.exp(2j * np.pi * turns).sum(1) * np.radians(view) / 4
    beside = np.radians(0.3) * (np.arange(count) % 6 - 2.5)  # a row of lasers
    return _directions(place.imag + beside, place.real)


def scattered_directions(
    rng: np.random.Generator, count: int, lowest: float, highest: float, view: float
) -> Array:
    """Return rays without a pattern, between two elevations and across `view` degrees."""
    return _directions(
        *np.radians(rng.uniform((lowest, -view / 2), (highest, view / 2), (count, 2))).T
    )


def _directions(up: Array, around: Array) -> Array:
    return np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


def scan(rng: np.random.Generator, world: World, pose: Array, directions: Array) -> Array:
    """Return a noisy cloud in the LiDAR's frame."""
    hits = world.cast(pose, directions)
    seen = (hits.distances < _LIDAR_RANGE) & (rng.random(len(directions)) < hits.returns)
    distances = hits.distances[seen] + rng.normal(0, 0.02, seen.sum())
    return (directions[seen] * distances[:, None]).astype(np.float32)


def photograph(world: World, pose: Array, matrix: Array, width: int, height: int) -> Array:
    """Return the BGR image of a pinhole camera whose optical frame is at `pose`."""
    columns, rows = np.meshgrid(np.arange(width), np.arange(height))
    directions = (
        np.column_stack([columns.ravel(), rows.ravel(), np.ones(rows.size)])
        @ np.linalg.inv(matrix).T
    )
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    hits = world.cast(pose, directions)
    lit = hits.colours * (0.6 + 0.5 * np.abs(hits.normals @ _SUN))[:, None]
    sky = _HORIZON + np.clip(3 * directions @ pose[2, :3], 0, 1)[:, None] * (_ZENITH - _HORIZON)
    clarity = np.exp(-hits.distances / 500)[:, None]
    image = clarity * lit + (1 - clarity) * sky
    return np.clip(image, 0, 255).astype(np.uint8).reshape(height, width, 3)
