"""Upright 3D boxes, as rows of x, y, z (the centre), length, width, height and yaw."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled

_CORNER_SIGNS = np.array(
    [
        [x, y, z]
        for z in (-0.5, 0.5)
        for x, y in ((0.5, 0.5), (0.5, -0.5), (-0.5, -0.5), (-0.5, 0.5))
    ]
)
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
        x, y, z = boxes[n, 0], boxes[n, 1], boxes[n, 2]
        for i in range(3):
            moved[n, i] = pose[i, 0] * x + pose[i, 1] * y + pose[i, 2] * z + pose[i, 3]
        cos, sin = math.cos(boxes[n, 6]), math.sin(boxes[n, 6])
        moved[n, 6] = math.atan2(
            pose[1, 0] * cos + pose[1, 1] * sin, pose[0, 0] * cos + pose[0, 1] * sin
        )
    return moved


def box_corners(boxes: Array) -> Array:
    """Return (N, 8, 3) corners: the bottom four from front left clockwise, then the top four."""
    x, y, z = np.moveaxis(_CORNER_SIGNS * boxes[:, None, 3:6], -1, 0)
    cos, sin = np.cos(boxes[:, 6:7]), np.sin(boxes[:, 6:7])
    return np.stack([cos * x - sin * y, sin * x + cos * y, z], axis=-1) + boxes[:, None, :3]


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
    owner = np.full(len(points), -1)
    for n in range(len(boxes)):
        box = boxes[n]
        reach = (box[3] + box[4]) / 2 + 2 * margin
        for p in range(len(points)):
            if (
                abs(points[p, 0] - box[0]) <= reach
                and abs(points[p, 1] - box[1]) <= reach
                and abs(points[p, 2] - box[2]) <= box[5] / 2 + margin
                and footprint_contains(box, points[p, 0], points[p, 1], margin)
            ):
                owner[p] = n
    return owner


@compiled
def footprints_overlap(a: Array, b: Array, depth: float) -> bool:
    """Say whether two footprints reach more than `depth` into each other. It may be negative."""
    dx, dy = b[0] - a[0], b[1] - a[1]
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
