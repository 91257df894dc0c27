"""Road users of random shape. Each stands on the origin and faces +x."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.simulation.meshes import Mesh, ball, block, join, loft, outline, rod

_TYRE, _GLASS, _SKIN = (28, 28, 28), (70, 55, 45), (130, 160, 205)
_PAINTS = np.array(
    [(225, 225, 225), (170, 168, 165), (45, 42, 40), (140, 80, 35), (45, 45, 175), (95, 95, 95)]
)


@dataclass(frozen=True)
class Actor:
    """A road user that moves in a straight line."""

    label: str
    size: Array  # length, width, height
    mesh: Mesh
    start: Array  # x, y, z of the point beneath its centre at time 0
    yaw: float
    speed: float

    def box(self, time: float) -> Array:
        """Return the true box at a time."""
        heading = np.array([np.cos(self.yaw), np.sin(self.yaw), 0])
        centre = self.start + self.speed * time * heading + (0, 0, self.size[2] / 2)
        return np.array([*centre, *self.size, self.yaw])

    def placed(self, time: float) -> Mesh:
        """Return the mesh at a time."""
        x, y = self.box(time)[:2]
        return self.mesh.moved(planar_pose(x, y, self.start[2], self.yaw))


def make_actor(
    rng: np.random.Generator,
    label: str,
    start: tuple[float, float, float],
    yaw: float,
    speed: float,
) -> Actor:
    """Return a new road user of one kind."""
    size, parts = _SHAPES[label](rng)
    return Actor(label, np.array(size), join(parts), np.array(start), yaw, speed)


_Shape = tuple[tuple[float, float, float], list[Mesh]]


def _paint(rng: np.random.Generator) -> Array:
    return np.clip(rng.choice(_PAINTS) + rng.normal(0, 12, 3), 0, 255)


def _wheels(axles: tuple[float, ...], width: float, radius: float) -> list[Mesh]:
    return [
        rod(
            (x, side * (width / 2 - 0.25), radius),
            (x, side * width / 2, radius),
            radius,
            _TYRE,
            0.8,
        )
        for x in axles
        for side in (-1, 1)
    ]


def _car(rng: np.random.Generator) -> _Shape:
    build = rng.random()
    length = 3.6 + 1.6 * build + rng.uniform(-0.2, 0.3)
    width = 1.6 + 0.4 * build + rng.uniform(-0.05, 0.08)
    height = rng.uniform(1.38, 1.55 + 0.55 * build)
    end = length / 2
    waist = height * rng.uniform(0.55, 0.64)
    bevel = rng.uniform(0.15, 0.4)
    boot = rng.choice([0.1, rng.uniform(0.5, 0.9)])
    bonnet = length * rng.uniform(0.17, 0.27)
    body = [
        outline(0.15 - end, end - 0.1, width - 0.08, 0.22, bevel),
        outline(-end, end, width, 0.55, bevel),
        outline(0.04 - end, end - 0.15, width, waist - 0.15, bevel),
        outline(0.1 - end, end - 0.8 * bonnet, width - 0.08, waist, bevel),
    ]
    rear, front = boot - end + rng.uniform(0.25, 0.6), end - bonnet - rng.uniform(0.55, 0.8)
    eaves = outline(rear, front, width - 0.42, height - 0.08, 0.12)
    sill = outline(boot - end, end - bonnet, width - 0.12, waist, 0.2)
    roof = outline(rear + 0.2, front - 0.25, width - 0.65, height, 0.12)
    paint, returns = _paint(rng), rng.uniform(0.6, 1.0)
    return (length, width, height), [
        loft(np.array(body), paint, returns),
        loft(np.array([sill, eaves]), _GLASS, rng.uniform(0.1, 0.6)),
        loft(np.array([eaves, roof]), paint, returns),
        *(rod(sill[i], eaves[i], 0.05, paint) for i in (1, 2, 5, 6)),
        *(
            block((0.06 - end, y * width, waist - 0.3), (0.1, 0.3, 0.14), (30, 30, 200))
            for y in (-0.3, 0.3)
        ),
        *_wheels((-0.3 * length, 0.31 * length), width + 0.02, 0.32),
    ]


def _truck(rng: np.random.Generator) -> _Shape:
    length, width, height = rng.uniform((6.0, 2.15, 2.7), (11.0, 2.55, 3.8))
    end = length / 2
    cab = rng.uniform(1.7, 2.3)
    paint = _paint(rng)
    load = height - 1.0 if rng.random() < 0.75 else rng.uniform(0.4, 1.0)
    cab_top = height if load < 1.1 else min(height, rng.uniform(2.3, 3.1))
    return (length, width, height), [
        block((end - cab / 2, 0, 0.4), (cab, width - 0.15, 1.2), paint),
        block((end - cab / 2 - 0.08, 0, 1.6), (cab - 0.2, width - 0.25, 0.6), _GLASS, 0.5),
        block((end - cab / 2 - 0.1, 0, 2.2), (cab - 0.2, width - 0.2, cab_top - 2.2), paint),
        block((-cab / 2 - 0.1, 0, 1.0), (length - cab - 0.2, width, load), _paint(rng)),
        block((0, 0, 0.5), (length - 0.2, width * 0.6, 0.5), _TYRE),
        *_wheels((-0.27 * length, end - 1.3), width, 0.48),
    ]


def _bus(rng: np.random.Generator) -> _Shape:
    length, width, height = rng.uniform((9.5, 2.45, 2.9), (13.0, 2.6, 3.5))
    end, paint = length / 2, rng.uniform(40, 230, 3)

    def band(low: float, high: float, colour: Array, returns: float) -> Mesh:
        return loft(
            np.array([outline(-end, end, width, z, 0.15) for z in (low, high)]), colour, returns
        )

    return (length, width, height), [
        band(0.3, 1.3, paint, 1.0),
        band(1.3, 2.4, np.array(_GLASS), rng.uniform(0.2, 0.7)),
        band(2.4, height, paint, 1.0),
        *(
            block((x, 0, 1.3), (0.14, width + 0.02, 1.1), paint)
            for x in np.arange(0.3 - end, end, 1.5)
        ),
        *_wheels((-0.25 * length, 0.3 * length), width + 0.02, 0.48),
    ]


def _figure(
    rng: np.random.Generator, hip: Array, neck: Array, hands: Array, feet: Array
) -> list[Mesh]:
    shirt, trousers, girth = rng.uniform(20, 230, 3), rng.uniform(25, 110, 3), rng.uniform(0.9, 1.3)
    parts = [ball(neck + np.array([0.02, 0, 0.14]), (0.1, 0.085, 0.13), _SKIN)]
    for side, hand, foot in zip((-1, 1), hands, feet, strict=True):
        left = np.array([0, side, 0])
        parts.append(rod(hip + 0.06 * left, neck + 0.08 * left, 0.115 * girth, shirt))
        parts.append(rod(neck + 0.22 * left - (0, 0, 0.04), hand, 0.048 * girth, shirt))
        parts.append(rod(hip + 0.09 * left, foot, 0.072 * girth, trousers))
    return parts


def _pedestrian(rng: np.random.Generator) -> _Shape:
    height, stride = rng.uniform(1.5, 1.92), rng.uniform(-0.33, 0.33)
    hip, neck = np.array([0, 0, 0.5 * height]), np.array([0.03, 0, height - 0.27])
    hands = np.array([(-0.7 * stride, -0.27, 0.47 * height), (0.7 * stride, 0.27, 0.47 * height)])
    feet = np.array([(stride, -0.1, 0.0), (-stride, 0.1, 0.0)])
    return (0.5 + abs(stride), 0.65, height), _figure(rng, hip, neck, hands, feet)


def _cyclist(rng: np.random.Generator) -> _Shape:
    height, paint = rng.uniform(1.6, 1.85), _paint(rng)
    hip, neck = np.array([-0.22, 0, 0.98]), np.array([rng.uniform(-0.1, 0.2), 0, height - 0.27])
    hands = np.array([(0.42, -0.26, 1.05), (0.42, 0.26, 1.05)])
    feet = np.array([(0.1, -0.14, 0.42), (-0.15, 0.14, 0.2)])
    return (1.76, 0.62, height), [
        *_figure(rng, hip, neck, hands, feet),
        *(rod((x, -0.025, 0.34), (x, 0.025, 0.34), 0.34, _TYRE, 0.4) for x in (-0.54, 0.54)),
        rod((-0.54, 0, 0.34), (0.42, 0, 0.9), 0.03, paint),
        rod((0.54, 0, 0.34), (0.4, 0, 1.05), 0.03, paint),
    ]


_SHAPES: dict[str, Callable[[np.random.Generator], _Shape]] = {
    "car": _car,
    "truck": _truck,
    "bus": _bus,
    "pedestrian": _pedestrian,
    "cyclist": _cyclist,
}
