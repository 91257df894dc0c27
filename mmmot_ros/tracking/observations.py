"""Turn detections into observations: calibrated, in the world frame, each with its own noise."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.boxes import transform_boxes, wrap_angle
from mmmot_ros.tracking.kalman import add_planar
from mmmot_ros.tracking.neighbours import sort_order
from mmmot_ros.tracking.records import (
    HEIGHT,
    LENGTH,
    OBSERVATION,
    OBSERVED,
    VX,
    VY,
    WIDTH,
    YAW,
    X,
    Y,
    Z,
)

_RAW_LIMIT = 16.0  # scores of exactly 0 and 1 become logits of this size
LOGIT_LIMIT = 9.0
_WILD = 12.0  # squared standard deviations


@compiled
def logit_of(score: float) -> float:
    """Return the log odds of a probability, kept finite."""
    return min(max(math.log(max(score, 1e-300) / max(1 - score, 1e-300)), -_RAW_LIMIT), _RAW_LIMIT)


@compiled
def observe(
    boxes: Array,
    scores: Array,
    labels: Array,
    velocities: Array,
    pose: Array,
    classes: Array,
    rules: Array,
) -> Array:
    """Return the observations, best first, so that the order of the input changes nothing."""
    order = _best_first(boxes, scores)
    world = transform_boxes(pose, boxes)
    observations = np.zeros(len(boxes), OBSERVATION)
    for n in range(len(boxes)):
        row, seen = order[n], observations[n]
        kind = classes[labels[row]]
        seen.row = row
        seen.label = labels[row]
        seen.score = scores[row]
        seen.size = YAW + 1
        logit = kind.calibration[0] * logit_of(scores[row]) + kind.calibration[1]
        seen.logit = min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT)
        for i in range(YAW + 1):
            seen.values[i] = world[row, i]
        if len(velocities) and math.hypot(velocities[row, 0], velocities[row, 1]) < 1e3:
            seen.size = OBSERVED
            for i in range(2):
                seen.values[VX + i] = (
                    pose[i, 0] * velocities[row, 0] + pose[i, 1] * velocities[row, 1]
                )
        _add_noise(seen, kind, pose, rules[0].adaptive_noise)
    return observations


@compiled
def _best_first(boxes: Array, scores: Array) -> Array:
    """Order by falling score, equal scores by size, and equal sizes by place."""
    order, tied = sort_order(-scores), False
    for n in range(1, len(order)):
        tied |= scores[order[n]] == scores[order[n - 1]]
    keys = np.empty(len(order))
    for least_first in range(3 if tied else 0):
        for n, row in enumerate(order):
            place = boxes[row, X] + (boxes[row, Y] + boxes[row, Z] / math.pi) / math.pi
            size = boxes[row, LENGTH] + (boxes[row, WIDTH] + boxes[row, HEIGHT] / math.pi) / math.pi
            keys[n] = (place, size, -scores[row])[least_first]
        order = order[sort_order(keys)]
    return order


@compiled
def _add_noise(seen: Record, kind: Record, pose: Array, adaptive: bool) -> None:
    """Fill in R and remove the detector's bias, in the box's axes pointing away from the sensor.

    A LiDAR sees an object's near faces, so an error in size moves the centre with it.
    """
    values, R = seen.values, seen.noise
    strength = seen.logit if adaptive else 0.0
    for i in range(seen.size):
        R[i, i] = kind.error[i] ** 2 * math.exp(-2 * kind.error_slope[i] * strength)
    along, across, forward, sideways = R[X, X], R[Y, Y], R[VX, VX], R[VY, VY]
    R[X, X] = R[Y, Y] = R[VX, VX] = R[VY, VY] = 0.0
    cos, sin = math.cos(values[YAW]), math.sin(values[YAW])
    add_planar(R, X, X, along, across, cos, sin)
    add_planar(R, VX, VX, forward, sideways, cos, sin)
    if not adaptive:
        return
    dx, dy = values[X] - pose[0, 3], values[Y] - pose[1, 3]
    distance = math.hypot(dx, dy) + 1e-6
    ahead, left = away((cos * dx + sin * dy) / distance), away((cos * dy - sin * dx) / distance)
    for size, variance, x, y in (
        (LENGTH, along, ahead * cos, ahead * sin),
        (WIDTH, across, -left * sin, left * cos),
    ):
        shared = kind.size_correlation[size - LENGTH] * math.sqrt(variance * R[size, size])
        R[X, size] = R[size, X] = shared * x
        R[Y, size] = R[size, Y] = shared * y
        values[X] -= kind.bias[size - LENGTH] * x
        values[Y] -= kind.bias[size - LENGTH] * y
    R[Z, HEIGHT] = R[HEIGHT, Z] = kind.size_correlation[2] * math.sqrt(R[Z, Z] * R[HEIGHT, HEIGHT])
    values[Z] -= kind.bias[Z]
    for i in range(LENGTH, YAW):
        values[i] = max(values[i] - kind.bias[i], values[i] / 2)


@compiled
def away(cosine: float) -> float:
    """Return 1 for a box axis that points away from the sensor, -1 towards it, and 0 across."""
    return min(max(4 * cosine, -1.0), 1.0)


@compiled
def compare(track: Record, seen: Record, rules: Record, e: Array, R: Array) -> bool:
    """Fill in the residual and its noise. Returns whether the yaws point opposite ways.

    Detectors confuse front and back, so the yaw's residual is taken within a quarter turn.
    """
    for i in range(seen.size):
        e[i] = seen.values[i] - track.mean[i]
        for j in range(i + 1):
            R[i, j] = seen.noise[i, j]
    e[YAW] = wrap_angle(e[YAW]) if seen.size > YAW else 0.0
    opposed = abs(e[YAW]) > math.pi / 2
    if opposed:
        e[YAW] = wrap_angle(e[YAW] + math.pi)
    if rules.adaptive_noise:
        # Height, size and yaw have heavy tails: a wild value is given noise to match.
        for i in range(Z, seen.size):
            R[i, i] = max(R[i, i], e[i] ** 2 / _WILD - track.covariance[i, i])
    return opposed
