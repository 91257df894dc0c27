"""Judge and report the tracks in an image."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.rectangles import covered_share, overlap
from mmmot_ros.tracking.existence import describe_evidence, evaluate
from mmmot_ros.tracking.image_occlusion import SPREAD, choose_places
from mmmot_ros.tracking.image_records import ASPECT, IMAGE_INPUTS, TALL
from mmmot_ros.tracking.image_states import fill_rectangle, track_rectangles
from mmmot_ros.tracking.records import EVIDENCE, VX, VY, X
from mmmot_ros.tracking.reporting import reported_rows

_INPUTS, _EVIDENCE = len(IMAGE_INPUTS), len(EVIDENCE)


@compiled
def judge_image_tracks(
    tracks: Array, depth: Array, views: Array, existence: Array, lurking: Array
) -> tuple[Array, Array]:
    """Return the log odds that each track's box covers its object, and the models' inputs."""
    view, boxes = views[0], track_rectangles(tracks)
    image = np.array([0.0, 0.0, view.size[0], view.size[1]])
    twins = _twins(tracks, boxes)
    inputs, logits = np.empty((len(tracks), _INPUTS), np.float32), np.empty(len(tracks))
    hidden = np.empty(max(existence.shape[1], lurking.shape[1]))
    shifts = np.empty(5)
    for n in range(len(tracks)):
        track, mean = tracks[n], tracks[n].mean
        width = mean[TALL] * mean[ASPECT]
        describe_evidence(track, inputs[n])
        hiding, reach = choose_places(tracks, boxes, n, depth, view, shifts)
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
            hiding,
            reach,
        )
        for i in range(_INPUTS - _EVIDENCE):
            inputs[n, _EVIDENCE + i] = values[i]
        logits[n] = evaluate(inputs[n], existence, hidden)
        if track.misses:
            track.lurking = 1 / (1 + math.exp(-evaluate(inputs[n], lurking, hidden)))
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
def image_hypotheses(tracks: Array, rows: Array, depth: Array, views: Array, rules: Array) -> Array:
    """Return the likeliest boxes of some tracks."""
    boxes, shifts = track_rectangles(tracks), np.empty(rules[0].hypotheses)
    hypotheses = np.empty((len(rows), len(shifts), 4))
    for k, n in enumerate(rows):
        choose_places(tracks, boxes, n, depth, views[0], shifts)
        for j in range(len(shifts)):
            for i in range(4):
                hypotheses[k, j, i] = boxes[n, i] + (0.0 if i % 2 else shifts[j])
    return hypotheses


@compiled
def report_image_tracks(
    tracks: Array, frame: int, depth: Array, views: Array, classes: Array, rules: Array
) -> tuple[Array, ...]:
    """Return the columns of Tracks, and then the hypotheses."""
    chosen, ids, scores, labels, occluded, rows = reported_rows(tracks, frame, classes, rules[0])
    count = len(chosen)
    boxes, hypotheses = np.empty((count, 4)), image_hypotheses(tracks, chosen, depth, views, rules)
    velocities, covariances = np.empty((count, 2)), np.empty((count, 2, 2))
    for k in range(count):
        track = tracks[chosen[k]]
        fill_rectangle(track.mean, boxes[k])
        for i in range(2):
            velocities[k, i] = track.mean[VX + i]
            for j in range(2):
                covariances[k, i, j] = SPREAD**2 * track.covariance[i, j]
    turns = np.zeros(count)
    return ids, boxes, velocities, turns, covariances, scores, labels, occluded, rows, hypotheses
