"""Sequences of detections whose identities are known, in an image or in 3D."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.datasets.mot.boxes import read_labelled
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.objects import Detections, ImageDetections
from mmmot_ros.perception import Perception
from mmmot_ros.training.cues.imagined import ImaginedDetector
from mmmot_ros.training.fusion.samples import judge_detections
from mmmot_ros.viewing.viewer import Viewer

FALSE, UNKNOWN = -1, -2
_GAPS_A_SECOND, _LONGEST_GAP = 0.25, 1.5  # for each object; seconds


class Step(NamedTuple):
    """One frame."""

    frame: Frame
    detections: Detections | ImageDetections
    ids: Array  # or FALSE, or UNKNOWN


Lesson = Iterable[Step]


def drive_lesson(drive: Drive, perception: Perception) -> Iterator[Step]:
    """Yield what the detector finds in a drive."""
    perception.restart()
    for frame, truth in drive:
        if frame.points is not None:
            detections = perception.fuse(perception.detect(frame), frame)[0]
            ids, false = judge_detections(detections, truth)
            yield Step(frame, detections, np.where((ids >= 0) | false, ids, UNKNOWN))


def challenge_lesson(
    dataset: Challenge, name: str, viewer: Viewer, imagined: ImaginedDetector | None = None
) -> Iterator[Step]:
    """Yield a sequence's own detections, or those of an imagined detector."""
    clip = dataset.clips[name]
    truths = read_labelled(clip.folder, clip.length)
    viewer.restart()
    for number, frame, _ in dataset.steps(name):
        camera = viewer.complete(frame.cameras[0])
        truth = truths[number]
        found = imagined(truth, frame.stamp) if imagined else camera.detections
        assert found is not None
        overlaps = rectangle_ious(found.boxes, truth.boxes)
        best = np.column_stack([np.full(len(found), 0.5), overlaps * truth.scored]).argmax(1)
        # A box that is half on somebody is neither that person nor a ghost.
        clear = overlaps.max(1, initial=0) < 0.3
        ids = np.where((best > 0) | clear, np.append(FALSE, truth.ids)[best], UNKNOWN)
        yield Step(replace(frame, cameras=(replace(camera, detections=found),)), found, ids)


def with_gaps(rng: np.random.Generator, lesson: Lesson) -> Iterator[Step]:
    """Leave each object undetected now and then, since real recoveries are few."""
    until: dict[int, float] = {}
    before = np.inf
    for frame, found, ids in lesson:
        chance = _GAPS_A_SECOND * max(frame.stamp - before, 0)
        before = frame.stamp
        for identity in ids[(ids >= 0) & (rng.random(len(ids)) < chance)]:
            until[identity] = frame.stamp + rng.uniform(0, _LONGEST_GAP)
        kept = np.array([until.get(identity, -np.inf) < frame.stamp for identity in ids], bool)
        columns = found.boxes[kept], found.scores[kept], np.array(found.labels, object)[kept]
        yield Step(frame, type(found)(*columns), ids[kept])
