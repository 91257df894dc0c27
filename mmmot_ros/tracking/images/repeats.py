"""Find the boxes that repeat a known object. A track begun on one would later take its boxes."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.rectangles import overlap
from mmmot_ros.tracking.images.states import seen_rectangles, track_rectangles

_APART, _PER_OVERLAP = -0.4, 8.0  # the log odds that a box needs to be somebody else
_AS_SURE = 0.1  # log odds


@compiled
def find_repeats(tracks: Array, observations: Array, free: Array) -> Array:
    """Say which `free` boxes overlap a detected track too much for their score.

    A box that scores as well as that track does on average is no repeat, on any detector's scale.
    """
    boxes, found = track_rectangles(tracks), seen_rectangles(observations)
    repeats = np.zeros(len(observations), np.bool_)
    for m in range(len(observations)):
        if not free[m]:
            continue
        seen = observations[m]
        for n in range(len(tracks)):
            track = tracks[n]
            if (
                track.confirmed
                and not track.misses
                and seen.logit < track.mean_logit - _AS_SURE
                and track.label == seen.label  # a rider is no repeat of the motorcycle
                and seen.logit < _APART + _PER_OVERLAP * overlap(found[m], boxes[n])
            ):
                repeats[m] = True
                break
    return repeats
