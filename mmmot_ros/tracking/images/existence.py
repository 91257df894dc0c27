"""Judge and report the tracks in an image."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.rectangles import covered_share, overlap
from mmmot_ros.tracking.existence import describe_evidence, evaluate
from mmmot_ros.tracking.images.places import SPREAD, image_hypotheses, survey_places
from mmmot_ros.tracking.images.records import ASPECT, IMAGE_INPUTS, LURKING_INPUTS, TALL
from mmmot_ros.tracking.images.states import track_rectangles
from mmmot_ros.tracking.inputs import EVIDENCE
from mmmot_ros.tracking.records import HIDDEN, VX, VY, X
from mmmot_ros.tracking.reporting import reported_rows

_EVIDENCE, _SHARED, _INPUTS = len(EVIDENCE), len(IMAGE_INPUTS), len(LURKING_INPUTS)
_UNSOUGHT = (0.0,) * 6  # in place of the survey, for a track that is seen or was never believed
_HOPELESS = 0.03  # a missed track that is likelier to be hidden is kept for up to `max_hidden`


@compiled
def judge_image_tracks(
    tracks: Array,
    depth: Array,
    views: Array,
    existence: Array,
    places: Array,
    lurking: Array,
    rules: Array,
) -> tuple[Array, Array]:
    """Return the log odds that each track's box covers its object, and the models' inputs.

    Missed tracks are also given the chance that they are hidden near one of their hypotheses.
    """
    view, boxes = views[0], track_rectangles(tracks)
    image = np.array([0.0, 0.0, view.size[0], view.size[1]])
    twins = _twins(tracks, boxes)
    inputs, logits = np.empty((len(tracks), _INPUTS), np.float32), np.empty(len(tracks))
    hidden = np.empty(max(existence.shape[1], lurking.shape[1]))
    for n in range(len(tracks)):
        track, mean = tracks[n], tracks[n].mean
        width = mean[TALL] * mean[ASPECT]
        describe_evidence(track, inputs[n])
        sought = track.misses and track.confirmed
        survey = survey_places(tracks, boxes, n, depth, view, places) if sought else _UNSOUGHT
        values = (
            track.trust if track.misses else 0.0,
            track.cover,
            track.cover_when_seen,
            track.behind,
            twins[n],
            covered_share(boxes[n], image),
            math.log1p(math.hypot(mean[VX], mean[VY]) / width),
            math.log(track.covariance[X, X] / width**2) / 2,
            math.log1p(math.sqrt(view.shake[0] + view.shake[1]) / width),
            *survey,
            math.log1p(abs(mean[VY]) / width),
            math.log1p(abs(mean[VX] - track.cruise[0]) / width),
            math.log1p(view.pan / width),
            math.sqrt(view.zoom),
        )
        for i in range(_INPUTS - _EVIDENCE):
            inputs[n, _EVIDENCE + i] = values[i]
        logits[n] = evaluate(inputs[n, :_SHARED], existence, hidden)
        if sought and rules[0].learned_existence:
            track.lurking = 1 / (1 + math.exp(-evaluate(inputs[n], lurking, hidden)))
            hopeful = track.sight == HIDDEN and track.lurking >= _HOPELESS
            track.time_hidden = track.time_unseen if hopeful else 0.0
    return logits, inputs


@compiled
def _twins(tracks: Array, boxes: Array) -> Array:
    """Return each track's largest overlap with a better founded one."""
    twins = np.zeros(len(tracks))
    for n in range(len(tracks)):
        for k in range(n):
            shared = overlap(boxes[n], boxes[k])
            if shared > 0:
                own, other = tracks[n], tracks[k]
                worse = n if (other.misses, -other.logit) <= (own.misses, -own.logit) else k
                if tracks[n + k - worse].confirmed:
                    twins[worse] = max(twins[worse], shared)
    return twins


@compiled
def report_image_tracks(
    tracks: Array,
    frame: int,
    depth: Array,
    views: Array,
    places: Array,
    classes: Array,
    rules: Array,
) -> tuple[Array, ...]:
    """Return the columns of Tracks, and then the hypotheses."""
    chosen, ids, scores, labels, occluded, rows = reported_rows(tracks, frame, classes, rules[0])
    count = len(chosen)
    rectangles = track_rectangles(tracks)
    hypotheses = image_hypotheses(
        tracks, rectangles, chosen, depth, views, places, rules[0].hypotheses
    )
    velocities, covariances = np.empty((count, 2)), np.empty((count, 2, 2))
    for k in range(count):
        track = tracks[chosen[k]]
        for i in range(2):
            velocities[k, i] = track.mean[VX + i]
            for j in range(2):
                covariances[k, i, j] = SPREAD**2 * track.covariance[i, j]
    boxes, turns = rectangles[chosen], np.zeros(count)
    return ids, boxes, velocities, turns, covariances, scores, labels, occluded, rows, hypotheses
