"""Read another detector's boxes from vision_msgs and from Autoware's DetectedObjects."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.poses import transform_points
from mmmot_ros.messages.outputs.autoware import AUTOWARE_LABELS
from mmmot_ros.objects import (
    BOX_FAULTS,
    MAX_DETECTIONS,
    RECTANGLE_FAULTS,
    Detections,
    ImageDetections,
    box_faults,
    our_label,
    rectangle_faults,
)

_UNSCORED = 0.8  # the score of a detection that has none
_CYLINDER, _POLYGON = 1, 2
_MAX_LABEL = 64  # characters

#: Position, size and quaternion; score; label; and velocity in the object's own axes.
_Row = tuple[list[float], float, str, tuple[float, float]]
_NO_VELOCITY = math.nan, math.nan


class LogitError(InputError):
    """Scores lie outside 0..1."""


def read_detections(
    message: Any, refuse: Callable[[str], None], pose: Array | None = None
) -> Detections:
    """Return a message's usable detections, moved by a pose. `refuse` hears of each other one."""
    autoware = hasattr(message, "objects")
    entries = message.objects if autoware else message.detections
    if not _count(entries):
        return Detections([], [], [])
    rows = _rows(_object if autoware else _detection, entries)
    values, scores, labels, own_velocities = map(np.array, zip(*rows, strict=True))
    scores = _probabilities(scores)
    with np.errstate(all="ignore"):
        boxes = _upright_boxes(values, np.eye(4) if pose is None else pose)
        turned = (own_velocities[:, 0] + 1j * own_velocities[:, 1]) * np.exp(1j * boxes[:, 6])
    velocities = np.column_stack([turned.real, turned.imag])
    faults, _ = box_faults(boxes, scores)
    for fault in faults[faults > 0]:
        refuse(BOX_FAULTS[fault])
    usable = faults == 0
    return Detections(boxes[usable], scores[usable], labels[usable], velocities[usable])


def read_rectangles(message: Any, refuse: Callable[[str], None]) -> ImageDetections:
    """Return a Detection2DArray's usable boxes. `refuse` hears of each other one."""
    if not _count(message.detections):
        return ImageDetections([], [], [])
    rows = _rows(lambda entry: (_rectangle(entry.bbox), *_best_guess(entry)), message.detections)
    boxes, scores, labels = map(np.array, zip(*rows, strict=True))
    scores = _probabilities(scores)
    faults = rectangle_faults(boxes, scores)
    for fault in faults[faults > 0]:
        refuse(RECTANGLE_FAULTS[fault])
    return ImageDetections(boxes[faults == 0], scores[faults == 0], labels[faults == 0])


def _rows(read: Callable[[Any], tuple[Any, ...]], entries: Any) -> list[tuple[Any, ...]]:
    try:
        return list(map(read, entries))
    except AttributeError as error:
        raise InputError(f"its type is of a version that cannot be read: {error}") from error


def _count(entries: Any) -> int:
    if len(entries) > MAX_DETECTIONS:
        raise InputError(f"its {len(entries)} detections exceed the limit of {MAX_DETECTIONS}")
    return len(entries)


def _probabilities(scores: Array) -> Array:
    for wild in scores[np.isfinite(scores) & ((scores < 0) | (scores > 1.001))]:
        raise LogitError(f"the score {wild:g} is no probability; publish logits through a sigmoid")
    if not scores.any():
        return np.full(len(scores), _UNSCORED)
    return np.where(scores < 2, np.minimum(scores, 1), np.nan)


def _rectangle(box: Any) -> list[float]:
    centre = getattr(box.center, "position", box.center)  # nested since vision_msgs 4
    x, y = box.size_x / 2, box.size_y / 2
    return [centre.x - x, centre.y - y, centre.x + x, centre.y + y]


def _upright_boxes(values: Array, pose: Array) -> Array:
    """Return boxes whose yaw is that of each object's x axis."""
    x, y, z, w = values[:, 6:].T
    forward = (
        np.column_stack([w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)])
        @ pose[:3, :3].T
    )
    return np.column_stack(
        [
            transform_points(pose, values[:, :3]),
            values[:, 3:6],
            np.arctan2(forward[:, 1], forward[:, 0]),
        ]
    )


def _box(pose: Any, size: Any) -> list[float]:
    p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z, size.x, size.y, size.z, q.x, q.y, q.z, q.w]


def _detection(detection: Any) -> _Row:
    return _box(detection.bbox.center, detection.bbox.size), *_best_guess(detection), _NO_VELOCITY


def _best_guess(detection: Any) -> tuple[float, str]:
    if not len(detection.results):
        return _UNSCORED, "unknown"
    # Before vision_msgs 4, a result held its number and score itself.
    best = max(
        (getattr(result, "hypothesis", result) for result in detection.results),
        key=lambda h: h.score,
    )
    name = str(best.class_id if hasattr(best, "class_id") else best.id)[:_MAX_LABEL]
    return float(best.score), our_label(name) or "unknown"


def _object(entry: Any) -> _Row:
    motion, shape = entry.kinematics, entry.shape
    box = _box(motion.pose_with_covariance.pose, shape.dimensions)
    if shape.type == _CYLINDER:
        box[4] = box[3]
    elif shape.type == _POLYGON and len(shape.footprint.points):
        xs, ys = [p.x for p in shape.footprint.points], [p.y for p in shape.footprint.points]
        x, y = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2
        cos, sin = 1 - 2 * box[8] * box[8], 2 * box[8] * box[9]
        box[:2] = box[0] + cos * x - sin * y, box[1] + sin * x + cos * y
        box[3:5] = max(xs) - min(xs), max(ys) - min(ys)
    number = (
        max(entry.classification, key=lambda c: c.probability).label
        if len(entry.classification)
        else 0
    )
    v = motion.twist_with_covariance.twist.linear
    velocity = (v.x, v.y) if motion.has_twist else _NO_VELOCITY
    return (
        box,
        float(entry.existence_probability),
        AUTOWARE_LABELS[number if number < len(AUTOWARE_LABELS) else 0],
        velocity,
    )
