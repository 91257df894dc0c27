"""Smooth one track over its whole life, by the Rauch-Tung-Striebel method."""

import math
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.boxes import wrap_angle
from mmmot_ros.tracking import kalman
from mmmot_ros.tracking.records import STATE, TRACK, YAW
from mmmot_ros.tracking.states import initialise, predict_tracks, turns, update_tracks


class Timeline(NamedTuple):
    """What is known of every frame."""

    times: Array  # s, never falling
    poses: Array
    moving: Array


def smooth(
    timeline: Timeline, frames: Array, observations: Array, label: int, classes: Array, rules: Array
) -> tuple[Array, Array]:
    """Return the means and covariances for every frame from a track's first hit to its last."""
    means, covariances, crossed = _filter(*timeline, frames, observations, label, classes, rules)
    # The gain is P F' Ppredicted^-1, and `crossed` holds F P.
    gains = np.linalg.solve(covariances[1:, 0], crossed[1:])
    _smooth_backwards(means, covariances, gains)
    return means[:, 1], covariances[:, 1]


@compiled
def _filter(
    times: Array,
    poses: Array,
    moving: Array,
    frames: Array,
    observations: Array,
    label: int,
    classes: Array,
    rules: Array,
) -> tuple[Array, Array, Array]:
    """Return each frame's predicted and corrected state, and F P of the step that led to it."""
    count = frames[-1] - frames[0] + 1
    means, covariances = np.zeros((count, 2, STATE)), np.zeros((count, 2, STATE, STATE))
    crossed = np.zeros((count, STATE, STATE))
    table, match = np.zeros(1, TRACK), np.zeros(1, np.int64)
    track = table[0]
    track.label = label
    initialise(track, observations[0], moving[frames[0]], classes[label])
    for n in range(count):
        frame = frames[0] + n
        if n:
            dt = times[frame] - times[frame - 1]
            _copy(track.mean, track.covariance, means[n, 0], crossed[n])
            kalman.apply_jacobian(
                track.mean, crossed[n], dt, turns(classes[label], moving[frame], rules[0])
            )
            predict_tracks(table, dt, poses[frame], moving[frame], classes, rules)
            _copy(track.mean, track.covariance, means[n, 0], covariances[n, 0])
            if frames[match[0] + 1] == frame:
                match[0] += 1
                update_tracks(table, observations, match, moving[frame], rules)
        _copy(track.mean, track.covariance, means[n, 1], covariances[n, 1])
    return means, covariances, crossed


@compiled
def _copy(mean: Array, covariance: Array, to_mean: Array, to_covariance: Array) -> None:
    for i in range(STATE):
        to_mean[i] = mean[i]
        for j in range(STATE):
            to_covariance[i, j] = covariance[i, j]


@compiled
def _smooth_backwards(means: Array, covariances: Array, gains: Array) -> None:
    """Turn the corrected states into smoothed ones. `gains` holds each gain transposed."""
    change, product = np.empty(STATE), np.empty((STATE, STATE))
    for n in range(len(gains) - 1, -1, -1):
        mean, P, gain = means[n, 1], covariances[n, 1], gains[n]
        for i in range(STATE):
            change[i] = means[n + 1, 1, i] - means[n + 1, 0, i]
        # Where the filter later swapped front and back, the earlier frames follow.
        if abs(wrap_angle(change[YAW])) > math.pi / 2:
            mean[YAW] += math.pi
            change[YAW] += math.pi
        change[YAW] = wrap_angle(change[YAW])
        for k in range(STATE):
            for j in range(STATE):
                mean[j] += gain[k, j] * change[k]
                product[k, j] = 0.0
                for i in range(STATE):
                    product[k, j] += (
                        covariances[n + 1, 1, k, i] - covariances[n + 1, 0, k, i]
                    ) * gain[i, j]
        for k in range(STATE):
            for i in range(STATE):
                for j in range(STATE):
                    P[i, j] += gain[k, i] * product[k, j]
        mean[YAW] = wrap_angle(mean[YAW])
