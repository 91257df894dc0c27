"""Bring clouds into the frame that a published network was trained in, with earlier sweeps."""

from collections import deque

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.detection.levelling import find_level
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import invert, transform_points

_MAX_LAG = 0.55  # s


class Sweeps:
    """The latest clouds. `convention` takes the level frame into the network's."""

    def __init__(self, count: int, convention: Array) -> None:
        self._convention = convention
        self._kept: deque[tuple[float, Array, Array]] = deque(maxlen=count)

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, frame: Frame) -> tuple[Array, Array]:
        """Return rows of x, y, z, intensity in 0..1 and lag, and the pose back to the LiDAR."""
        points = frame.coordinates()
        to_network = self._convention @ find_level(points, frame.mount)
        valid = points.any(axis=1) & (np.abs(points) < 1e4).all(axis=1)
        cloud = np.column_stack([points[valid], _intensities(frame, valid)])
        # Without odometry an earlier sweep cannot be placed.
        while self._kept and (
            frame.pose is None or not 0 < frame.stamp - self._kept[0][0] < _MAX_LAG
        ):
            self._kept.popleft()
        self._kept.append((frame.stamp, frame.to_world, cloud))
        from_world, parts = to_network @ invert(frame.to_world), []
        for stamp, to_world, sweep in reversed(self._kept):
            moved = transform_points(from_world @ to_world, sweep[:, :3])
            parts.append(
                np.column_stack([moved, sweep[:, 3], np.full(len(sweep), frame.stamp - stamp)])
            )
        return np.concatenate(parts).astype(np.float32), invert(to_network)


def _intensities(frame: Frame, valid: Array) -> Array:
    """Drivers give 0..1, 0..255 or raw counts."""
    if frame.intensities is None:
        return np.zeros(valid.sum())
    values = np.clip(np.nan_to_num(frame.intensities[valid]), 0, 1e6)
    highest = values.max(initial=0)
    return values / (1 if highest <= 1 else max(highest, 255))
