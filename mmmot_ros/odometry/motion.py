"""Steady motion as a twist: the velocity and the turn rate along a frame's own axes."""

import cv2
import numpy as np

from mmmot_ros.arrays import Array, compiled

_MAX_AGE = 1.0  # s from a scan's stamp; a point with any other time stays where it is


def _rotation(turn: Array) -> Array:
    return cv2.Rodrigues(np.ascontiguousarray(turn))[0]


def advance(twist: Array, seconds: float) -> Array:
    """Return the pose that a frame reaches after some time, in its present self."""
    half, step = _rotation(twist[3:] * seconds / 2), np.eye(4)
    step[:3, :3] = half @ half
    step[:3, 3] = half @ twist[:3] * seconds
    return step


def twist_of(step: Array, seconds: float) -> Array:
    """Return the twist that `advance` turns into this step."""
    turn = cv2.Rodrigues(np.ascontiguousarray(step[:3, :3]))[0].ravel()
    return np.append(step[:3, 3] @ _rotation(turn / 2), turn) / seconds


@compiled
def deskew(points: Array, times: Array, twist: Array) -> None:
    """Move each point, in place, to where the sensor would have seen it at time 0."""
    vx, vy, vz, wx, wy, wz = twist[0], twist[1], twist[2], twist[3], twist[4], twist[5]
    for n in range(len(points)):
        x = points[n, 0]
        y = points[n, 1]
        z = points[n, 2]
        t = times[n]
        if abs(t) < _MAX_AGE and (x != 0 or y != 0 or z != 0):  # zeros stand for no return
            # To second order: p + t u + t² (w x u) / 2, where u = v + w x p.
            a, b, c = vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x
            points[n, 0] = x + t * (a + t / 2 * (wy * c - wz * b))
            points[n, 1] = y + t * (b + t / 2 * (wz * a - wx * c))
            points[n, 2] = z + t * (c + t / 2 * (wx * b - wy * a))
