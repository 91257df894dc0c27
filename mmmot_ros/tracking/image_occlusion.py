"""Who hides whom in an image, after Khurana et al., Detecting Invisible People (2021)."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.rectangles import covered_share
from mmmot_ros.tracking.image_records import NEAR, TALL
from mmmot_ros.tracking.image_states import inverse_depth, seen_rectangles, track_rectangles
from mmmot_ros.tracking.lifecycle import end_track
from mmmot_ros.tracking.records import EXPOSED, HIDDEN, X, Y

_DELETE, _SUPPRESS = 0.88, 1.06  # the forecast's depth, over the depth observed in its place
_COVERED = 0.5
#: A detector repeats its errors and people change course, so the filter is too sure by this much.
SPREAD = 2.5
_PLACES, _MIDDLE = 25, 12
_APART = 0.55  # box widths between hypotheses, at most
_UNBOXED = 0.1  # how likely something without a box is to hide a place


@compiled
def find_covered(
    tracks: Array, observations: Array, depth: Array, views: Array, rules: Array
) -> None:
    """Note what covers each track, and delete, suppress or report the missed ones.

    Without a depth image, inverse depth is taken from box heights, and only boxes can hide.
    """
    rule, boxes, found = rules[0], track_rectangles(tracks), seen_rectangles(observations)
    for n in range(len(tracks)):
        track, mean = tracks[n], tracks[n].mean
        clear, most, ratio = 1.0, 0.0, 1.0
        for m in range(len(observations)):
            if observations[m].logit < 0:
                break
            share = covered_share(boxes[n], found[m])
            if share > 0 and m != track.observation:
                if found[m, 3] > boxes[n, 3]:  # whoever stands lower in the image is nearer
                    clear *= 1 - share
                if share > most:
                    most, ratio = share, observations[m].values[TALL] / mean[TALL]
        track.cover, track.behind = 1 - clear, most * math.log(ratio)
        if not track.misses:
            track.cover_when_seen = track.cover
        if not (track.misses and rule.occlusion):
            continue
        observed = inverse_depth(depth, views[0], mean[X], mean[Y], mean)
        if observed > 0 and mean[NEAR] > 0:
            ratio = observed / mean[NEAR]
            if ratio >= _SUPPRESS:
                track.cover, track.behind = 1.0, math.log(ratio)
        elif rule.learned_existence:  # much that hides has no box, so the model decides
            track.sight = HIDDEN
            continue
        elif most < _COVERED:
            ratio = 1.0
        track.sight = HIDDEN if ratio >= _SUPPRESS else EXPOSED
        if ratio < _DELETE:
            end_track(track)


@compiled
def choose_places(
    tracks: Array, boxes: Array, n: int, depth: Array, view: Record, shifts: Array
) -> tuple[float, float]:
    """Fill in a track's likeliest shifts sideways, of which the first is 0.

    A missed track is likelier where it would be hidden. Returns the chance that it is hidden, and
    the share of that chance which the shifts cover.
    """
    track, width = tracks[n], boxes[n, 2] - boxes[n, 0]
    spread = SPREAD * math.sqrt(track.covariance[X, X]) + 0.3 * width
    step = min(max(spread / 4, 0.1 * width), 0.4 * width)
    apart = min(spread, _APART * width)
    if not track.misses:
        for k in range(len(shifts)):
            shifts[k] = apart * ((k + 1) // 2) * (1 if k % 2 else -1)
        return 0.0, 0.0
    weights, total = _hiding(tracks, boxes, n, step, depth, view), 0.0
    for j in range(_PLACES):
        prior = (1 + ((j - _MIDDLE) * step / spread) ** 2 / 4) ** -2.5
        weights[j], total = prior * weights[j], total + prior
    hidden, best = weights.sum() + 1e-9, _MIDDLE
    for k in range(len(shifts)):
        shifts[k] = (best - _MIDDLE) * step
        for j in range(_PLACES):
            weights[j] *= min(abs(j - best) * step / apart, 1.0) ** 2
        best = int(weights.argmax()) if weights.max() > 0 else _MIDDLE
    return hidden / total, 1 - weights.sum() / hidden


@compiled
def _hiding(tracks: Array, boxes: Array, n: int, step: float, depth: Array, view: Record) -> Array:
    """Return how well each place beside a track would hide it: 0 in free space, up to 1."""
    clear, box, mean = np.ones(_PLACES), boxes[n], tracks[n].mean
    width = box[2] - box[0]
    for k in range(len(tracks)):
        other = boxes[k]
        if tracks[k].misses or not tracks[k].confirmed or other[3] < box[3] - 0.05 * mean[TALL]:
            continue
        tall = (min(box[3], other[3]) - max(box[1], other[1])) / mean[TALL]
        if tall > 0 and max(other[0] - box[2], box[0] - other[2]) < _MIDDLE * step:
            for j in range(_PLACES):
                left = box[0] + (j - _MIDDLE) * step
                wide = max(min(left + width, other[2]) - max(left, other[0]), 0.0)
                clear[j] = max(clear[j] - tall * wide / width, 0.0)
    for j in range(_PLACES):
        clear[j] = _UNBOXED + (1 - _UNBOXED) * (1 - clear[j]) ** 2
        if depth.size and mean[NEAR] > 0:
            observed = inverse_depth(depth, view, mean[X] + (j - _MIDDLE) * step, mean[Y], mean)
            if observed > 0:
                clear[j] = min(max((observed / mean[NEAR] - _DELETE) / (_SUPPRESS - _DELETE), 0), 1)
    return clear
