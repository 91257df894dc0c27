"""The fixed things along a street: road, buildings, plants and street furniture."""

from collections.abc import Callable, Iterator

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.simulation.meshes import Mesh, ball, block, join, leaves, rod

KERB = 0.1  # m, the height of the pavement
PAVEMENT = 3.5  # m, its width
_METAL, _BARK, _WINDOW, _SHADE = (125, 125, 125), (45, 65, 90), (95, 75, 60), (30, 70, 35)


def make_scenery(rng: np.random.Generator, start: float, end: float, half_width: float) -> Mesh:
    """Return a street along x whose kerbs are `half_width` from its centre line."""
    middle, length = (start + end) / 2, end - start
    parts = [block((middle, 0, -1), (length + 400, 400, 1), (88, 86, 84))]
    parts += [block((x, 0, 0), (3, 0.15, 0.004), (235,) * 3) for x in np.arange(start, end, 8)]
    for side in (-1, 1):
        kerb = half_width + PAVEMENT / 2
        verge = half_width + PAVEMENT + 75
        parts.append(
            block((middle, side * kerb, 0), (length + 400, PAVEMENT, KERB), (150, 152, 155))
        )
        parts.append(block((middle, side * verge, 0), (length + 400, 150, KERB), (70, 115, 85)))
        parts += _buildings(rng, start, end, side, half_width + PAVEMENT)
        for x in np.arange(start, end, 11.0):
            thing = _AT_THE_KERB[rng.integers(len(_AT_THE_KERB))](rng)
            place = planar_pose(x + rng.uniform(0, 8), side * (half_width + 0.5), KERB, 0)
            parts.append(join(thing).moved(place))
        for x in np.arange(start, end, 3.5):
            thing = _ON_THE_VERGE[rng.integers(len(_ON_THE_VERGE))](rng)
            y = side * (half_width + PAVEMENT + 1.3 + rng.exponential(6))
            yaw = (
                rng.choice([0, 0, np.pi / 2, rng.uniform(0, np.pi)])
                if abs(y) > half_width + 9
                else 0
            )
            parts.append(join(thing).moved(planar_pose(x, y, KERB, float(yaw))))
    return join(parts)


def make_obstacle(rng: np.random.Generator) -> Mesh:
    """Return a plant or some furniture that fits in a parking bay, standing on the origin."""
    return join(_IN_A_BAY[rng.integers(len(_IN_A_BAY))](rng))


def _buildings(
    rng: np.random.Generator, start: float, end: float, side: int, edge: float
) -> Iterator[Mesh]:
    x, setback = start, rng.uniform(2, 20)
    while x < end:
        length, depth, height = rng.uniform((8, 8, 4), (24, 14, 15))
        face = edge + setback + rng.uniform(0, 5)
        wall = rng.uniform(130, 215) * rng.uniform((0.75, 0.9, 0.95), 1.1)
        yield block((x + length / 2, side * (face + depth / 2), 0), (length, depth, height), wall)
        for column in np.arange(x + 1.5, x + length - 1, 3.0):
            for floor in np.arange(1.0, height - 2, 3.0):
                yield block((column, side * face, floor), (1.3, 0.06, 1.4), _WINDOW, 0.4)
        x += length + rng.choice([0, rng.uniform(2, 16)])


def _foliage(rng: np.random.Generator, centre: tuple[float, ...], radii: Array) -> list[Mesh]:
    directions = rng.normal(size=(int(60 + 150 * radii[0] * radii[2]), 3))
    directions *= (
        rng.uniform(0.75, 1.0, (len(directions), 1)) / np.linalg.norm(directions, axis=1)[:, None]
    )
    return [ball(centre, 0.75 * radii, _SHADE), leaves(rng, directions * radii + centre, 0.11)]


def _tree(rng: np.random.Generator) -> list[Mesh]:
    trunk = rng.uniform(1.8, 3.5)
    radii = rng.uniform(1.0, 2.2) * rng.uniform(0.9, 1.1, 3)
    stem = rod((0, 0, 0), (*rng.normal(0, 0.1, 2), trunk + 1), rng.uniform(0.07, 0.3), _BARK)
    return [stem, *_foliage(rng, (0, 0, trunk + radii[2]), radii)]


def _bush(rng: np.random.Generator) -> list[Mesh]:
    radii = rng.uniform((0.3, 0.3, 0.4), (2.4, 1.2, 1.2))
    return _foliage(rng, (0, 0, 0.7 * radii[2]), radii)


def _hedge(rng: np.random.Generator) -> list[Mesh]:
    size = rng.uniform((2, 0.6, 0.8), (9, 1.8, 2.2))
    centres = (rng.random((int(90 * size[0]), 3)) - (0.5, 0.5, 0)) * size
    return [block((0, 0, 0), size - 0.3, _SHADE), leaves(rng, centres, 0.1)]


def _wall(rng: np.random.Generator) -> list[Mesh]:
    return [
        block((0, 0, 0), rng.uniform((1.5, 0.15, 0.5), (10, 0.45, 2.3)), rng.uniform(110, 170, 3))
    ]


def _fence(rng: np.random.Generator) -> list[Mesh]:
    half, height = rng.uniform((1.5, 0.7), (5, 1.9))
    posts = [
        block((x, 0, 0), (0.1, 0.1, height), _BARK)
        for x in np.arange(-half, half, rng.uniform(0.2, 2))
    ]
    return posts + [block((0, 0, z * height), (2 * half, 0.04, 0.12), _BARK) for z in (0.4, 0.85)]


def _shed(rng: np.random.Generator) -> list[Mesh]:
    return [block((0, 0, 0), rng.uniform((1.2, 0.8, 1.0), (5, 2.6, 2.8)), rng.uniform(80, 190, 3))]


def _bin(rng: np.random.Generator) -> list[Mesh]:
    return [
        block((0, 0, 0), rng.uniform((0.2, 0.2, 0.6), (1.0, 0.7, 1.5)), rng.uniform(40, 130, 3))
    ]


def _sign(rng: np.random.Generator) -> list[Mesh]:
    height = rng.uniform(1.2, 3.0)
    plate = block((0, 0, height - 0.5), (0.04, *rng.uniform(0.3, 0.7, 2)), rng.uniform(30, 240, 3))
    return [rod((0, 0, 0), (0, 0, height), 0.04, _METAL), plate]


def _lamp(rng: np.random.Generator) -> list[Mesh]:
    height = rng.uniform(4, 7)
    head = ball((0, 0, height), (0.25, 0.25, 0.2), (220, 235, 240))
    return [rod((0, 0, 0), (0, 0, height), rng.uniform(0.06, 0.14), _METAL), head]


_Thing = Callable[[np.random.Generator], list[Mesh]]
_AT_THE_KERB: tuple[_Thing, ...] = (_tree, _tree, _bin, _sign, _lamp)
_IN_A_BAY: tuple[_Thing, ...] = (*_AT_THE_KERB, _bush, _bush, _bush, _shed)
_ON_THE_VERGE: tuple[_Thing, ...] = (
    _tree,
    _bush,
    _bush,
    _bush,
    _hedge,
    _hedge,
    _wall,
    _fence,
    _shed,
    _bin,
    _sign,
)
