"""OpenCV's models of a lens, from a point in the optical frame to its pixel."""

import functools
import math
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import compiled
from mmmot_ros.frame import Calibration


class Optics(NamedTuple):
    """A calibration as compiled code reads it."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...]  # always eight
    fisheye: bool
    limit: float  # the radius, at a depth of 1, up to which the distortion holds


def optics_of(calibration: Calibration) -> Optics:
    """Return a calibration's optics."""
    (fx, _, cx), (_, fy, cy), _ = np.asarray(calibration.matrix, float).tolist()
    distortion = (*map(float, calibration.distortion), *(0.0,) * 8)[:8]
    return Optics((fx, fy), (cx, cy), distortion, bool(calibration.fisheye), _limit(distortion))


@functools.lru_cache(64)
def _limit(distortion: tuple[float, ...]) -> float:
    """Far outside the image the polynomial turns back, which would bring points into view again."""
    if not any(distortion):
        return math.inf
    radii = np.linspace(0, 4, 81)
    growing = np.diff([radius * _radial(distortion, radius**2) for radius in radii.tolist()]) > 0
    return float(radii[-1] if growing.all() else max(radii[growing.argmin()], radii[1]))


@compiled
def _radial(distortion: tuple[float, ...], squared: float) -> float:
    k1, k2, _, _, k3, k4, k5, k6 = distortion
    above = 1 + squared * (k1 + squared * (k2 + squared * k3))
    return above / (1 + squared * (k4 + squared * (k5 + squared * k6)))


@compiled
def pixel_of(optics: Optics, x: float, y: float, depth: float) -> tuple[float, float]:
    """Return the pixel of a point in front of the lens."""
    x, y = x / depth, y / depth
    if optics.fisheye:
        k1, k2, k3, k4 = optics.distortion[:4]
        radius = max(math.hypot(x, y), 1e-9)
        angle = math.atan(radius)
        squared = angle * angle
        bent = angle * (1 + squared * (k1 + squared * (k2 + squared * (k3 + squared * k4))))
        x, y = x * bent / radius, y * bent / radius
    elif optics.limit < math.inf:
        p1, p2 = optics.distortion[2:4]
        beyond = max(math.sqrt(x * x + y * y) / optics.limit, 1.0)
        u, v = x / beyond, y / beyond
        squared = u * u + v * v
        scale = _radial(optics.distortion, squared)
        x = beyond * (u * scale + 2 * p1 * u * v + p2 * (squared + 2 * u * u))
        y = beyond * (v * scale + 2 * p2 * u * v + p1 * (squared + 2 * v * v))
    return optics.focal[0] * x + optics.centre[0], optics.focal[1] * y + optics.centre[1]
