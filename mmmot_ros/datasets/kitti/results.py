"""Write tracks in KITTI's tracking format."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmmot_ros.datasets.dataset import Step, Tracked
from mmmot_ros.datasets.kitti.calibration import NOMINAL_RIG, Rig
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert
from mmmot_ros.geometry.projection import project_objects
from mmmot_ros.objects import Tracks

_MIN_SHARE = 0.4  # of a box inside the image; KITTI labels little that is cut off further


def write_results(path: Path, rig: Rig, tracked: Tracked) -> None:
    """Write one sequence."""
    with path.open("w", encoding="utf-8") as file:
        for step, tracks in tracked:
            file.writelines(_lines(rig, step, tracks))


def _lines(rig: Rig, step: Step, tracks: Tracks) -> Iterator[str]:
    """Yield a line for each track in the camera's view, or without a calibration for all."""
    boxes = transform_boxes(invert(step.frame.to_world), tracks.boxes)
    values = rig.to_kitti(boxes)
    if rig is NOMINAL_RIG:
        rectangles = np.full((len(boxes), 4), -1.0)
        shares = np.ones(len(boxes))
    else:
        rectangles, shares = project_objects(rig.camera, boxes, tracks.labels == "pedestrian")
    if tracks.image_boxes is not None:
        refined = ~np.isnan(tracks.image_boxes[:, 0])
        rectangles[refined] = tracks.image_boxes[refined]
    alphas = (values[:, 6] - np.arctan2(values[:, 3], values[:, 5]) + np.pi) % (2 * np.pi) - np.pi
    numbers = np.column_stack([alphas, rectangles, values, tracks.scores]).tolist()
    for n in np.flatnonzero((shares >= _MIN_SHARE) & ~tracks.occluded):
        kind = "_".join(tracks.labels[n].split()).capitalize()
        text = " ".join(map("{:.4f}".format, numbers[n]))
        yield f"{step.number} {tracks.ids[n]} {kind} 0 0 {text}\n"
