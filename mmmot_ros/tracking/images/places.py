"""Where beside its forecast a missed track may be hiding in the image."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.tracking.images.occlusion import measured_cover
from mmmot_ros.tracking.images.records import ASPECT, PLACE_INPUTS, TALL
from mmmot_ros.tracking.records import VX, X

#: A detector repeats its errors and people change course, so the filter is too sure by this much.
SPREAD = 2.5
PLACES, _MIDDLE = 25, 12  # evenly spaced across the image, with the forecast in the middle
_LANES = 32  # the places, rounded up to what the processor computes at once
_INPUTS = len(PLACE_INPUTS)
_COVER, _RIVAL = PLACE_INPUTS.index("cover"), PLACE_INPUTS.index("rival")
_FINEST, _COARSEST = 0.1, 0.25  # box widths between places
_SERVED = 0.45  # box widths, within which a hypothesis makes another one less useful
_APART = 0.55  # box widths between the hypotheses of a visible track, at most
_LEVEL = 0.05  # box heights: whoever stands lower in the image by more than this is nearer
_UNBOXED = 0.1  # how likely something without a box is to hide a place


@compiled
def _spacing(track: Record) -> tuple[float, float, float]:
    """Return a track's width, its uncertainty sideways, and the step between its places."""
    width = track.mean[TALL] * track.mean[ASPECT]
    spread = SPREAD * math.sqrt(track.covariance[X, X]) + 0.3 * width
    return width, spread, min(max(spread / 4, _FINEST * width), _COARSEST * width)


@compiled
def place_shifts(track: Record) -> Array:
    """Return how far each place lies to the right of the forecast, in pixels."""
    return (np.arange(PLACES) - _MIDDLE) * _spacing(track)[2]


@compiled
def describe_places(
    tracks: Array, boxes: Array, n: int, depth: Array, view: Record
) -> tuple[Array, Array]:
    """Return a column of inputs for each place of a missed track, and which places are possible."""
    track, box = tracks[n], boxes[n]
    width, spread, step = _spacing(track)
    cover, deep_cover, rival = _neighbours(tracks, boxes, n, step)
    heading = math.tanh(track.mean[VX] / width)
    travelled = track.mean[VX] * track.time_unseen
    inputs, possible = np.empty((_INPUTS, PLACES), np.float32), np.empty(PLACES, np.bool_)
    log_spread = math.log(spread / width)
    for j in range(PLACES):
        shift = (j - _MIDDLE) * step
        inside = max(min(box[2] + shift, view.size[0]) - max(box[0] + shift, 0.0), 0.0)
        measured = measured_cover(track.mean, shift, depth, view) if depth.size else -1.0
        possible[j] = inside > 0 and measured != 0
        values = (
            math.sqrt(abs(shift) / width),
            math.sqrt(abs(shift) / spread),
            heading * shift / width,
            math.sqrt(abs(shift + travelled) / width),
            measured if measured >= 0 else min(cover[j], 1.0),
            measured if measured >= 0 else min(deep_cover[j], 1.0),
            rival[j],
            inside / width,
            math.sqrt(track.time_unseen),
            log_spread,
        )
        for i in range(_INPUTS):
            inputs[i, j] = values[i]
    return inputs, possible


@compiled
def _neighbours(tracks: Array, boxes: Array, n: int, step: float) -> Array:
    """Return how the other tracks lie over each place.

    The rows are its share behind visible ones, that behind much nearer ones, and its largest
    overlap with a fresher forecast.
    """
    shares, box = np.zeros((3, PLACES)), boxes[n]
    width, height = box[2] - box[0], box[3] - box[1]
    for k in range(len(tracks)):
        other = boxes[k]
        tall = min(box[3], other[3]) - max(box[1], other[1])
        near = tall > 0 and max(other[0] - box[2], box[0] - other[2]) < _MIDDLE * step
        if not (near and tracks[k].confirmed and tracks[k].misses < tracks[n].misses):
            continue
        in_sight = not tracks[k].misses
        lower = (other[3] - box[3]) / height
        if in_sight and lower < -_LEVEL:
            continue
        areas = width * height + (other[2] - other[0]) * (other[3] - other[1])
        for j in range(PLACES):
            left = box[0] + (j - _MIDDLE) * step
            shared = tall * max(min(left + width, other[2]) - max(left, other[0]), 0.0)
            if in_sight:
                shares[0, j] += shared / (width * height)
                shares[1, j] += shared / (width * height) * (lower > _LEVEL)
            else:
                shares[2, j] = max(shares[2, j], shared / (areas - shared))
    return shares


@compiled
def place_chances(inputs: Array, possible: Array, network: Array) -> Array:
    """Return the probability that a box in each place overlaps someone hidden by half.

    This is `existence.evaluate` for all places side by side, which is several times faster.
    """
    units = network.shape[1] - 2
    clipped = np.zeros((_INPUTS, _LANES), np.float32)
    for i in range(_INPUTS):
        for j in range(PLACES):
            clipped[i, j] = min(max(inputs[i, j], network[i, units]), network[i, units + 1])
    logits = np.full(_LANES, network[-1, units], np.float32)
    for unit in range(units):
        for j in range(_LANES):
            hidden = network[_INPUTS, unit]
            for i in range(_INPUTS):
                hidden += clipped[i, j] * network[i, unit]
            logits[j] += max(hidden, np.float32(0)) * network[_INPUTS + 1, unit]
    chances = np.zeros(PLACES)
    for j in range(PLACES):
        if possible[j]:
            chances[j] = 1 / (1 + math.exp(-logits[j]))
    return chances


@compiled
def _choose(track: Record, chances: Array, count: int) -> tuple[Array, Array, float]:
    """Take the forecast, and then each time the likeliest place that is not yet served.

    Returns the places, how far each of all places is left unserved, and the sum of the chances.
    """
    width, _, step = _spacing(track)
    chosen = np.empty(count, np.int64)
    unserved = np.ones(PLACES)
    total = 0.0
    best, served = _MIDDLE, step / (_SERVED * width)
    for k in range(count):
        chosen[k] = best
        total += chances[best] * unserved[best]
        best, most = _MIDDLE, 0.0
        for j in range(PLACES):
            unserved[j] *= min(abs(j - chosen[k]) * served, 1.0) ** 2
            if chances[j] * unserved[j] > most:
                best, most = j, chances[j] * unserved[j]
    return chosen, unserved, total


@compiled
def survey_places(
    tracks: Array, boxes: Array, n: int, depth: Array, view: Record, network: Array
) -> tuple[float, ...]:
    """Return what the places say of a missed track: `LURKING_INPUTS` from `hiding` on.

    These are the filter's own chance that it is covered and the share of that which five hypotheses
    reach; then the model's total and best chance, and the cover and the rivals of the five.
    """
    inputs, possible = describe_places(tracks, boxes, n, depth, view)
    chances = place_chances(inputs, possible, network)
    chosen, unserved, total = _choose(tracks[n], chances, 5)
    _, spread, step = _spacing(tracks[n])
    priors, hidden, missed = 0.0, 1e-9, 0.0
    for j in range(PLACES):
        tail = 1 + ((j - _MIDDLE) * step / spread) ** 2 / 4
        prior = 1 / (tail * tail * math.sqrt(tail))  # Student's t with four degrees of freedom
        weight = prior * (_UNBOXED + (1 - _UNBOXED) * inputs[_COVER, j] ** 2)
        priors += prior
        hidden += weight
        missed += weight * unserved[j]
    cover = rival = 0.0
    for j in chosen:
        cover += inputs[_COVER, j] / len(chosen)
        rival += inputs[_RIVAL, j] / len(chosen)
    return (
        hidden / priors,
        1 - missed / hidden,
        math.log(total + 1e-3),
        math.log(chances.max() + 1e-3),
        cover,
        rival,
    )


@compiled
def image_hypotheses(
    tracks: Array, boxes: Array, rows: Array, depth: Array, views: Array, network: Array, count: int
) -> Array:
    """Return the likeliest boxes of some tracks, of which the first is the track's own."""
    hypotheses, shifts = np.empty((len(rows), count, 4)), np.empty(count)
    for k, n in enumerate(rows):
        width, spread, step = _spacing(tracks[n])
        if tracks[n].misses:
            inputs, possible = describe_places(tracks, boxes, n, depth, views[0])
            chosen = _choose(tracks[n], place_chances(inputs, possible, network), count)[0]
            for j in range(count):
                shifts[j] = (chosen[j] - _MIDDLE) * step
        else:
            for j in range(count):
                shifts[j] = min(spread, _APART * width) * ((j + 1) // 2) * (1 if j % 2 else -1)
        for j in range(count):
            for i in range(4):
                hypotheses[k, j, i] = boxes[n, i] + (0.0 if i % 2 else shifts[j])
    return hypotheses
