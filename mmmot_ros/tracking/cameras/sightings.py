"""Pair tracks with a camera detector's boxes, and keep note of how each track and camera fares."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.rectangles import covered_share, overlap
from mmmot_ros.tracking.cameras.credibility import MIN_AGREEMENT, in_sight, soundness_of
from mmmot_ros.tracking.existence import evaluate, vote_label
from mmmot_ros.tracking.inputs import CAMERA_INPUTS, INPUTS
from mmmot_ros.tracking.matching import with_pair
from mmmot_ros.tracking.records import NOTE, PAIR, PERSON, UNKNOWN, UNSEEN_LOGIT, VEHICLE, VX, VY

_MIN_OVERLAP, _MIN_CARRYING_OVERLAP, _AGREEING_OVERLAP = 0.3, 0.35, 0.45
_RECENT, _MAX_VOTE = 0.35, 3.0
_WALKING = 2.5  # m/s
_HOLD = 0.25  # s, for which a look counts when a slower camera brings no new one
_INPUTS, _CAMERA_INPUTS = len(INPUTS), len(CAMERA_INPUTS)


@compiled
def blank_notes(count: int) -> Array:
    """Return the notes of tracks that no sensor has seen."""
    notes = np.zeros(count, NOTE)
    for n in range(count):
        notes[n].lidar, notes[n].time_unlooked = UNSEEN_LOGIT, np.inf
    return notes


@compiled
def align_notes(kept: Array, earlier: Array, tracks: Array, logits: Array, dt: float) -> Array:
    """Return a note for each track, from those `kept` of the `earlier` ones dt seconds ago."""
    notes, k = blank_notes(len(tracks)), 0
    for n in range(len(tracks)):
        while k < len(earlier) and earlier[k].id < tracks[n].id:
            k += 1
        if k < len(earlier) and earlier[k].id == tracks[n].id:
            notes[n] = kept[k]
        notes[n].lidar = logits[n]
        notes[n].time_unlooked += dt
    return notes


@compiled
def sighting_pairs(
    tracks: Array, notes: Array, views: Array, boxes: Array, classes: Array
) -> Array:
    """Return the tracks and camera boxes that overlap, ordered by track."""
    pairs, count = np.empty(16, PAIR), 0
    expected, found = np.empty(4), boxes["rectangle"].copy()
    for n in range(len(tracks)):
        track, note, view = tracks[n], notes[n], views[n]
        if view.share <= 0:
            continue
        _expect(note, view, expected)
        family = classes[track.label].family
        least = _MIN_CARRYING_OVERLAP if track.misses else _MIN_OVERLAP
        favour = (1 + 0.05 * min(max(note.lidar, -3.0), 3.0) + 0.3 * note.recent) * (
            1 - 0.3 * view.cover
        )
        # Rectangles overlap by no more than the share of either width that lies in the other.
        left, right = min(expected[0], view.rectangle[0]), max(expected[2], view.rectangle[2])
        narrowest = least * min(expected[2] - expected[0], view.rectangle[2] - view.rectangle[0])
        for m in range(len(boxes)):
            within = min(right, found[m, 2]) - max(left, found[m, 0])
            if within < narrowest or within < least * (found[m, 2] - found[m, 0]):
                continue
            label = boxes[m].label
            shared = (overlap(expected, found[m]) + overlap(view.rectangle, found[m])) / 2
            if shared >= least and family in (UNKNOWN, classes[label].family):
                cost = -(shared**3) * favour * (1.0 if track.label == label else 0.8)
                pairs, count = with_pair(pairs, count, n, m, cost), count + 1
    return pairs[:count]


@compiled
def hand_over(tracks: Array, notes: Array, views: Array, boxes: Array, matches: Array) -> Array:
    """Give the state of a new track to the one that the camera has carried there.

    Its range was a guess, so the LiDAR's box did not match it. Returns which tracks are left.
    """
    kept, expected = np.ones(len(tracks), np.bool_), np.empty(4)
    for n in range(len(tracks)):
        track, note = tracks[n], notes[n]
        if matches[n] >= 0 or not (track.misses and track.confirmed and note.recent > 0.4):
            continue
        _expect(note, views[n], expected)
        for k in range(n + 1, len(tracks)):
            new = tracks[k]
            if matches[k] < 0 or new.misses or new.confirmed or new.label != track.label:
                continue
            if overlap(expected, boxes[matches[k]].rectangle) >= _AGREEING_OVERLAP:
                new.id = track.id
                new.frames += 1
                new.confirmed = 1
                note.lidar = notes[k].lidar
                for i in range(4):
                    note.residual[i] = 0.0
                tracks[n], views[n], matches[n] = new, views[k], matches[k]
                kept[k], matches[k] = False, -1
                break
    return kept


@compiled
def _expect(note: Record, view: Record, rectangle: Array) -> None:
    """Fill in where the camera detector should draw a track, going by where it did before."""
    for i in range(4):
        side = view.rectangle[2 + i % 2] - view.rectangle[i % 2]
        rectangle[i] = view.rectangle[i] + note.residual[i] * side


@compiled
def find_cover(notes: Array, views: Array) -> None:
    """Fill in the share of each rectangle that the most covering nearer track hides."""
    shown = np.flatnonzero(views["share"] > 0)
    for n in shown:
        for k in shown:
            if views[k].depth < views[n].depth and notes[k].lidar > 0:
                share = covered_share(views[n].rectangle, views[k].rectangle)
                views[n].cover = max(views[n].cover, share)


@compiled
def note_sightings(
    witness: Array,
    camera: int,
    tracks: Array,
    notes: Array,
    views: Array,
    boxes: Array,
    matches: Array,
    classes: Array,
) -> None:
    """Note what one camera shows of each track, unless another one has shown more."""
    own = witness[0]
    soundness = soundness_of(witness)
    for n in range(len(tracks)):
        track, note, view = tracks[n], notes[n], views[n]
        if matches[n] >= 0:
            box = boxes[matches[n]]
            shared = overlap(view.rectangle, box.rectangle)
            if shared <= note.overlap and note.time_unlooked == 0:
                continue
            note.overlap, note.logit = shared, box.logit
            if soundness > 0:
                track.time_lost = 0.0
            _name(track, box, classes)
            pull = _pull(track, view, soundness)
            for i in range(4):
                side = view.rectangle[2 + i % 2] - view.rectangle[i % 2]
                apart = box.rectangle[i] - view.rectangle[i]
                note.rectangle[i] = view.rectangle[i] + pull * apart
                note.residual[i] += 0.5 * (pull * apart / side - note.residual[i])
        elif note.time_unlooked == 0 or not in_sight(own, track, view):
            continue
        elif own.by_label[track.label] >= MIN_AGREEMENT:
            note.overlap = note.logit = 0.0
            _expect(note, view, note.rectangle)
        else:
            continue
        note.camera = camera
        note.time_unlooked = 0.0
        note.agreement = own.by_label[track.label]
        note.size = (view.rectangle[3] - view.rectangle[1]) / own.smallest
        note.share, note.cover = view.share, view.cover


@compiled
def _pull(track: Record, view: Record, soundness: float) -> float:
    """Return the camera's share in a track's rectangle: more where it is small or weakly seen."""
    if track.time_unseen > 0.5 or not track.hits:
        return 1.0
    height = view.rectangle[3] - view.rectangle[1]
    share = 0.68 - 0.04 * track.logit - 0.2 * math.log(height / 50) + 0.15 * (track.misses > 0)
    return soundness * min(max(share, 0.3), 0.9)


@compiled
def _name(track: Record, box: Record, classes: Array) -> None:
    """Let the camera vote on the class. Many detectors call a rider a person."""
    family = classes[track.label].family
    if family == UNKNOWN:
        track.alias = box.label + 1
    elif family != PERSON or math.hypot(track.mean[VX], track.mean[VY]) < _WALKING:
        vote_label(track, box.label, min(box.logit, _MAX_VOTE))


@compiled
def weigh_sightings(
    tracks: Array, notes: Array, of_vehicles: Array, of_others: Array, classes: Array
) -> Array:
    """Return every track's log odds: the LiDAR's, revised where a camera has lately looked."""
    logits, hidden = np.empty(len(tracks)), np.empty(max(of_vehicles.shape[1], of_others.shape[1]))
    for n in range(len(tracks)):
        track, note = tracks[n], notes[n]
        sighted = 1.0 if note.overlap > 0 else 0.0
        if note.time_unlooked == 0:
            note.looks += 1
            note.sightings += sighted
            note.recent += max(_RECENT, 1 / note.looks) * (sighted - note.recent)
            note.recent_overlap += max(_RECENT, 1 / note.looks) * (
                note.overlap - note.recent_overlap
            )
            if sighted:
                note.mean_logit += max(0.2, 1 / note.sightings) * (note.logit - note.mean_logit)
        note.judged = note.time_unlooked <= _HOLD
        if not note.judged:
            logits[n] = note.lidar
            continue
        values = (
            note.lidar,
            1.0 if track.hits else 0.0,
            sighted,
            note.overlap,
            note.logit,
            note.mean_logit,
            note.recent,
            note.recent_overlap,
            note.sightings / note.looks,
            math.log1p(min(note.sightings, 30.0)),
            math.sqrt(track.time_lost),
            math.log(note.size),
            note.share,
            note.cover,
            note.agreement,
        )
        for i in range(_CAMERA_INPUTS):
            note.inputs[i] = track.inputs[i] if i < _INPUTS else values[i - _INPUTS]
        vehicle = classes[track.label].family == VEHICLE
        logits[n] = evaluate(note.inputs, of_vehicles if vehicle else of_others, hidden)
    return logits
