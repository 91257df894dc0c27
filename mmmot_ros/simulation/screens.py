"""Put screens into any scan, real or simulated, to hide what is behind them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mmmot_ros.frame import Frame

_DISTANCE, _TOP = 3.0, 1.5  # m from the LiDAR, and above it
_HALF_ANGLE = np.radians(12)
_UP, _DOWN = 2.5, 1.0  # s


def screened(frame: Frame, bearing: float, half_angle: float = _HALF_ANGLE) -> Frame:
    """Return a frame without images, whose rays around a bearing end on a screen."""
    points = frame.coordinates().copy()
    x, y, z = (points @ frame.mount[:3, :3].T).T
    ahead = x * np.cos(bearing) + y * np.sin(bearing)
    left = y * np.cos(bearing) - x * np.sin(bearing)
    stopped = (ahead > _DISTANCE) & (np.abs(left) < ahead * np.tan(half_angle))
    stopped &= z * _DISTANCE < _TOP * ahead
    points[stopped] *= (_DISTANCE / ahead[stopped])[:, None]
    return replace(frame, points=points, cameras=())


def with_screens(frames: Iterable[Frame], rng: np.random.Generator, view: float) -> Iterator[Frame]:
    """Yield frames with a screen in each quarter turn of the view, which rises and falls.

    `view` is the half angle that is labelled.
    """
    edges = np.linspace(-view, view, 2 + int(view // (np.pi / 4)) * 3 // 4)
    start = None
    raised = -1
    for frame in frames:
        start = frame.stamp if start is None else start
        turn, time = divmod(frame.stamp - start + 1e-3, _UP + _DOWN)
        if turn != raised:
            raised = int(turn)
            bearings = rng.uniform(edges[:-1] + _HALF_ANGLE, edges[1:] - _HALF_ANGLE)
        frame = replace(frame, cameras=())
        for bearing in bearings if time >= _DOWN else ():
            frame = screened(frame, bearing)
        yield frame
