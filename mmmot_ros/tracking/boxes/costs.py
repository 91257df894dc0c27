"""The cost of matching each track with each detection near it."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.tracking.kalman import whiten
from mmmot_ros.tracking.neighbours import neighbours
from mmmot_ros.tracking.observations import compare
from mmmot_ros.tracking.records import HEIGHT, LENGTH, OBSERVED, PAIR, WIDTH, YAW, X, Y, Z

_MAX_RADIUS = 40.0  # m between a prediction and its detection
# Terms of the likelihood cost, chosen by cross-validation within KITTI's training sequences.
_FREEDOM = 20.0  # degrees, of the Student's t distribution of position errors
_PARKED = 0.7  # the share of new vehicles that stand still
_ROW_SPACING = 2.0  # m
_POSE_VARIANCE = 0.05  # m² by which a parked vehicle seems to shift between two detections
_SHAPE_WEIGHT = 0.3  # on the squared distance of everything but the position
_REWARD, _OTHER_LABEL, _SECOND_HIT = 3.5, 2.0, 1.0
_TRACK_WEIGHT, _DETECTION_WEIGHT, _LOGIT_LIMIT = 0.25, 0.3, 3.0
_LIKELY_DISTANCE = 5.0  # standard deviations: matching by likelihood looks no further
_REACHABLE = 14.0  # squared standard deviations
_RECOVERY_REACH, _SQUARELY = 0.9, 0.5  # in the track's own lengths and widths
_LEFTOVER = 0.01  # the scale of the second stage's costs


@compiled
def gated_pairs(
    tracks: Array, observations: Array, classes: Array, rules: Array, slack: float
) -> Array:
    """Return the pairs within the gate whose cost may be below `slack`, ordered by track."""
    rule = rules[0]
    reach = min(rule.gate, _LIKELY_DISTANCE) if rule.likelihood else rule.gate
    near = _candidates(tracks, observations, reach)
    pairs, count = np.empty(len(near), PAIR), 0
    e, S = np.empty(OBSERVED), np.empty((OBSERVED, OBSERVED))
    for k in range(len(near)):
        track, seen = tracks[near[k, 0]], observations[near[k, 1]]
        related = rule.class_voting and classes[track.label].family == classes[seen.label].family
        if track.label != seen.label and not related:
            continue
        # Wild heights are forgiven, but not those of another storey.
        rise = abs(seen.values[Z] - track.mean[Z]) - seen.values[HEIGHT] - track.mean[HEIGHT]
        if rise > 0 and rise**2 > rule.gate**2 * track.covariance[Z, Z]:
            continue
        # Most candidates fail on their position alone, which is far cheaper than the whole state.
        planar, misfit = _planar_fit(track, seen, track.covariance, 0.0)
        if planar > rule.gate**2:
            continue
        cost = _position_cost(track, seen, misfit)
        if rule.likelihood and min(cost - slack, _recovery(track, seen, planar)) >= 0:
            continue
        compare(track, seen, rule, e, S)
        squared = whiten(track.covariance, e, S, seen.size)
        if not squared <= rule.gate**2:
            continue
        pair = pairs[count]
        pair.track, pair.observation = near[k, 0], near[k, 1]
        if rule.likelihood:
            pair.plain = cost + _SHAPE_WEIGHT * (squared - planar)
            pair.leftover = _recovery(track, seen, squared)
        else:
            pair.plain = math.sqrt(squared) - rule.gate
            pair.leftover = np.inf
        pair.cost = min(pair.plain, pair.leftover)
        count += 1
    # Matching by distance alone is the published rule, and stays as it is.
    return (
        _without_thefts(pairs[:count], tracks, observations) if rule.likelihood else pairs[:count]
    )


@compiled
def _without_thefts(pairs: Array, tracks: Array, observations: Array) -> Array:
    """Keep tracks of unknown velocity off the boxes that lie squarely on a known track."""
    claimed, count = np.zeros(len(observations), np.bool_), 0
    for pair in pairs:
        track, seen = tracks[pair.track], observations[pair.observation]
        if track.confirmed and track.hits > 2 and _offset(track, seen) < _SQUARELY:
            claimed[pair.observation] = True
    for pair in pairs:
        if tracks[pair.track].hits != 1 or not claimed[pair.observation]:
            pairs[count] = pair
            count += 1
    return pairs[:count]


@compiled
def _candidates(tracks: Array, observations: Array, gate: float) -> Array:
    """Return the pairs that could pass the gate, judging by their distance on the ground alone."""
    points, circles = np.empty((len(observations), 2)), np.empty((len(tracks), 3))
    noisiest = 0.0
    for m in range(len(observations)):
        seen = observations[m]
        points[m, 0], points[m, 1] = seen.values[X], seen.values[Y]
        noisiest = max(noisiest, _widest(seen.noise))
    for n in range(len(tracks)):
        track = tracks[n]
        variance = _widest(track.covariance) + noisiest
        circles[n, 0], circles[n, 1] = track.mean[X], track.mean[Y]
        radius = max(gate * math.sqrt(variance), _RECOVERY_REACH * track.mean[LENGTH])
        circles[n, 2] = min(radius, _MAX_RADIUS)
    return neighbours(circles, points)


@compiled
def _widest(P: Array) -> float:
    """Return the variance along the long axis of a position's ellipse."""
    return (P[X, X] + P[Y, Y]) / 2 + math.sqrt((P[X, X] - P[Y, Y]) ** 2 / 4 + P[Y, X] ** 2)


@compiled
def _planar_fit(track: Record, seen: Record, P: Array, blur: float) -> tuple[float, float]:
    """Return the squared Mahalanobis distance on the ground, and its negative log likelihood.

    The determinant keeps an uncertain track from stealing the detections of certain ones.
    """
    R = seen.noise
    xx = P[X, X] + R[X, X] + blur
    xy = P[Y, X] + R[Y, X]
    yy = P[Y, Y] + R[Y, Y] + blur
    dx, dy = seen.values[X] - track.mean[X], seen.values[Y] - track.mean[Y]
    determinant = xx * yy - xy * xy
    squared = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
    tail = (_FREEDOM + 2) / 2 * math.log(1 + squared / _FREEDOM)
    return squared, tail + math.log(determinant) / 2


@compiled
def _position_cost(track: Record, seen: Record, misfit: float) -> float:
    """Return the negative log likelihood of a position, less rewards for confidence."""
    # At a low rate the next car in a row is within reach of a new track, which is likelier parked.
    if track.frames == 1 and track.on_wheels and _widest(track.covariance) > _ROW_SPACING**2:
        standing = _planar_fit(track, seen, seen.noise, _POSE_VARIANCE)[1]
        misfit = -np.logaddexp(math.log(_PARKED) - standing, math.log1p(-_PARKED) - misfit)
    return (
        misfit
        + _OTHER_LABEL * (track.label != seen.label)
        + _SECOND_HIT * (track.hits == 1)
        - _TRACK_WEIGHT * min(max(track.trust, -_LOGIT_LIMIT), _LOGIT_LIMIT)
        - _DETECTION_WEIGHT * min(max(seen.logit, -_LOGIT_LIMIT), _LOGIT_LIMIT)
        - _REWARD
    )


@compiled
def _recovery(track: Record, seen: Record, squared: float) -> float:
    """Return the cost of the second stage, which is barely below 0 and so gets only leftovers.

    There a known track takes a box that overlaps it, and a track of unknown velocity takes any
    confident box that it could have reached.
    """
    if track.frames == 1 and min(track.logit, seen.logit) > 0 and squared < _REACHABLE:
        return _LEFTOVER * (squared / _REACHABLE - 1)
    offset = _offset(track, seen) if track.confirmed else np.inf
    return _LEFTOVER * (offset - 2) if offset < _RECOVERY_REACH else np.inf


@compiled
def _offset(track: Record, seen: Record) -> float:
    """Return how far a box lies from a track, in the track's own lengths and widths."""
    mean = track.mean
    dx, dy = seen.values[X] - mean[X], seen.values[Y] - mean[Y]
    if dx * dx + dy * dy > max(mean[LENGTH], mean[WIDTH]) ** 2:
        return np.inf
    cos, sin = math.cos(mean[YAW]), math.sin(mean[YAW])
    return math.hypot((cos * dx + sin * dy) / mean[LENGTH], (cos * dy - sin * dx) / mean[WIDTH])
