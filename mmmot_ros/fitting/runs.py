"""Run the tracker over an example, and compare all that it believed with the labels."""

from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.config import Config
from mmmot_ros.fitting.examples import Boxes, Example
from mmmot_ros.tracking.inputs import CAMERA_HINDSIGHT_INPUTS, CAMERA_INPUTS
from mmmot_ros.tracking.offline.hindsight import Hindsight
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import STATE, VX, YAW, Update, X
from mmmot_ros.tracking.reporting import reportable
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
        ("judged", "i8"),
        ("camera", "i8"),
        ("rectangle", "f8", 4),
        ("inputs", "f4", len(CAMERA_INPUTS)),
    ],
    align=True,
)


class Run(NamedTuple):
    """Every live track in every frame."""

    boxes: Boxes
    matches: Array  # rows of the example's truth, or -1
    existence: Array  # 0 where the track may not be reported
    judged: Array  # where a camera detector had it in view
    inputs: Array  # of the model that judged it
    means: Array
    planar: Array  # the covariances of position and of velocity on the ground plane


def _track(example: Example, tracker: Tracker) -> None:
    for frame, found, pose in zip(example.frames, example.detections, example.poses, strict=True):
        tracker.update(found, frame.stamp, pose, moving=frame.pose is None, cameras=frame.cameras)


def _run(example: Example, tracker: Tracker, moments: Array) -> Run:
    """A track is right if it stands on a label or, where a camera shows it, covers one."""
    labels = tracker.classes.names.astype(str)[moments["label"]]
    boxes = Boxes(moments["frame"].copy(), moments["mean"][:, : YAW + 1].copy(), labels)
    priorities = moments["existence"] - moments["misses"]
    cameras = moments["camera"]
    shown = example.match_in_images(boxes, moments["existence"], cameras, moments["rectangle"])
    return Run(
        boxes,
        np.where(cameras >= 0, shown, example.match(boxes, priorities)),
        moments["existence"],
        moments["judged"] > 0,
        moments["inputs"],
        moments["mean"],
        moments["planar"],
    )


def run_tracker(example: Example, config: Config, profile: Profile) -> Run:
    """Track an example online."""
    tracker, frames = Tracker(config, profile), list[Array]()

    def listen(update: Update) -> None:
        moments = _moments(update.table, len(frames), tracker.rules)
        notes = update.notes
        if notes is not None:
            moments["judged"], moments["rectangle"] = notes["judged"], notes["rectangle"]
            moments["camera"] = np.where(notes["time_unlooked"] == 0, notes["camera"], -1)
            moments["inputs"] = notes["inputs"]
        frames.append(moments.view(np.uint8))

    tracker.listener = listen
    _track(example, tracker)
    return _run(example, tracker, np.concatenate(frames).view(_MOMENT))


def run_offline(example: Example, config: Config, profile: Profile) -> Run:
    """Track an example with hindsight."""
    tracker = Tracker(config, profile)
    hindsight = Hindsight(tracker)
    _track(example, tracker)
    lives = hindsight.lives()
    moments = np.zeros(sum(len(life.frames) for life in lives), _MOMENT)
    start = 0
    for life in lives:
        own = moments[start : start + len(life.frames)]
        start += len(life.frames)
        own["frame"], own["id"], own["label"] = life.frames, life.identity, life.label
        own["misses"], own["mean"] = life.rows < 0, life.means
        own["judged"], own["camera"], own["rectangle"] = life.judged, life.cameras, life.rectangles
        own["existence"] = hindsight.chances(life)
        own["inputs"][:, : len(CAMERA_HINDSIGHT_INPUTS)] = life.inputs
    return _run(example, tracker, moments[np.argsort(moments["frame"], kind="stable")])


@compiled
def _moments(tracks: Array, frame: int, rules: Array) -> Array:
    moments = np.zeros(len(tracks), _MOMENT)
    for n in range(len(tracks)):
        track, moment = tracks[n], moments[n]
        moment.frame = frame
        moment.id = track.id
        moment.label = track.label
        moment.camera = -1
        moment.misses = track.misses
        moment.existence = track.existence * reportable(track, rules[0])
        for i in range(STATE):
            moment.mean[i] = track.mean[i]
        for i in range(len(track.inputs)):
            moment.inputs[i] = track.inputs[i]
        for block, first in enumerate((X, VX)):
            for i in range(2):
                for j in range(2):
                    moment.planar[block, i, j] = track.covariance[first + i, first + j]
    return moments
