"""Upright 3D boxes, as rows of x, y, z (the centre), length, width, height and yaw."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.poses import transform_point

_CORNER_SIGNS = np.array(
    [
        [x, y, z]
        for z in (-0.5, 0.5)
        for x, y in ((0.5, 0.5), (0.5, -0.5), (-0.5, -0.5), (-0.5, 0.5))
    ]
)
_STRIP, _STRIPS = 2.0, 64  # m; after so many they wrap around
#: The twelve edges of a box, as pairs of rows of `box_corners`.
BOX_EDGES = np.array(
    [pair for i in range(4) for pair in ((i, (i + 1) % 4), (i + 4, (i + 1) % 4 + 4), (i, i + 4))]
)


@compiled
def wrap_angle(angle: float) -> float:
    """Wrap an angle to [-pi, pi)."""
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)


@compiled
def transform_boxes(pose: Array, boxes: Array) -> Array:
    """Move boxes by a pose. They stay upright: yaw follows the heading as seen from above."""
    moved = boxes.copy()
    for n in range(len(boxes)):
        centre = transform_point(pose, boxes[n, 0], boxes[n, 1], boxes[n, 2])
        moved[n, 0], moved[n, 1], moved[n, 2] = centre
        cos, sin = math.cos(boxes[n, 6]), math.sin(boxes[n, 6])
        moved[n, 6] = math.atan2(
            pose[1, 0] * cos + pose[1, 1] * sin, pose[0, 0] * cos + pose[0, 1] * sin
        )
    return moved


def box_corners(boxes: Array) -> Array:
    """Return (N, 8, 3) corners: the bottom four from front left clockwise, then the top four."""
    return _corners(np.ascontiguousarray(boxes, float))


@compiled
def _corners(boxes: Array) -> Array:
    corners = np.empty((len(boxes), 8, 3))
    for n in range(len(boxes)):
        cos, sin = math.cos(boxes[n, 6]), math.sin(boxes[n, 6])
        for k in range(8):
            ahead, left = _CORNER_SIGNS[k, 0] * boxes[n, 3], _CORNER_SIGNS[k, 1] * boxes[n, 4]
            corners[n, k, 0] = boxes[n, 0] + cos * ahead - sin * left
            corners[n, k, 1] = boxes[n, 1] + sin * ahead + cos * left
            corners[n, k, 2] = boxes[n, 2] + _CORNER_SIGNS[k, 2] * boxes[n, 5]
    return corners


@compiled
def footprint_contains(box: Array, x: float, y: float, margin: float) -> bool:
    """Say whether a position lies within a margin of a box's footprint."""
    dx, dy = x - box[0], y - box[1]
    cos, sin = math.cos(box[6]), math.sin(box[6])
    return (
        abs(cos * dx + sin * dy) <= box[3] / 2 + margin
        and abs(cos * dy - sin * dx) <= box[4] / 2 + margin
    )


@compiled
def containing_box(points: Array, boxes: Array, margin: float) -> Array:
    """Return for each point the row of a box that holds it within a margin, or -1."""
    # Each point is tested only against the boxes that reach into its strip along x.
    strips = np.zeros((_STRIPS, len(boxes) + 1), np.int32)  # a count, and then the rows
    reaches = (boxes[:, 3] + boxes[:, 4]) / 2 + 2 * margin
    for n in range(len(boxes)):
        first = math.floor((boxes[n, 0] - reaches[n]) / _STRIP)
        last = math.floor((boxes[n, 0] + reaches[n]) / _STRIP)
        for strip in range(first, min(last + 1, first + _STRIPS)):
            rows = strips[strip % _STRIPS]
            rows[0] += 1
            rows[rows[0]] = n
    owner = np.full(len(points), -1)
    for p in range(len(points)):
        x, y, z = points[p, 0], points[p, 1], points[p, 2]
        strip = math.floor(x / _STRIP) % _STRIPS if abs(x) < 1e15 else 0
        for k in range(strips[strip, 0]):
            n = strips[strip, k + 1]
            near = abs(y - boxes[n, 1]) <= reaches[n]
            if near and abs(z - boxes[n, 2]) <= boxes[n, 5] / 2 + margin:
                owner[p] = n if footprint_contains(boxes[n], x, y, margin) else owner[p]
    return owner


@compiled
def footprints_overlap(a: Array, b: Array, depth: float) -> bool:
    """Say whether two footprints reach more than `depth` into each other. It may be negative."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    if 2 * (max(abs(dx), abs(dy)) - 2 * abs(depth)) > a[3] + a[4] + b[3] + b[4]:  # far apart
        return False
    cos_a, sin_a, cos_b, sin_b = math.cos(a[6]), math.sin(a[6]), math.cos(b[6]), math.sin(b[6])
    parallel, crossed = abs(cos_a * cos_b + sin_a * sin_b), abs(cos_a * sin_b - sin_a * cos_b)
    return (  # no side of either may separate them
        2 * (abs(cos_a * dx + sin_a * dy) + depth) < a[3] + parallel * b[3] + crossed * b[4]
        and 2 * (abs(cos_a * dy - sin_a * dx) + depth) < a[4] + crossed * b[3] + parallel * b[4]
        and 2 * (abs(cos_b * dx + sin_b * dy) + depth) < b[3] + parallel * a[3] + crossed * a[4]
        and 2 * (abs(cos_b * dy - sin_b * dx) + depth) < b[4] + crossed * a[3] + parallel * a[4]
    )


def count_points(points: Array, boxes: Array) -> Array:
    """Return how many points lie in each box."""
    return np.bincount(containing_box(points, boxes, 0.0) + 1, minlength=len(boxes) + 1)[1:]
