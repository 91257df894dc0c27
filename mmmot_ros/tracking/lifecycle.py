"""Start, merge and end tracks."""

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.boxes import footprints_overlap
from mmmot_ros.tracking.existence import count_hit, vote_label
from mmmot_ros.tracking.neighbours import neighbours
from mmmot_ros.tracking.records import GLIMPSED, HEIGHT, HIDDEN, LENGTH, TRACK, WIDTH, X, Y, Z
from mmmot_ros.tracking.states import initialise

_PROMISING_LOGIT = -1.0
_NO_ID = 2**62
_OVERLAP = 0.5  # of the narrowest side: two boxes this deep in each other are one object


@compiled
def copy_tracks(tracks: Array) -> Array:
    """Copy a table. NumPy does that field by field, many times slower."""
    return tracks.copy()


@compiled
def unmatched(matches: Array, count: int) -> Array:
    """Say which of so many observations no track took."""
    free = np.ones(count, np.bool_)
    for m in matches:
        if m >= 0:
            free[m] = False
    return free


@compiled
def renew_tracks(
    tracks: Array, observations: Array, free: Array, moving: bool, classes: Array, rules: Array
) -> Array:
    """Start a track from each `free` detection; drop duplicates and tracks unseen for too long.

    The tracks stay ordered by identity. New ones come last, and have none yet.
    """
    rule = rules[0]
    renewed = np.empty(len(tracks) + len(observations), TRACK)
    count = 0
    for n in range(len(tracks)):
        if not _expired(tracks[n], rule):
            renewed[count] = tracks[n]
            count += 1
    blank = np.zeros(1, TRACK)
    blank[0].id = _NO_ID
    for m in range(len(observations)):
        seen = observations[m]
        if free[m] and seen.score >= rule.birth_score:
            renewed[count] = blank[0]
            track = renewed[count]
            track.label, track.observation = seen.label, m
            initialise(track, seen, moving, classes[seen.label])
            count_hit(track, seen)
            count += 1
    if rule.merge_duplicates:
        count = _merge_duplicates(renewed[:count], classes, rule)
    return renewed[:count]


@compiled
def carry_tracks(
    tracks: Array,
    carried: Array,
    lifted: Array,
    first: int,
    moving: bool,
    classes: Array,
) -> tuple[Array, Array]:
    """Give a camera's first observations to the `carried` tracks, and start tracks from the rest.

    The observations are numbered from `first`. Returns the tracks and their matches.
    """
    renewed = np.zeros(len(tracks) + len(lifted) - len(carried), TRACK)
    matches = np.full(len(renewed), -1)
    for n in range(len(tracks)):
        renewed[n] = tracks[n]
    for m in range(len(lifted)):
        n = carried[m] if m < len(carried) else len(tracks) + m - len(carried)
        track, seen = renewed[n], lifted[m]
        track.observation = first + m
        if m < len(carried):
            matches[n] = m
        else:
            track.id, track.label, track.row = _NO_ID, seen.label, -1
            track.frames, track.misses, track.votes = 1, 1, 1.0
            initialise(track, seen, moving, classes[seen.label])
    return renewed, matches


@compiled
def end_track(track: Record) -> None:
    """Mark a track for deletion."""
    track.time_lost = np.inf


@compiled
def _expired(track: Record, rule: Record) -> bool:
    if track.time_lost == np.inf:
        return True
    if track.sight in (HIDDEN, GLIMPSED) and track.time_hidden > 0:
        return track.time_lost > max(rule.max_hidden, rule.memory) + 1e-3
    if not rule.learned_existence:
        return track.misses >= rule.max_misses
    promising = track.hits >= rule.birth_hits and track.best_logit > _PROMISING_LOGIT
    memory = rule.memory if track.confirmed or promising else rule.tentative_memory
    return track.time_lost - track.time_hidden > memory + 1e-3


@compiled
def _merge_duplicates(tracks: Array, classes: Array, rule: Record) -> int:
    """Of two tracks in one place keep the better founded. Returns how many are left in front."""
    circles, points = np.empty((len(tracks), 3)), np.empty((len(tracks), 2))
    for n in range(len(tracks)):
        mean = tracks[n].mean
        circles[n, 0] = mean[X]
        circles[n, 1] = mean[Y]
        circles[n, 2] = max(mean[LENGTH], mean[WIDTH])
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
