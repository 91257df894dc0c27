"""Coloured triangle soups, and the simple solids that scenes are built from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import transform_points

Triple = Sequence[float] | Array


@dataclass(frozen=True)
class Mesh:
    """Triangles with a colour and a chance of returning a LiDAR pulse."""

    triangles: Array  # (T, 3, 3)
    colours: Array  # (T, 3) blue, green and red in 0..255
    returns: Array  # (T,) in 0..1

    def moved(self, pose: Array) -> "Mesh":
        """Return the mesh at another pose."""
        return Mesh(transform_points(pose, self.triangles), self.colours, self.returns)


def join(meshes: Iterable[Mesh]) -> Mesh:
    """Return several meshes as one."""
    parts = [(mesh.triangles, mesh.colours, mesh.returns) for mesh in meshes]
    return Mesh(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def painted(triangles: Array, colour: Triple, returns: float = 1.0) -> Mesh:
    """Return triangles of one material."""
    count = len(triangles)
    return Mesh(triangles, np.tile(np.asarray(colour, float), (count, 1)), np.full(count, returns))


def loft(rings: Array, colour: Triple, returns: float = 1.0) -> Mesh:
    """Return the closed solid through (R, K, 3) convex outlines."""
    ends = np.broadcast_to(rings[[0, -1]].mean(1, keepdims=True), (2, *rings.shape[1:]))
    rings = np.concatenate([ends[:1], rings, ends[1:]])
    turned = np.roll(rings, 1, axis=1)
    lower = np.stack([rings[:-1], turned[:-1], turned[1:]], axis=2)[1:]
    upper = np.stack([rings[:-1], turned[1:], rings[1:]], axis=2)[:-1]
    return painted(np.concatenate([lower, upper]).reshape(-1, 3, 3), colour, returns)


def outline(back: float, front: float, width: float, z: float, bevel: float) -> Array:
    """Return a level rectangle with cut corners, as a ring for `loft`."""
    half = width / 2
    side = [
        (back, half - bevel),
        (back + bevel, half),
        (front - bevel, half),
        (front, half - bevel),
    ]
    return np.array([(x, y, z) for x, y in side] + [(x, -y, z) for x, y in side[::-1]])


def block(base: Triple, size: Triple, colour: Triple, returns: float = 1.0) -> Mesh:
    """Return an upright cuboid that stands on the point `base`."""
    signs = np.array([[(x, y, z) for x, y in ((1, 1), (1, -1), (-1, -1), (-1, 1))] for z in (0, 2)])
    return loft(signs * np.asarray(size) / 2 + np.asarray(base), colour, returns)


def rod(start: Triple, end: Triple, radius: float, colour: Triple, returns: float = 1.0) -> Mesh:
    """Return a cylinder between two points."""
    ends = np.array([start, end], float)
    across = np.linalg.svd((ends[1] - ends[0])[None])[2][1:]
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ across
    return loft(ends[:, None] + circle, colour, returns)


def ball(centre: Triple, radii: Triple, colour: Triple, returns: float = 1.0) -> Mesh:
    """Return an ellipsoid."""
    up, around = np.meshgrid(np.linspace(-1.2, 1.2, 5), np.arange(8) * np.pi / 4, indexing="ij")
    unit = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
    return loft(unit * np.asarray(radii) + np.asarray(centre), colour, returns)


def leaves(rng: np.random.Generator, centres: Array, size: float) -> Mesh:
    """Return one small green triangle around each centre."""
    triangles = centres[:, None] + rng.normal(0, size, (len(centres), 3, 3))
    colours = rng.uniform((30, 90, 40), (60, 140, 90)) * rng.uniform(0.6, 1.2, (len(centres), 1))
    return Mesh(triangles, colours, np.full(len(centres), 0.95))
