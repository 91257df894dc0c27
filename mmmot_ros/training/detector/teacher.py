"""Set aside the parked vehicles that labellers left out, which would be learned as background.

Argoverse, for one, labels nothing further than 5 m from the road.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.detection.detector import Detector
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert
from mmmot_ros.objects import VEHICLES

#: Training leaves out whatever lies in a box whose class it does not learn.
DOUBTFUL = "doubtful"
_MIN_SCORE, _MIN_SIGHTINGS = 0.5, 3
_SAME_PLACE, _LABELLED = 1.0, 2.0  # m
_GROWTH = np.array([0, 0, 0, 0.6, 0.2, 0.4, 0])


def with_doubts(drive: Drive, teacher: Detector) -> Drive:
    """Yield a drive with a DOUBTFUL box wherever a teacher keeps finding an unlabelled vehicle."""
    frames = list(drive)
    sightings = np.vstack([np.zeros((0, 7)), *(_unlabelled(*pair, teacher) for pair in frames)])
    parked, taken = [], np.zeros(len(sightings), bool)
    for n, near in enumerate(
        cKDTree(sightings[:, :2]).query_ball_point(sightings[:, :2], _SAME_PLACE)
    ):
        if len(near) >= _MIN_SIGHTINGS and not taken[n]:
            parked.append(n)
            taken[near] = True
    for frame, truth in frames:
        boxes = transform_boxes(invert(frame.to_world), sightings[parked] + _GROWTH)
        yield (
            frame,
            replace(
                truth,
                ids=np.concatenate([truth.ids, np.full(len(boxes), -1)]),
                boxes=np.vstack([truth.boxes, boxes]),
                labels=np.concatenate([truth.labels, np.full(len(boxes), DOUBTFUL, object)]),
            ),
        )


def _unlabelled(frame: Frame, truth: Truth, teacher: Detector) -> Array:
    """Return, in the world frame, the likely vehicles that have no label."""
    if frame.points is None or frame.pose is None:
        return np.zeros((0, 7))
    found = teacher.detect(frame.coordinates(), frame.mount).detections
    distances = np.linalg.norm(found.boxes[:, None, :2] - truth.boxes[:, :2], axis=2)
    likely = (found.scores > _MIN_SCORE) & np.isin(found.labels, VEHICLES)
    return transform_boxes(frame.to_world, found.boxes[likely & (distances > _LABELLED).all(1)])
