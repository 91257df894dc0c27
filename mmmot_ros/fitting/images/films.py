"""A labelled image sequence with a detector's boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.mot.boxes import Labelled, read_labelled
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.evaluation.challenge import assigned
from mmmot_ros.fitting.classifier import MIN_ERRORS, fit_network
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.objects import ImageDetections
from mmmot_ros.tracking.profile import Network
from mmmot_ros.viewing.viewer import Viewer

_DECAY = 4e-3  # strong, because a film's many rows show few people


class Film:
    """One camera's views, with their stamps and labels."""

    def __init__(
        self, stamps: Sequence[float], cameras: Sequence[Camera], truths: Sequence[Labelled]
    ) -> None:
        self.stamps, self.cameras, self.truths = stamps, cameras, truths
        self.detections = [camera.detections or ImageDetections([], [], []) for camera in cameras]
        #: For each frame, the row of the label that each detection stands for, or -1.
        self.matches = [
            match_boxes(truth, found.boxes, found.scores)
            for truth, found in zip(truths, self.detections, strict=True)
        ]

    def thinned(self, step: int) -> "Film":
        """Return every `step`-th frame, without warps."""
        return Film(self.stamps[::step], self.cameras[::step], self.truths[::step]).without_warps()

    def without_warps(self) -> "Film":
        """Return the sequence as it would be if the camera's motion were unknown."""
        return Film(self.stamps, [replace(own, warp=None) for own in self.cameras], self.truths)


def match_boxes(truth: Labelled, boxes: Array, confidences: Array) -> Array:
    """Return the person that each box stands for, or -1. Of two on one, the surer is right."""
    overlaps = rectangle_ious(truth.boxes, boxes) * (truth.scored | truth.distracting)[:, None]
    return match_overlaps(overlaps, confidences / 2)


def match_overlaps(overlaps: Array, preferences: Array) -> Array:
    """Return the row that each column overlaps by half, one to one, or -1.

    A column's preference is added to its overlaps when two compete.
    """
    rows, columns = assigned(np.where(overlaps >= 0.5, overlaps + preferences, 0))
    matches = np.full(overlaps.shape[1], -1)
    matches[columns] = rows
    return matches


def fit_outcomes(
    tables: Sequence[Array], names: Sequence[str], used: Sequence[str] = (), decay: float = _DECAY
) -> Network | None:
    """Fit a network to each film's rows of inputs and an outcome, unless they are too few."""
    table = np.concatenate(tables)
    if min(table[:, -1].sum(), (1 - table[:, -1]).sum()) < MIN_ERRORS:
        return None
    # One crowded sequence should not outweigh all others.
    weights = np.concatenate([np.full(len(own), max(len(own), 1) ** -0.5) for own in tables])
    return fit_network(table[:, :-1], names, used or names, table[:, -1], weights, decay)


def read_films(dataset: Challenge, config: Config) -> Iterator[Film]:
    """Yield each sequence with its labels, and with the warps that its images give."""
    viewer = Viewer(config.camera_motion)
    for name, clip in dataset.clips.items():
        truths = read_labelled(clip.folder, clip.length)
        stamps = []
        cameras = []
        viewer.restart()
        for _, frame, _ in dataset.steps(name):
            stamps.append(frame.stamp)
            cameras.append(replace(viewer.complete(frame.cameras[0]), image=None, depth=None))
        yield Film(stamps, cameras, [truths[number] for number in clip.frames])
