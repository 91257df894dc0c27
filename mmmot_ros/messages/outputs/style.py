"""How a track looks, in RViz and in videos alike."""

import colorsys
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import transform_points
from mmmot_ros.objects import Tracks

ARROW_TIME = 1.0  # s: an arrow ends where the object will be by then
MIN_ARROW_SPEED = 0.5  # m/s
HIDDEN_OPACITY = 0.35  # of a track that nothing sees at present
_TRAIL_POINTS, _TRAIL_STEP, _TRAIL_TIME = 16, 0.2, 3.0  # at least this many seconds apart; and kept


def colour_of(identity: int) -> tuple[float, float, float]:
    """Return red, green and blue in 0..1. Neighbouring identities get distant hues."""
    return colorsys.hsv_to_rgb(identity * 0.618034 % 1, 0.7, 1.0)


def caption(identity: int, label: str, velocity: Sequence[float], occluded: bool) -> str:
    """Return the text beside a box."""
    speed = math.hypot(velocity[0], velocity[1])
    return f"{label} {identity}  {speed:.1f} m/s" + "  hidden" * bool(occluded)


class Trails:
    """Where the tracks have been lately, in the world frame."""

    def __init__(self) -> None:
        self._points: dict[int, deque[tuple[float, ...]]] = {}

    def extend(self, stamp: float, tracks: Tracks, pose: Array) -> list[Array]:
        """Add the tracks' places on the ground, and return each one's trail moved by a pose."""
        self._points = {
            i: trail for i, trail in self._points.items() if 0 <= stamp - trail[-1][0] < _TRAIL_TIME
        }
        trails = []
        for identity, (x, y, z, _, _, height, _) in zip(
            tracks.ids.tolist(), tracks.boxes.tolist(), strict=True
        ):
            now = (stamp, x, y, z - height / 2)
            trail = self._points.setdefault(identity, deque([now], _TRAIL_POINTS))
            if stamp - trail[-1][0] >= _TRAIL_STEP - 1e-3:
                trail.append(now)
            trails.append(transform_points(pose, np.array([*trail, now])[:, 1:]))
        return trails
