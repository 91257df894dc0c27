"""The cost of matching each track with each detection near it."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.tracking.kalman import whiten
from mmmot_ros.tracking.neighbours import neighbours
from mmmot_ros.tracking.observations import compare
from mmmot_ros.tracking.records import OBSERVED, PAIR, X, Y

_MAX_RADIUS = 40.0  # m between a prediction and its detection


@compiled
def gated_pairs(tracks: Array, observations: Array, classes: Array, rules: Array) -> Array:
    """Return the pairs within the gate, ordered by track. A pair is worth matching below cost 0.

    The published cost is the Mahalanobis distance less the gate. The likelihood adds log det S,
    without which an uncertain track steals the detections of certain ones.
    """
    rule = rules[0]
    t = rule.t
    points, circles = np.empty((len(observations), 2)), np.empty((len(tracks), 3))
    noisiest = 0.0
    for m in range(len(observations)):
        seen = observations[m]
        points[m, 0], points[m, 1] = seen.values[X], seen.values[Y]
        noisiest = max(noisiest, seen.noise[X, X] + seen.noise[Y, Y])
    for n in range(len(tracks)):
        track = tracks[n]
        variance = track.covariance[X, X] + track.covariance[Y, Y] + noisiest
        circles[n, 0], circles[n, 1] = track.mean[X], track.mean[Y]
        circles[n, 2] = min(rule.gate * math.sqrt(variance), _MAX_RADIUS)

    near = neighbours(circles, points)
    pairs, count = np.empty(len(near), PAIR), 0
    e, S = np.empty(OBSERVED), np.empty((OBSERVED, OBSERVED))
    for k in range(len(near)):
        track, seen = tracks[near[k, 0]], observations[near[k, 1]]
        relabelled = track.label != seen.label
        if relabelled and not (
            rule.class_voting and classes[track.label].family == classes[seen.label].family
        ):
            continue
        compare(track, seen, rule, e, S)
        squared, log_determinant = whiten(track.covariance, e, S, seen.size)
        if not squared <= rule.gate**2:
            continue
        pair = pairs[count]
        pair.track, pair.observation, pair.distance = near[k, 0], near[k, 1], math.sqrt(squared)
        if rule.likelihood:
            planar = e[X] ** 2 + e[Y] ** 2
            log_area = math.log(S[X, X] * S[Y, Y])
            rest = squared - planar
            pair.cost = (
                (t[1] + 2) / 2 * math.log1p(planar / t[1])
                + log_area
                + t[2] * rest
                + t[3] * relabelled
            )
            pair.cost -= (
                t[4]
                + t[5] * min(max(track.trust, -3.0), 3.0)
                + t[6] * min(max(seen.logit, -3.0), 3.0)
            )
            pair.cost += t[7] * math.log1p(track.time_unseen / 0.1) + t[8] * (track.hits == 1)
        else:
            pair.cost = pair.distance - rule.gate
        count += 1
    return pairs[:count]
