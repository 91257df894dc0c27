"""Test missed tracks against the LiDAR's free space: Khurana et al. 2021, with measured depth."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.tracking.boxes.rays import Rays, nearest_returns, survey
from mmmot_ros.tracking.lifecycle import end_track
from mmmot_ros.tracking.records import (
    EXPOSED,
    GLIMPSED,
    HEIGHT,
    HIDDEN,
    LENGTH,
    STATE,
    UNTESTED,
    VEHICLE,
    VX,
    VY,
    WIDTH,
    YAW,
    X,
    Y,
    Z,
)

#: Where a track may be, in standard deviations, and the probability that each place stands for.
_PLACES = np.array(
    [(0.0, 0.0, 0.2)]
    + [(math.cos(a), math.sin(a), 0.09) for a in np.arange(6) * math.pi / 3]
    + [(2 * math.cos(a), 2 * math.sin(a), 0.04) for a in (np.arange(6) + 0.5) * math.pi / 3]
    + [(4 * math.cos(a), 4 * math.sin(a), 0.02 / 6) for a in np.arange(6) * math.pi / 3]
)
_INNER = 13  # the rest are tested only before a track is ended
_HIDING = 0.3  # a place that hides an object this well counts as hidden
_FREE, _MIN_FREE_RAYS = 0.6, 5  # the share and the number of rays that pass through a free place
_FIRST_CHANCE = 0.85  # of the existence that a track had in sight
_FADING = 8.0  # s
_HOPELESS = 0.1
_PARKED = 0.9  # m/s


@compiled
def find_hidden(
    tracks: Array, points: Array, pose: Array, dt: float, moving: bool, classes: Array, rules: Array
) -> Array:
    """Mark the missed tracks that are hidden, and end those that the LiDAR sees through.

    Returns each track's likeliest places, as steps along x and y from its own.
    """
    rule = rules[0]
    rays = (np.zeros((0, 0), np.int64), points, pose)
    steps = np.zeros((len(tracks), rule.hypotheses, 2))
    box = np.empty(YAW + 1)
    places, weights = np.empty((len(_PLACES), 2)), np.empty(len(_PLACES))
    for n in range(len(tracks)):
        track = tracks[n]
        carried = track.time_lost < min(track.time_unseen, 0.3)  # by a camera
        known = track.hits >= rule.birth_hits and (track.confirmed or not rule.learned_existence)
        if not track.misses or carried or not known:
            track.lurking = _FIRST_CHANCE * track.belief
            continue
        if not len(rays[0]):
            rays = nearest_returns(points, pose), points, pose
        track.lurking *= math.exp(-dt / _FADING)
        _spread_places(track, places)
        hiding = possible = weights[:] = 0.0
        in_sight = False
        for j in range(len(places)):
            if j == (_INNER if track.lurking >= _HOPELESS else 1) and track.sight != EXPOSED:
                break
            hides, touched, is_free = _test_place(track, places[j], pose, rays, box)
            weights[j] = _PLACES[j, 2] * hides
            hiding += weights[j]
            possible += _PLACES[j, 2] * (not is_free)
            if j == 0:
                track.cover = hides
                track.sight = EXPOSED if is_free else UNTESTED
                in_sight = touched > _HIDING > hides  # it hides the places behind it itself
        if track.sight == EXPOSED:
            track.lurking *= max(possible, 0.1)
            if possible == 0 and track.time_lost > rule.tentative_memory:
                end_track(track)
        elif max(track.cover, hiding) >= _HIDING and track.lurking >= _HOPELESS and not in_sight:
            if track.time_hidden == 0 and not moving:
                _steady(track, classes[track.label])
            track.time_hidden += dt
            track.sight = GLIMPSED if _glimpsed(track, pose, rays, box, rule) else HIDDEN
            _choose(places, weights, steps[n])
    return steps


@compiled
def _spread_places(track: Record, places: Array) -> None:
    P = track.covariance
    xx = math.sqrt(P[X, X])
    yx = P[Y, X] / xx
    yy = math.sqrt(max(P[Y, Y] - yx * yx, 0.0))
    for j in range(len(places)):
        places[j, 0] = xx * _PLACES[j, 0]
        places[j, 1] = yx * _PLACES[j, 0] + yy * _PLACES[j, 1]


@compiled
def _place_box(track: Record, pose: Array, box: Array) -> None:
    for i in range(YAW + 1):
        box[i] = track.mean[i] - (pose[i, 3] if i <= Z else 0.0)


@compiled
def _test_place(
    track: Record, step: Array, pose: Array, rays: Rays, box: Array
) -> tuple[float, float, bool]:
    """Return how well a place would hide an object, its share of returns, and whether it is free.

    Only the body's core is tested: rays pass under a car, over its bonnet and through its windows.
    """
    _place_box(track, pose, box)
    box[X], box[Y], box[Z] = box[X] + step[0], box[Y] + step[1], box[Z] - 0.03 * box[HEIGHT]
    box[LENGTH], box[WIDTH], box[HEIGHT] = 0.9 * box[LENGTH], 0.9 * box[WIDTH], 0.5 * box[HEIGHT]
    before, at, beyond = survey(rays, box, 5)
    total = before + at + beyond
    if total == 0:
        return 0.0, 0.0, False
    is_free = beyond >= max(_FREE * total, _MIN_FREE_RAYS) and at <= 0.05 * total
    return before / total * (1 - beyond / total), at / total, is_free


@compiled
def _glimpsed(track: Record, pose: Array, rays: Rays, box: Array, rule: Record) -> bool:
    """Say whether a track that was only just missed still has returns on it."""
    if track.time_lost > rule.max_coast + 1e-3:
        return False
    _place_box(track, pose, box)
    return survey(rays, box, 64)[1] > 0


@compiled
def _steady(track: Record, kind: Record) -> None:
    """Undo what the last, half hidden boxes did to a track's motion."""
    mean = track.mean
    mean[VX], mean[VY] = (mean[VX] + track.cruise[0]) / 2, (mean[VY] + track.cruise[1]) / 2
    if kind.family == VEHICLE and math.hypot(track.cruise[0], track.cruise[1]) < _PARKED:
        mean[VX] = mean[VY] = 0.0
    for i in range(VY + 1, STATE):
        mean[i] = 0.0


@compiled
def _choose(places: Array, weights: Array, steps: Array) -> None:
    """Keep the first step at 0, and fill the others with the likeliest hidden places."""
    weights[0] = 0.0
    for k in range(1, len(steps)):
        best = weights.argmax()
        if weights[best] <= 0.01 * _HIDING:
            return
        steps[k, 0] = places[best, 0]
        steps[k, 1] = places[best, 1]
        weights[best] = 0.0


@compiled
def weigh_hidden(tracks: Array, logits: Array, classes: Array) -> None:
    """Give hidden tracks their own log odds. A miss says nothing against an object in shadow."""
    for n in range(len(tracks)):
        track = tracks[n]
        if track.sight not in (HIDDEN, GLIMPSED):
            continue
        likely = 1 / (1 + math.exp(-logits[n])) >= classes[track.label].min_existence
        if track.time_lost == 0 or (track.sight == GLIMPSED and likely):
            track.sight = UNTESTED
        else:
            track.sight = HIDDEN
            logits[n] = math.log((track.lurking + 1e-9) / (1 - track.lurking))
