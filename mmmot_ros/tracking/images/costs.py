"""The cost of matching each track with each box near it in the image."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.rectangles import overlap
from mmmot_ros.tracking.existence import evaluate
from mmmot_ros.tracking.images.records import ASPECT, PAIR_INPUTS, TALL
from mmmot_ros.tracking.images.states import seen_rectangles, track_rectangles
from mmmot_ros.tracking.matching import with_pair
from mmmot_ros.tracking.records import PAIR, X, Y

_INPUTS = len(PAIR_INPUTS)
_MIN_OVERLAP, _NEAR, _MAX_GROWTH = 0.2, 3.5, 1.8  # _NEAR in standard deviations
REWARD = 1.5  # log odds: a doubtful match is better than a broken track
_SENIORITY = 4.0  # log odds by which a confirmed track goes first; others take what is left
_PLAIN_OVERLAP = 0.3
_MAX_PAIRS = 500_000


@compiled
def image_pairs(
    tracks: Array, observations: Array, network: Array, classes: Array, rules: Array
) -> tuple[Array, Array]:
    """Return the pairs worth a look, ordered by track, and the model's inputs for each."""
    rule = rules[0]
    boxes = track_rectangles(tracks)
    found = seen_rectangles(observations)
    pairs = _candidates(tracks, observations, boxes, found, classes, rule)
    # The two largest overlaps of each track, and then of each box.
    best = np.zeros((len(tracks) + len(observations), 2))
    for k in range(len(pairs)):
        shared = pairs[k].cost
        for n in (pairs[k].track, len(tracks) + pairs[k].observation):
            best[n, 0], best[n, 1] = (
                max(best[n, 0], shared),
                max(best[n, 1], min(best[n, 0], shared)),
            )
    inputs, hidden = np.empty((len(pairs), _INPUTS), np.float32), np.empty(network.shape[1] - 2)
    for k in range(len(pairs)):
        pair, shared = pairs[k], pairs[k].cost
        n, m = pair.track, pair.observation
        _describe(tracks[n], observations[m], boxes[n], found[m], shared, inputs[k])
        for i, rival in ((_INPUTS - 2, len(tracks) + m), (_INPUTS - 1, n)):
            inputs[k, i] = shared - best[rival, 1 if shared == best[rival, 0] else 0]
        if rule.likelihood:
            pair.cost = -evaluate(inputs[k], network, hidden) - REWARD
            if pair.cost < 0 and not tracks[n].confirmed:
                pair.cost = min(pair.cost + _SENIORITY, pair.cost / 10)
        else:
            pair.cost = _plain_cost(tracks[n], observations[m], shared, rule)
        pair.plain, pair.leftover = pair.cost, np.inf
    return pairs, inputs


@compiled
def _candidates(
    tracks: Array, observations: Array, boxes: Array, found: Array, classes: Array, rule: Record
) -> Array:
    """Return the pairs of like class and size that overlap or are near, with the overlap."""
    pairs, count = np.empty(4 * len(tracks) + 1, PAIR), 0
    for n in range(len(tracks)):
        track, width = tracks[n], boxes[n, 2] - boxes[n, 0]
        reach = _NEAR * math.sqrt(track.covariance[X, X]) + width / 2
        for m in range(len(observations)):
            if found[m, 0] > boxes[n, 2] + reach or found[m, 2] < boxes[n, 0] - reach:
                continue
            seen = observations[m]
            related = (
                rule.class_voting and classes[track.label].family == classes[seen.label].family
            )
            growth = seen.values[TALL] / track.mean[TALL]
            if (track.label != seen.label and not related) or max(growth, 1 / growth) > _MAX_GROWTH:
                continue
            shared = overlap(boxes[n], found[m])
            if shared > _MIN_OVERLAP or (seen.logit > 0 and _distance(track, seen, TALL) < _NEAR):
                pairs = with_pair(pairs, count, n, m, shared)
                count += 1
        if count > _MAX_PAIRS:
            raise InputError("too many boxes lie on top of each other to be tracked")
    return pairs[:count]


@compiled
def _distance(track: Record, seen: Record, entries: int) -> float:
    """Return the Mahalanobis distance over the first entries, whose errors are independent."""
    squared = 0.0
    for i in range(entries):
        squared += (seen.values[i] - track.mean[i]) ** 2 / (
            track.covariance[i, i] + seen.noise[i, i]
        )
    return math.sqrt(squared)


@compiled
def _describe(
    track: Record, seen: Record, box: Array, found: Array, shared: float, inputs: Array
) -> None:
    height = track.mean[TALL]
    width = track.mean[TALL] * track.mean[ASPECT]
    values = (
        shared,
        abs(seen.values[X] - track.mean[X]) / width,
        math.sqrt(abs(found[1] - box[1]) / height),
        math.sqrt(abs(found[3] - box[3]) / height),
        abs(math.log(seen.values[TALL] / height)),
        abs(math.log((found[2] - found[0]) / width)),
        math.log1p(_distance(track, seen, Y + 1)),
        math.log(track.covariance[X, X] / width**2) / 2,
        seen.logit,
        seen.logit - track.logit,
        math.sqrt(track.time_unseen),
        math.log(min(track.hits, 40)),
        track.trust,
        track.cover,
    )
    for i in range(_INPUTS - 2):
        inputs[i] = values[i]


@compiled
def _plain_cost(track: Record, seen: Record, shared: float, rule: Record) -> float:
    """DeepSORT's two stages without appearance: the gate, recent tracks first; then overlap."""
    if seen.score < rule.birth_score:
        return 1.0
    distance = _distance(track, seen, ASPECT + 1)
    if track.hits >= rule.birth_hits and distance < rule.gate:
        return (distance / rule.gate - 2) * (1.0 if track.misses else 3.0)
    return -shared if shared >= _PLAIN_OVERLAP and not track.misses else 1.0
