"""A labelled sequence with a detector's boxes, and the matching of any boxes to its labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert
from mmmot_ros.geometry.projection import project_boxes, project_objects
from mmmot_ros.geometry.rectangles import rectangle_areas, rectangle_ious, rectangle_overlaps
from mmmot_ros.objects import Detections

_MIN_IMAGE_HEIGHT = 25  # pixels; KITTI does not promise labels for anything smaller
_MIN_SHARE, _MIN_OVERLAP = 0.3, 0.5


@dataclass(frozen=True)
class Boxes:
    """The boxes of a whole sequence in the world frame, ordered by frame."""

    frames: Array
    boxes: Array
    labels: Array


class Example:
    """Frames that hold detections, with their labels."""

    def __init__(self, frames: Sequence[Frame], truths: Sequence[Truth]) -> None:
        self.frames, self.truths = frames, truths
        self.stamps = np.array([frame.stamp for frame in frames])
        self.poses = np.array([frame.to_world for frame in frames])
        self.detections = [frame.detections or Detections([], [], []) for frame in frames]
        self.truth, self.found = self._stacked(truths), self._stacked(self.detections)
        self.ids = np.concatenate([truth.ids for truth in truths])
        self.scores = np.concatenate([found.scores for found in self.detections])

    def _stacked(self, parts: Sequence[Truth | Detections]) -> Boxes:
        return Boxes(
            np.repeat(np.arange(len(parts)), [len(part.boxes) for part in parts]),
            np.concatenate(
                [
                    transform_boxes(pose, part.boxes)
                    for pose, part in zip(self.poses, parts, strict=True)
                ]
            ),
            np.array([label for part in parts for label in part.labels], str),
        )

    def thinned(self, step: int) -> "Example":
        """Return every `step`-th frame."""
        return Example(self.frames[::step], self.truths[::step])

    def without_poses(self) -> "Example":
        """Return the sequence as it would be without odometry."""
        return Example([replace(frame, pose=None) for frame in self.frames], self.truths)

    def without_cameras(self) -> "Example":
        """Return the sequence as it would be without a camera detector."""
        if not any(frame.cameras for frame in self.frames):
            return self
        return Example([replace(frame, cameras=()) for frame in self.frames], self.truths)

    @cached_property
    def found_matches(self) -> Array:
        """The row of `truth` for each detection, or -1."""
        return self.match(self.found, self.scores)

    @cached_property
    def velocities(self) -> Array:
        """Each label's velocity by central differences; NaN at the ends of its track."""
        before, after = self.neighbours(-1), self.neighbours(1)
        frames, boxes = self.truth.frames, self.truth.boxes
        span = np.where(
            (before >= 0) & (after >= 0),
            self.stamps[frames[after]] - self.stamps[frames[before]],
            np.nan,
        )
        return (boxes[after, :3] - boxes[before, :3]) / span[:, None]

    def neighbours(self, lag: int) -> Array:
        """Return for each label the row of the same object `lag` frames later, or -1."""
        keys = self.ids * 4 * (len(self.frames) + abs(lag)) + self.truth.frames
        order = np.argsort(keys)
        found = order[np.minimum(np.searchsorted(keys[order], keys + lag), len(keys) - 1)]
        return np.where(keys[found] == keys + lag, found, -1)

    def match(self, given: Boxes, priorities: Array) -> Array:
        """Return the label that each box stands for, or -1. Boxes of high priority choose first."""
        codes = np.unique(np.concatenate([given.labels, self.truth.labels]), return_inverse=True)[1]
        starts = np.searchsorted(self.truth.frames, np.arange(len(self.frames) + 1))
        own, true = codes[: len(given.labels)], codes[len(given.labels) :]
        return _match(
            np.argsort(-priorities), given.frames, given.boxes, own, starts, self.truth.boxes, true
        )

    def match_in_images(
        self, given: Boxes, priorities: Array, cameras: Array, rectangles: Array
    ) -> Array:
        """Return the label that each box's rectangle in one of the cameras stands for, or -1."""
        matches = np.full(len(cameras), -1)
        order = np.lexsort((-priorities, cameras, given.frames))
        order = order[cameras[order] >= 0]
        changes = np.diff(given.frames[order]) | np.diff(cameras[order])
        for rows in np.split(order, np.flatnonzero(changes) + 1) if len(order) else ():
            frame = given.frames[rows[0]]
            truth = self.truths[frame]
            drawn = self.truths[frame].rectangles
            if drawn is None:
                camera = self.frames[frame].cameras[cameras[rows[0]]]
                drawn = project_objects(camera, truth.boxes, truth.labels == "pedestrian")[0]
            shared = rectangle_ious(rectangles[rows], drawn)
            shared *= given.labels[rows, None] == truth.labels.astype(str)
            first = np.searchsorted(self.truth.frames, frame)
            for n in np.flatnonzero(shared.max(1, initial=0) >= _MIN_OVERLAP):
                if shared[n, best := shared[n].argmax()] >= _MIN_OVERLAP:
                    matches[rows[n]], shared[:, best] = first + best, 0
        return matches

    def judged(self, given: Boxes, matches: Array) -> Array:
        """Say which boxes are known to be right or wrong, because the labellers looked there."""
        view = self.truths[0].view
        known = np.ones(len(matches), bool)
        if view is None:
            return known
        rows = np.flatnonzero(matches < 0)
        starts = np.searchsorted(given.frames[rows], np.arange(len(self.frames) + 1))
        spans = list(map(slice, starts, starts[1:]))
        boxes = given.boxes[rows]
        local = np.concatenate(
            [
                transform_boxes(invert(pose), boxes[span])
                for pose, span in zip(self.poses, spans, strict=True)
            ]
        )
        rectangles, shares = project_boxes(view, local)
        looked = (shares > _MIN_SHARE) & (rectangles[:, 3] - rectangles[:, 1] > _MIN_IMAGE_HEIGHT)
        halves = rectangle_areas(rectangles)[:, None] / 2
        for truth, span in zip(self.truths, spans, strict=True):
            if len(truth.unlabelled):
                looked[span] &= (
                    rectangle_overlaps(rectangles[span], truth.unlabelled) <= halves[span]
                ).all(1)
        known[rows] = looked
        return known


@compiled
def _match(
    order: Array,
    frames: Array,
    boxes: Array,
    codes: Array,
    starts: Array,
    true_boxes: Array,
    true_codes: Array,
) -> Array:
    matches = np.full(len(boxes), -1)
    taken = np.zeros(len(true_boxes), np.bool_)
    for n in order:
        nearest = np.inf
        for k in range(starts[frames[n]], starts[frames[n] + 1]):
            if true_codes[k] == codes[n] and not taken[k]:
                distance = math.hypot(
                    boxes[n, 0] - true_boxes[k, 0], boxes[n, 1] - true_boxes[k, 1]
                )
                if distance < min(nearest, 0.3 + 0.35 * true_boxes[k, 3]):
                    nearest, matches[n] = distance, k
        if matches[n] >= 0:
            taken[matches[n]] = True
    return matches
