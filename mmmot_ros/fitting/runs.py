"""Run the tracker over an example, and compare all that it believed with the labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.config import Config
from mmmot_ros.fitting.examples import Boxes, Example
from mmmot_ros.tracking.hindsight import Hindsight
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import HINDSIGHT_INPUTS, INPUTS, STATE, VX, YAW, X
from mmmot_ros.tracking.tracker import Tracker

_MOMENT = np.dtype(
    [
        ("frame", "i8"),
        ("id", "i8"),
        ("label", "i8"),
        ("misses", "i8"),
        ("existence", "f8"),
        ("mean", "f8", STATE),
        ("planar", "f4", (2, 2, 2)),  # the covariances of position and of velocity
        ("inputs", "f4", len(INPUTS)),
    ]
)


class Run(NamedTuple):
    """Every live track in every frame."""

    boxes: Boxes
    matches: Array  # rows of the example's truth, or -1
    ids: Array
    existence: Array  # 0 where the track may not be reported
    inputs: Array  # of the model that judged it
    means: Array
    planar: Array  # the covariances of position and of velocity on the ground plane


def _updates(example: Example, tracker: Tracker) -> Iterator[int]:
    for number, (frame, detections, pose) in enumerate(
        zip(example.frames, example.detections, example.poses, strict=True)
    ):
        tracker.update(detections, frame.stamp, pose, moving=frame.pose is None)
        yield number


def _run(example: Example, tracker: Tracker, moments: Array, inputs: Array) -> Run:
    labels = tracker.classes.names.astype(str)[moments["label"]]
    boxes = Boxes(moments["frame"].copy(), moments["mean"][:, : YAW + 1].copy(), labels)
    matches = example.match(boxes, moments["existence"] - moments["misses"])
    return Run(
        boxes,
        matches,
        moments["id"],
        moments["existence"],
        inputs,
        moments["mean"],
        moments["planar"],
    )


def run_tracker(example: Example, config: Config, profile: Profile) -> Run:
    """Track an example online."""
    tracker = Tracker(config, profile)
    moments = np.concatenate(
        [
            _moments(tracker.table, n, config.max_coast).view(np.uint8)
            for n in _updates(example, tracker)
        ]
    ).view(_MOMENT)
    return _run(example, tracker, moments, moments["inputs"])


def run_offline(example: Example, config: Config, profile: Profile) -> Run:
    """Track an example with hindsight."""
    tracker = Tracker(config, profile)
    hindsight = Hindsight(tracker)
    for _ in _updates(example, tracker):
        pass
    lives = hindsight.lives()
    inputs = np.concatenate(
        [np.zeros((0, len(HINDSIGHT_INPUTS))), *(life.inputs for life in lives)]
    )
    moments, start = np.zeros(len(inputs), _MOMENT), 0
    for life in lives:
        own, start = moments[start : start + len(life.frames)], start + len(life.frames)
        own["frame"], own["id"], own["label"], own["misses"], own["mean"] = (
            life.frames,
            life.identity,
            life.label,
            life.rows < 0,
            life.means,
        )
    moments["existence"] = expit(profile.hindsight.logits(inputs, HINDSIGHT_INPUTS))
    order = np.argsort(moments["frame"], kind="stable")
    return _run(example, tracker, moments[order], inputs[order])


@compiled
def _moments(tracks: Array, frame: int, max_coast: float) -> Array:
    moments = np.empty(len(tracks), _MOMENT)
    for n in range(len(tracks)):
        track, moment = tracks[n], moments[n]
        moment.frame, moment.id, moment.label = frame, track.id, track.label
        moment.misses, moment.existence = track.misses, track.existence
        moment.existence *= track.confirmed and track.time_unseen <= max_coast + 1e-3
        for i in range(STATE):
            moment.mean[i] = track.mean[i]
        for i in range(len(track.inputs)):
            moment.inputs[i] = track.inputs[i]
        for block, first in enumerate((X, VX)):
            for i in range(2):
                for j in range(2):
                    moment.planar[block, i, j] = track.covariance[first + i, first + j]
    return moments
