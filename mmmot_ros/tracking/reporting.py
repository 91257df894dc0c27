"""Choose the tracks to report, and turn them into `Tracks`."""

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.records import EXPOSED, HIDDEN, STATE, TURN, VX, VY, YAW, X, Y


def report(table: Array, notes: Array | None, frame: int, classes: Classes, rules: Array) -> Tracks:
    """Return the tracks worth reporting. `frame` counts from 1."""
    tracks = Tracks(*_columns(table, frame, classes.table, rules))
    tracks.labels = classes.names[tracks.labels]
    if notes is not None:
        chosen = np.searchsorted(table["id"], tracks.ids)
        looked = notes["time_unlooked"][chosen] == 0
        tracks.image_boxes = np.where(looked[:, None], notes["rectangle"][chosen], np.nan)
        tracks.cameras = np.where(looked, notes["camera"][chosen], -1)
    return tracks


@compiled
def reportable(track: Record, rule: Record) -> bool:
    """Say whether a track is reported if it is likely enough."""
    longest = rule.max_hidden if track.sight == HIDDEN else rule.max_coast
    return track.confirmed != 0 and track.time_lost <= longest + 1e-3


@compiled
def _reported(track: Record, frame: int, kind: Record, rule: Record) -> bool:
    if not rule.learned_existence:
        return (
            track.hits >= rule.birth_hits or frame <= rule.birth_hits
        ) and track.sight != EXPOSED
    lurks = track.sight == HIDDEN and track.lurking >= rule.min_hidden_existence
    return reportable(track, rule) and (track.existence >= kind.min_existence or lurks)


@compiled
def reported_rows(tracks: Array, frame: int, classes: Array, rule: Record) -> tuple[Array, ...]:
    """Return the rows to report, and their identities, scores, labels, occlusion and detections."""
    chosen, count = np.empty(len(tracks), np.int64), 0
    for n in range(len(tracks)):
        chosen[count] = n
        count += _reported(tracks[n], frame, classes[tracks[n].label], rule)
    ids = np.empty(count, np.int64)
    labels = np.empty(count, np.int64)
    rows = np.empty(count, np.int64)
    scores, occluded = np.empty(count), np.empty(count, np.bool_)
    for k in range(count):
        track = tracks[chosen[k]]
        ids[k] = track.id
        rows[k] = track.row
        occluded[k] = track.sight == HIDDEN
        labels[k] = track.alias - 1 if track.alias else track.label
        scores[k] = track.existence if rule.learned_existence else track.score
    return chosen[:count], ids, scores, labels, occluded, rows


@compiled
def _columns(tracks: Array, frame: int, classes: Array, rules: Array) -> tuple[Array, ...]:
    """Return the columns of Tracks."""
    chosen, ids, scores, labels, occluded, rows = reported_rows(tracks, frame, classes, rules[0])
    count = len(chosen)
    boxes, velocities, yaw_rates = np.empty((count, YAW + 1)), np.empty((count, 3)), np.empty(count)
    covariances = np.empty((count, STATE, STATE))
    scale = np.ones(STATE)
    for k in range(count):
        track = tracks[chosen[k]]
        yaw_rates[k] = track.mean[TURN]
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
    return ids, boxes, velocities, yaw_rates, covariances, scores, labels, occluded, rows
