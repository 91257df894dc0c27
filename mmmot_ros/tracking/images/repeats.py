"""Find the boxes that repeat a known object. A track begun on one would later take its boxes."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.rectangles import overlap
from mmmot_ros.tracking.images.states import seen_rectangles, track_rectangles

_APART, _PER_OVERLAP = -0.4, 8.0  # the log odds that a box needs to be somebody else
_AS_SURE = 0.1  # log odds


@compiled
def find_repeats(tracks: Array, observations: Array, matches: Array) -> Array:
    """Return the unmatched boxes that overlap a detected track too much for their score.

    A box that scores as well as that track does on average is no repeat, on any detector's scale.
    """
    boxes, found = track_rectangles(tracks), seen_rectangles(observations)
    repeats, count = np.empty(len(observations), np.int64), 0
    free = np.ones(len(observations) + 1, np.bool_)
    for m in matches:
        free[m] = False
    for m in range(len(observations)):
        seen = observations[m]
        for n in range(len(tracks) if free[m] else 0):
            track = tracks[n]
            if (
                track.confirmed
                and not track.misses
                and seen.logit < track.mean_logit - _AS_SURE
                and track.label == seen.label  # a rider is no repeat of the motorcycle
                and seen.logit < _APART + _PER_OVERLAP * overlap(found[m], boxes[n])
            ):
                repeats[count], count = m, count + 1
                break
    return repeats[:count]
