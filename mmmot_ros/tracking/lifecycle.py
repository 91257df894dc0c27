"""Start, merge, end and report tracks."""

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.boxes import footprints_overlap
from mmmot_ros.tracking.existence import count_hit, vote_label
from mmmot_ros.tracking.neighbours import neighbours
from mmmot_ros.tracking.records import (
    HEIGHT,
    LENGTH,
    STATE,
    TRACK,
    TURN,
    VX,
    VY,
    WIDTH,
    YAW,
    X,
    Y,
    Z,
)
from mmmot_ros.tracking.states import initialise

_PROMISING_LOGIT = -1.0
_OVERLAP = 0.5  # of the narrowest side: two boxes this deep in each other are one object


@compiled
def copy_tracks(tracks: Array) -> Array:
    """Copy a table. NumPy does that field by field, many times slower."""
    return tracks.copy()


@compiled
def renew_tracks(
    tracks: Array,
    observations: Array,
    matches: Array,
    next_id: int,
    moving: bool,
    classes: Array,
    rules: Array,
) -> tuple[Array, int]:
    """Start a track from each unmatched detection; drop duplicates and tracks unseen for too long.

    Returns the tracks, still ordered by identity, and the next free identity.
    """
    rule = rules[0]
    free = np.ones(len(observations), np.bool_)
    renewed, count = np.empty(len(tracks) + len(observations), TRACK), 0
    for n in range(len(tracks)):
        if matches[n] >= 0:
            free[matches[n]] = False
        if not _expired(tracks[n], rule):
            renewed[count] = tracks[n]
            count += 1
    blank = np.zeros(1, TRACK)
    for m in range(len(observations)):
        seen = observations[m]
        if free[m] and seen.score >= rule.birth_score:
            renewed[count] = blank[0]
            track = renewed[count]
            track.label = seen.label
            initialise(track, seen, moving, classes[seen.label])
            count_hit(track, seen)
            count += 1
    if rule.merge_duplicates:
        count = _merge_duplicates(renewed[:count], classes, rule)
    for n in range(count):
        if renewed[n].frames == 1:
            renewed[n].id, next_id = next_id, next_id + 1
    return renewed[:count], next_id


@compiled
def _expired(track: Record, rule: Record) -> bool:
    if not rule.learned_existence:
        return track.misses >= rule.max_misses
    promising = track.hits >= rule.birth_hits and track.best_logit > _PROMISING_LOGIT
    memory = rule.memory if track.confirmed or promising else rule.tentative_memory
    return track.time_unseen > memory + 1e-3


@compiled
def _merge_duplicates(tracks: Array, classes: Array, rule: Record) -> int:
    """Of two tracks in one place keep the better founded. Returns how many are left in front."""
    circles, points = np.empty((len(tracks), 3)), np.empty((len(tracks), 2))
    for n in range(len(tracks)):
        mean = tracks[n].mean
        circles[n, 0], circles[n, 1], circles[n, 2] = (
            mean[X],
            mean[Y],
            max(mean[LENGTH], mean[WIDTH]),
        )
        points[n, 0], points[n, 1] = mean[X], mean[Y]
    near = neighbours(circles, points)
    kept = np.ones(len(tracks), np.bool_)
    for k in range(len(near)):
        own, other = near[k, 0], near[k, 1]
        first, second = min(own, other), max(own, other)
        older, newer = tracks[first], tracks[second]
        # Each pair is judged once, from its larger circle.
        if (circles[own, 2], own) <= (circles[other, 2], other) or (older.misses and newer.misses):
            continue
        if not (kept[first] and kept[second] and _coincide(older, newer, classes)):
            continue
        if older.misses == 0 and newer.misses == 0:
            if newer.hits > older.hits:
                kept[first] = False
            else:
                kept[second] = False
                if newer.label != older.label:
                    vote_label(older, newer.label, newer.logit)
        elif older.misses == 0 and newer.hits < rule.birth_hits:
            kept[second] = False
        elif newer.misses == 0 and older.hits < rule.birth_hits and newer.hits > older.hits:
            kept[first] = False
    count = 0
    for n in range(len(tracks)):
        if kept[n]:
            if count < n:
                tracks[count] = tracks[n]
            count += 1
    return count


@compiled
def _coincide(first: Record, second: Record, classes: Array) -> bool:
    a, b = first.mean, second.mean
    if classes[first.label].family != classes[second.label].family:
        return False
    if abs(a[Z] - b[Z]) > (a[HEIGHT] + b[HEIGHT]) / 2:
        return False
    return footprints_overlap(a, b, _OVERLAP * min(a[LENGTH], a[WIDTH], b[LENGTH], b[WIDTH]))


@compiled
def _reported(track: Record, frame: int, kind: Record, rule: Record) -> bool:
    if rule.learned_existence:
        recent = track.time_unseen <= rule.max_coast + 1e-3
        return recent and track.confirmed != 0 and track.existence >= kind.min_existence
    return track.hits >= rule.birth_hits or frame <= rule.birth_hits


@compiled
def report_tracks(tracks: Array, frame: int, classes: Array, rules: Array) -> tuple[Array, ...]:
    """Return the columns of Tracks for those worth reporting. `frame` counts from 1."""
    rule, count = rules[0], 0
    chosen = np.empty(len(tracks), np.int64)
    for n in range(len(tracks)):
        chosen[count] = n
        count += _reported(tracks[n], frame, classes[tracks[n].label], rule)
    ids, labels, rows = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    boxes, velocities, yaw_rates = np.empty((count, YAW + 1)), np.empty((count, 3)), np.empty(count)
    covariances, scores = np.empty((count, STATE, STATE)), np.empty(count)
    scale = np.ones(STATE)
    for k in range(count):
        track = tracks[chosen[k]]
        ids[k], labels[k], rows[k], yaw_rates[k] = (
            track.id,
            track.label,
            track.row,
            track.mean[TURN],
        )
        scores[k] = track.existence if rule.learned_existence else track.score
        for i in range(YAW + 1):
            boxes[k, i] = track.mean[i]
        for i in range(3):
            velocities[k, i] = track.mean[VX + i]
        # A detector repeats its errors from frame to frame, which the filter takes for agreement.
        spread = classes[track.label].spread
        scale[X], scale[Y], scale[VX], scale[VY] = spread[0], spread[0], spread[1], spread[1]
        for i in range(STATE):
            for j in range(i + 1):
                covariances[k, i, j] = covariances[k, j, i] = (
                    track.covariance[i, j] * scale[i] * scale[j]
                )
    return (
        ids,
        boxes,
        velocities,
        yaw_rates,
        covariances,
        scores,
        labels,
        np.zeros(count, np.bool_),
        rows,
    )
