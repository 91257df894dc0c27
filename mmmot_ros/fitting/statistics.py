"""A class's noise from training statistics, after Chiu et al. 2020, made robust to outliers."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mmmot_ros.arrays import Array
from mmmot_ros.fitting.examples import Example
from mmmot_ros.tracking.observations import LOGIT_LIMIT, away, logit_of
from mmmot_ros.tracking.records import YAW

MIN_MATCHES = 50
_MIN_ERROR, _MAX_SLOPE, _MAX_CORRELATION = 0.01, 0.35, 0.85
_PRIOR_OBJECTS = 30  # what the prior's motion is worth
_LONG_LAG = 0.8  # s, over which acceleration outweighs the jitter of labels and poses
_MIN_ACCELERATION, _MIN_RATE = np.array([0.3, 0.3, 0.05, 0.05]), np.array([1.0, 1.0, 0.2, 0.2])


def fit_class(
    examples: Sequence[Example], label: str, prior: Mapping[str, Array]
) -> dict[str, Array] | None:
    """Return a class's entry, or None if too few of its detections match a label."""
    columns = zip(*(_detection_errors(example, label) for example in examples), strict=True)
    raw, right, errors = (np.concatenate(column) for column in columns)
    if right.sum() < MIN_MATCHES:
        return None
    entry = dict(prior)
    entry["calibration"] = _calibration(raw, right)
    logits = np.clip(
        entry["calibration"][0] * raw[right] + entry["calibration"][1], -LOGIT_LIMIT, LOGIT_LIMIT
    )
    entry["bias"] = np.median(errors[:, :YAW], axis=0)
    errors[:, :YAW] -= entry["bias"]
    entry["error"], entry["error_slope"] = prior["error"].copy(), prior["error_slope"].copy()
    for i, column in enumerate(errors.T):
        if (known := np.isfinite(column)).sum() >= MIN_MATCHES:
            entry["error"][i], entry["error_slope"][i] = error_scale(column[known], logits[known])
    scaled = np.clip(
        errors / entry["error"] * np.exp(entry["error_slope"] * logits[:, None]), -3, 3
    )
    correlations = [
        np.mean(scaled[:, i] * scaled[:, i + 3])
        / max(scaled[:, i].std() * scaled[:, i + 3].std(), 1e-3)
        for i in range(3)
    ]
    entry["size_correlation"] = np.clip(correlations, -_MAX_CORRELATION, _MAX_CORRELATION)
    return entry | _motion(examples, label, prior)


def _in_box_axes(vectors: Array, yaws: Array) -> Array:
    cos, sin = np.cos(yaws), np.sin(yaws)
    return np.column_stack(
        [cos * vectors[:, 0] + sin * vectors[:, 1], cos * vectors[:, 1] - sin * vectors[:, 0]]
    )


def _quarter_turn(angles: Array) -> Array:
    return (angles + np.pi / 2) % np.pi - np.pi / 2


def _detection_errors(example: Example, label: str) -> tuple[Array, Array, Array]:
    """Return the detections' logits, which of them are right, and those ones' nine errors."""
    found, matches = example.found, example.found_matches
    own = (found.labels == label) & example.judged(found, matches)
    right = own & (matches >= 0)
    boxes, yaws = found.boxes[right], found.boxes[right, YAW]
    errors = boxes - example.truth.boxes[matches[right]]
    poses = example.poses[found.frames[right]]
    rays = _in_box_axes(boxes[:, :2] - poses[:, :2, 3], yaws)
    sides = np.vectorize(away, [float])(rays / (np.hypot(*rays.T)[:, None] + 1e-6))
    errors[:, :2] = _in_box_axes(errors, yaws) * np.where(sides < 0, -1, 1)
    errors[:, YAW] = _quarter_turn(errors[:, YAW])
    told = np.concatenate(
        [
            np.full((len(d), 2), np.nan) if d.velocities is None else d.velocities
            for d in example.detections
        ]
    )
    slips = (poses[:, :2, :2] @ told[right, :, None])[..., 0] - example.velocities[
        matches[right], :2
    ]
    raw = np.vectorize(logit_of, [float])(example.scores[own])
    return raw, right[own], np.column_stack([errors, _in_box_axes(slips, yaws)])


def _calibration(raw: Array, right: Array) -> Array:
    """Platt scaling: return a and b such that a * logit + b is the log odds of being right."""
    design = np.column_stack([raw, np.ones(len(raw))])
    target = np.where(right, 0.998, 0.002)  # keeps a perfect detector's answer finite

    def loss(weights: Array) -> tuple[float, Array]:
        logits, pull = design @ weights, weights - (1, 0)
        value = (np.logaddexp(0, logits) - target * logits).sum() + pull @ pull / 2
        return value, design.T @ (expit(logits) - target) + pull

    return np.asarray(minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.02, 20), (-50, 50)]).x)


def error_scale(errors: Array, logits: Array) -> tuple[float, float]:
    """Return sigma and slope of errors whose standard deviation is sigma * exp(-slope * logit)."""
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.99)) + 1e-4
    slopes = np.linspace(0, _MAX_SLOPE, 36)
    means = np.array([np.mean(sizes * np.exp(slope * logits)) for slope in slopes])
    best = (np.log(means) - slopes * logits.mean() + 1e-3 * slopes).argmin()  # Laplace likelihood
    return max(1.3 * means[best], _MIN_ERROR * np.exp(slopes[best] * logits.mean())), slopes[best]


def _differences(example: Example, label: str, seconds: float) -> tuple[Array, Array, Array]:
    """Return first and second differences of x, y, z and yaw in box axes, and their time step."""
    period = np.median(np.diff(example.stamps)) if len(example.stamps) > 1 else 1.0
    lag = max(round(seconds / period), 1 + (seconds > 0))
    before = example.neighbours(-lag)
    after = example.neighbours(lag)
    truth = example.truth
    rows = np.flatnonzero((truth.labels == label) & (before >= 0) & (after >= 0))
    steps = []
    for start, end in ((before[rows], rows), (rows, after[rows])):
        change = truth.boxes[end] - truth.boxes[start]
        steps.append(
            np.column_stack(
                [
                    _in_box_axes(change, truth.boxes[rows, YAW]),
                    change[:, 2],
                    _quarter_turn(change[:, YAW]),
                ]
            )
        )
    return steps[1], steps[1] - steps[0], np.full((len(rows), 1), lag * period)


def _motion(
    examples: Sequence[Example], label: str, prior: Mapping[str, Array]
) -> dict[str, Array]:
    """Return the process noise and the spread of initial velocities.

    White acceleration q and a random walk j give a second difference over t seconds the variance
    2 q t^3 / 3 + 2 j t. Measuring it at a short and a long step separates the two.
    """
    with_odometry = [example for example in examples if example.frames[0].pose is not None]
    moments = []
    for seconds in (0.0, _LONG_LAG) if with_odometry else ():
        columns = zip(
            *(_differences(example, label, seconds) for example in with_odometry), strict=True
        )
        first, second, dt = (np.concatenate(column) for column in columns)
        if len(dt) >= MIN_MATCHES:
            squares = second**2 / (2 * dt)
            moments.append(
                (
                    np.minimum(squares, np.quantile(squares, 0.99, axis=0)).mean(0),
                    np.mean(dt**2) / 3,
                )
            )
    if len(moments) < 2:
        return {}
    (short, short_weight), (long, long_weight) = moments
    power = np.maximum((long - short) / (long_weight - short_weight), _MIN_ACCELERATION**2)
    walk = np.sqrt(np.maximum(short - power * short_weight, 1e-4))
    rates = np.maximum(np.quantile(np.abs(first / dt), 0.99, axis=0) / 2, _MIN_RATE)
    # A few objects say little about how others move: if all were parked, none could ever start.
    objects = sum(len(set(e.ids[e.truth.labels == label])) for e in with_odometry)
    share = objects / (objects + _PRIOR_OBJECTS)
    return {
        "acceleration": np.sqrt(share * power + (1 - share) * prior["acceleration"] ** 2),
        "drift": np.concatenate([walk[:3], prior["drift"][3:YAW], walk[3:]]),
        "initial_rate": np.sqrt(share * rates**2 + (1 - share) * prior["initial_rate"] ** 2),
    }
