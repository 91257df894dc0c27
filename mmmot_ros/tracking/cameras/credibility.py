"""Test a camera detector against the tracks that the LiDAR is sure of."""

import math
from collections.abc import Sequence

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.rectangles import overlap
from mmmot_ros.tracking.classes import MAX_LABELS
from mmmot_ros.tracking.records import VEHICLE

MIN_AGREEMENT = 0.5
_SURE = 2.0  # the LiDAR's log odds, from which a track is a test of the camera
_AGREEING, _CLOSE = 0.5, 0.65  # overlaps
_LEEWAY = 0.1  # added to the overlaps of all but vehicles, since limbs stick out
_POOR_FIT, _FAIR_FIT, _GOOD_FIT = 0.68, 0.73, 0.8
_LATELY, _LONG_RUN = 0.03, 0.004  # the weight of one test
_MIN_SHARE = 0.3  # of a rectangle inside the image

_WITNESS = np.dtype(
    [
        ("tests", "f8"),
        ("agreement", "f8"),  # the share of sure tracks that it lately found
        ("by_label", "f8", MAX_LABELS),  # the same by class; -1 until it names that class
        ("record", "f8"),  # the share that it found closely, in the long run
        ("fits", "f8"),
        ("fit", "f8"),  # the recent mean overlap of those that it found
        ("smallest", "f8"),  # the height of its smallest box
        ("offset", "f8", 2),  # of its boxes from their tracks, in pixels
        ("weight", "f8"),  # the offset's precision
        ("shift", "f8", 2),  # the offset if it is significant, which is taken off its boxes
    ]
)


def new_witness(labels: Sequence[int]) -> Array:
    """Return the record of an untested detector that is known to find these classes."""
    witness = np.zeros(1, _WITNESS)
    witness["smallest"], witness["by_label"] = np.inf, -1
    witness["by_label"][0, labels] = 1
    return witness


@compiled
def check_camera(
    witness: Array,
    tracks: Array,
    notes: Array,
    views: Array,
    boxes: Array,
    matches: Array,
    classes: Array,
) -> bool:
    """Test one frame's boxes, and say whether they may be used."""
    own, earlier = witness[0], witness[0].tests
    for m in range(len(boxes)):
        own.smallest = min(own.smallest, boxes[m].rectangle[3] - boxes[m].rectangle[1])
        if own.by_label[boxes[m].label] < 0:
            own.by_label[boxes[m].label] = 1.0
    for n in range(len(tracks)):
        track, view, shared = tracks[n], views[n], 0.0
        if track.misses or view.share < 0.9:
            continue
        if matches[n] >= 0:
            shared = overlap(view.rectangle, boxes[matches[n]].rectangle)
            shared += _LEEWAY * (classes[track.label].family != VEHICLE)
        sure = notes[n].lidar > _SURE and in_sight(own, track, view) and view.cover < 0.5
        if sure or (own.tests < 5 and shared > _GOOD_FIT):
            _count_test(own, track.label, shared)
            if matches[n] >= 0:
                _measure_offset(own, view.rectangle, boxes[matches[n]].rectangle)
    apart = math.hypot(own.offset[0], own.offset[1])
    significant = own.weight > 0 and apart > 2 + 3 / math.sqrt(own.weight)
    for i in range(2):
        own.shift[i] = own.offset[i] if significant else 0.0
    silent = len(boxes) == 0 and own.tests > earlier
    return min(own.agreement, own.record) >= MIN_AGREEMENT and own.fit > _POOR_FIT and not silent


@compiled
def soundness_of(witness: Array) -> float:
    """Return 1 for boxes that fit the LiDAR's well, down to 0 for a late or ill-aimed camera's."""
    return min(max((witness[0].fit - _FAIR_FIT) / (_GOOD_FIT - _FAIR_FIT), 0.0), 1.0)


@compiled
def in_sight(witness: Record, track: Record, view: Record) -> bool:
    """Say whether this detector has ever found something so small, and of this class."""
    large = view.rectangle[3] - view.rectangle[1] >= 0.7 * witness.smallest
    return view.share >= _MIN_SHARE and large and witness.by_label[track.label] >= 0


@compiled
def _count_test(witness: Record, label: int, shared: float) -> None:
    witness.tests += 1
    agrees, close = 1.0 * (shared >= _AGREEING), 1.0 * (shared >= _CLOSE)
    witness.agreement += max(_LATELY, 1 / witness.tests) * (agrees - witness.agreement)
    witness.record += max(_LONG_RUN, 1 / witness.tests) * (close - witness.record)
    if witness.by_label[label] >= 0:
        witness.by_label[label] += 2 * _LATELY * (agrees - witness.by_label[label])
    if shared > 0:
        witness.fits += 1
        witness.fit += max(_LATELY, 1 / witness.fits) * (shared - witness.fit)


@compiled
def _measure_offset(witness: Record, projected: Array, found: Array) -> None:
    weight = (1.5 + 0.04 * (projected[2] - projected[0] + projected[3] - projected[1])) ** -2
    witness.weight = (1 - _LATELY) * witness.weight + weight
    for i in range(2):
        apart = (found[i] + found[i + 2] - projected[i] - projected[i + 2]) / 2 + witness.shift[i]
        witness.offset[i] += weight / witness.weight * (apart - witness.offset[i])
