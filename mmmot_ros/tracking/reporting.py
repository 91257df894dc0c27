"""Choose the tracks to report, and turn them into `Tracks`."""

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.records import STATE, TURN, VX, VY, YAW, X, Y


def report(table: Array, notes: Array | None, frame: int, classes: Classes, rules: Array) -> Tracks:
    """Return the tracks worth reporting. `frame` counts from 1."""
    chosen, *columns = _columns(table, frame, classes.table, rules)
    tracks = Tracks(*columns)
    tracks.labels = classes.names[tracks.labels]
    if notes is not None:
        looked = notes["time_unlooked"][chosen] == 0
        tracks.image_boxes = np.where(looked[:, None], notes["rectangle"][chosen], np.nan)
        tracks.cameras = np.where(looked, notes["camera"][chosen], -1)
    return tracks


@compiled
def reportable(track: Record, rule: Record) -> bool:
    """Say whether a track is reported if it is likely enough."""
    return track.confirmed != 0 and track.time_lost <= rule.max_coast + 1e-3


@compiled
def _reported(track: Record, frame: int, kind: Record, rule: Record) -> bool:
    if rule.learned_existence:
        return reportable(track, rule) and track.existence >= kind.min_existence
    return track.hits >= rule.birth_hits or frame <= rule.birth_hits


@compiled
def _columns(tracks: Array, frame: int, classes: Array, rules: Array) -> tuple[Array, ...]:
    """Return the rows that are reported, and then their columns of Tracks."""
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
            track.alias - 1 if track.alias else track.label,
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
        chosen[:count],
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
