"""Find the tracks that continue other tracks after a gap."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.tracking.kalman import whiten
from mmmot_ros.tracking.matching import match_optimally, with_pair
from mmmot_ros.tracking.records import LENGTH, OBSERVED, PAIR, VX, VY, YAW, X, Y
from mmmot_ros.tracking.states import predict_tracks

MAX_GAP = 4.0  # s
_MAX_SPEED = 50.0  # m/s
_SLACK = np.array([0.2, 0.2, 0.3, 0.1, 0.1, 0.1, 0.3, 0.5, 0.5]) ** 2  # on top of both covariances
_REWARD = 4.0  # in log likelihood, for explaining two tracks by one object


@compiled
def successors(
    ends: Array,
    starts: Array,
    spans: Array,
    times: Array,
    poses: Array,
    moving: Array,
    classes: Array,
    rules: Array,
) -> Array:
    """Return each track's continuation, or -1.

    `ends` and `starts` hold the smoothed states at the first and last frames in `spans`, which is
    ordered by first frame. Unlike online matching, this knows the velocity on both sides of a gap.
    """
    pairs, count = np.empty(16, PAIR), 0
    e, S = np.empty(OBSERVED), np.empty((OBSERVED, OBSERVED))
    firsts = spans[:, 0].copy()
    for a in range(len(ends)):
        frame, table = spans[a, 1], ends[a : a + 1].copy()
        end = table[0]
        for b in range(np.searchsorted(firsts, frame + 1), len(starts)):
            start, gap = starts[b], times[firsts[b]] - times[spans[a, 1]]
            if gap > MAX_GAP:
                break
            apart = math.hypot(start.mean[X] - ends[a].mean[X], start.mean[Y] - ends[a].mean[Y])
            if (
                classes[start.label].family != classes[end.label].family
                or apart > end.mean[LENGTH] + gap * _MAX_SPEED
            ):
                continue
            predict_tracks(
                table,
                times[firsts[b]] - times[frame],
                poses[firsts[b]],
                moving[firsts[b]],
                classes,
                rules,
            )
            frame = firsts[b]
            for i in range(OBSERVED):
                e[i] = start.mean[i] - end.mean[i]
                for j in range(i + 1):
                    S[i, j] = start.covariance[i, j]
                S[i, i] += _SLACK[i]
            e[YAW] = math.sin(2 * e[YAW]) / 2  # front and back may be swapped
            squared = whiten(end.covariance, e, S, OBSERVED)
            cost = (
                squared * 0.5
                + math.log(S[X, X] * S[Y, Y] * S[VX, VX] * S[VY, VY])
                - _REWARD
                + 2.0 * (start.label != end.label)
            )
            if cost < 0:
                pairs, count = with_pair(pairs, count, a, b, cost), count + 1
    return match_optimally(pairs[:count], len(ends), len(starts))
