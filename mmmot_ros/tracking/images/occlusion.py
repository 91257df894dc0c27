"""Who hides whom in an image, after Khurana et al., Detecting Invisible People (2021)."""

import math

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.rectangles import covered_share
from mmmot_ros.tracking.images.records import NEAR, TALL
from mmmot_ros.tracking.images.states import inverse_depth, seen_rectangles, track_rectangles
from mmmot_ros.tracking.lifecycle import end_track
from mmmot_ros.tracking.records import EXPOSED, HIDDEN, X, Y

_DELETE, _SUPPRESS = 0.88, 1.06  # the forecast's depth, over the depth observed in its place
_COVERED = 0.5


@compiled
def find_covered(
    tracks: Array, observations: Array, depth: Array, views: Array, rules: Array
) -> None:
    """Note what covers each track, and delete, suppress or report the missed ones.

    Without a depth image, inverse depth is taken from box heights, and only boxes can hide.
    """
    rule = rules[0]
    boxes = track_rectangles(tracks)
    found = seen_rectangles(observations)
    for n in range(len(tracks)):
        track, mean = tracks[n], tracks[n].mean
        clear, most, ratio = 1.0, 0.0, 1.0
        for m in range(len(observations)):
            if observations[m].score < 0.5:
                break
            share = covered_share(boxes[n], found[m])
            if share > 0 and m != track.observation and observations[m].logit >= 0:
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
def measured_cover(state: Array, shift: float, depth: Array, view: Record) -> float:
    """Return how well a place beside a state would hide it: 0 in free space, up to 1.

    It is -1 where the depth image does not tell.
    """
    observed = inverse_depth(depth, view, state[X] + shift, state[Y], state)
    if observed <= 0 or state[NEAR] <= 0:
        return -1.0
    return min(max((observed / state[NEAR] - _DELETE) / (_SUPPRESS - _DELETE), 0.0), 1.0)
