"""Carry every track's state forward, and correct it with its detection."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.boxes import wrap_angle
from mmmot_ros.tracking import kalman
from mmmot_ros.tracking.observations import compare
from mmmot_ros.tracking.records import LENGTH, OBSERVED, STATE, TURN, VEHICLE, VX, VY, VZ, YAW, X, Y

# In a frame that moves with the vehicle, everything seems to share the vehicle's own motion.
_EGO_SPEED = 9.0  # m/s
_EGO_ACCELERATION = 2.0  # m/s after a second
_EGO_YAW_RATE = 0.1  # rad/s after a second
_ROLLING = 3.0  # m/s; a slower vehicle is expected to accelerate less, down to half
_SLIP = 1.5  # m/s; what a turn, or an error in yaw, makes a vehicle seem to move sideways
_FACING_LIMIT = 8.0  # votes


@compiled
def turns(kind: Record, moving: bool, rule: Record) -> bool:
    """Say whether an object's velocity follows its yaw, which needs wheels and a fixed frame."""
    return bool(rule.turning and kind.family == VEHICLE and not moving)


@compiled
def predict_tracks(
    tracks: Array, dt: float, pose: Array, moving: bool, classes: Array, rules: Array
) -> None:
    """Advance every track by dt seconds."""
    for n in range(len(tracks)):
        track = tracks[n]
        mean, kind = track.mean, classes[track.label]
        kalman.predict(mean, track.covariance, dt, turns(kind, moving, rules[0]))
        along = kind.acceleration[0]
        across = kind.acceleration[1]
        up = kind.acceleration[2]
        turn = kind.acceleration[3]
        if moving:
            swing = _EGO_YAW_RATE * min(
                math.hypot(mean[X] - pose[0, 3], mean[Y] - pose[1, 3]), 60.0
            )
            ego = math.hypot(_EGO_ACCELERATION, swing)
            along = math.hypot(along, ego)
            across = math.hypot(across, ego)
            turn = math.hypot(turn, _EGO_YAW_RATE)
        elif rules[0].adaptive_noise and kind.family == VEHICLE:
            rolling = math.hypot(mean[VX], mean[VY]) / _ROLLING
            lively = min(0.5 + rolling / 2, 1.0)
            along, across, turn = along * lively, across * lively, turn * lively
            if track.on_wheels:  # it must roll before it can swerve
                across *= min(0.3 + rolling, 1.0)
        kalman.add_process_noise(
            track.covariance, mean[YAW], max(dt, 0.0), (along, across, up, turn), kind.drift
        )


@compiled
def initialise(track: Record, seen: Record, moving: bool, kind: Record) -> None:
    """Set a new track's state from its first observation."""
    P = track.covariance
    for i in range(seen.size):
        track.mean[i] = seen.values[i]
        for j in range(seen.size):
            P[i, j] = seen.noise[i, j]
    if seen.size < OBSERVED:
        ego = _EGO_SPEED**2 if moving else 0.0
        along, across = kind.initial_rate[0] ** 2 + ego, kind.initial_rate[1] ** 2 + ego
        kalman.add_planar(
            P, VX, VX, along, across, math.cos(seen.values[YAW]), math.sin(seen.values[YAW])
        )
    P[VZ, VZ], P[TURN, TURN] = kind.initial_rate[2] ** 2, kind.initial_rate[3] ** 2
    track.facing = 1.0


@compiled
def expect_wheels(tracks: Array, observations: Array, classes: Array, rules: Array) -> None:
    """In a world that stands still, a new vehicle is parked or moves along its own length.

    Otherwise, at a low rate, its second detection is too easily that of the car beside it.
    """
    for n in range(len(tracks)):
        track = tracks[n]
        kind, yaw = classes[track.label], track.mean[YAW]
        unknown = track.frames == 1 and observations[track.observation].size < OBSERVED
        if unknown and turns(kind, False, rules[0]):
            excess = max(kind.initial_rate[1] ** 2 - _SLIP**2, 0.0)
            kalman.add_planar(track.covariance, VX, VX, 0.0, -excess, math.cos(yaw), math.sin(yaw))
            track.on_wheels = 1


@compiled
def update_tracks(
    tracks: Array, observations: Array, matches: Array, moving: bool, rules: Array
) -> None:
    """Correct each matched track with its observation."""
    rule = rules[0]
    e, S, W = np.empty(OBSERVED), np.empty((OBSERVED, OBSERVED)), np.empty((OBSERVED, STATE))
    for n in range(len(tracks)):
        if matches[n] < 0:
            continue
        track, seen = tracks[n], observations[matches[n]]
        opposed = compare(track, seen, rule, e, S)
        squared = kalman.whiten(track.covariance, e, S, seen.size)
        kalman.correct(track.mean, track.covariance, e, S, seen.size, W)
        if seen.row >= 0:
            track.surprise = math.log1p(squared)
        if seen.size <= YAW:  # from an image, which says nothing of size or heading
            continue
        for i in range(LENGTH, YAW):
            track.mean[i] = max(track.mean[i], min(seen.values[i], 0.05))
        if rule.heading_from_motion:
            vote = -1.0 if opposed else 1.0
            track.facing = min(
                track.facing + vote + (0.0 if moving else _motion_vote(track)), _FACING_LIMIT
            )
            opposed = track.facing < 0
        if opposed:
            track.mean[YAW] = wrap_angle(track.mean[YAW] + math.pi)
            track.facing = abs(track.facing)


@compiled
def _motion_vote(track: Record) -> float:
    """Outvote the detector on which end is the front, once the object is clearly under way."""
    mean, P = track.mean, track.covariance
    forward = mean[VX] * math.cos(mean[YAW]) + mean[VY] * math.sin(mean[YAW])
    clear = abs(forward) > max(0.6 * mean[LENGTH] ** 0.9, 0.8) and forward**2 > 2 * (
        P[VX, VX] + P[VY, VY]
    )
    return math.copysign(2.5, forward) if clear else 0.0
