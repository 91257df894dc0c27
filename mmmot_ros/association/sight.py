"""One frame's boxes in the form that every cue reads, whether they are in 3D or in an image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Frame
from mmmot_ros.fusion.crops import camera_crops
from mmmot_ros.fusion.regions import best_views
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.geometry.upright import upright
from mmmot_ros.objects import Detections, ImageDetections
from mmmot_ros.tracking.images.states import track_rectangles
from mmmot_ros.tracking.records import VX, VY, YAW

#: Solid objects never overlap, so on the ground each stands for a square that reaches this far.
_REACH = 2.5  # m


class Places(NamedTuple):
    """Where some objects are."""

    plots: Array  # rectangles in the plane of tracking: the image, or the world's ground
    rectangles: Array  # in a camera's image
    cameras: Array  # which one, or -1

    def at(self, rows: Array) -> "Places":
        """Return some rows."""
        return Places(*(column[rows] for column in self))


class Sight:
    """A frame's images, and the way from its boxes and tracks into them."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.in_image = frame, frame.in_image
        self._cameras = [
            camera if self.in_image else upright(camera, frame.mount)
            for camera in frame.cameras
            if camera.image is not None and (camera.detections is not None or not self.in_image)
        ]

    def of_boxes(self, boxes: Array) -> Places:
        """Locate image rectangles, or 3D boxes in the LiDAR's frame."""
        if self.in_image:
            return Places(boxes, boxes, np.full(len(boxes), len(self._cameras[:1]) - 1))
        centres = transform_points(self.frame.to_world, boxes[:, :3])[:, :2]
        rectangles, _, cameras = best_views(self._cameras, boxes)
        plots = np.hstack([centres - _REACH, centres + _REACH])
        return Places(plots, rectangles[cameras, np.arange(len(boxes))], cameras)

    def expected(self, table: Array, dt: float) -> Array:
        """Return the boxes of the tracker's table, dt seconds on."""
        if self.in_image:
            return track_rectangles(table) + dt * table["mean"][:, [VX, VY, VX, VY]]
        boxes = table["mean"][:, : YAW + 1].copy()
        boxes[:, :2] += dt * table["mean"][:, [VX, VY]]
        return transform_boxes(invert(self.frame.to_world), boxes)

    def crops(self, places: Places, rectangles: Array, size: tuple[int, int]) -> Array:
        """Return BGR crops of a width and height, from the cameras of some places."""
        return camera_crops(self._cameras, places.cameras, rectangles, size)

    def followed(self, boxes: Array, places: Places, rectangles: Array) -> Array:
        """Return boxes moved to other rectangles. A 3D box moves sideways and keeps its depth."""
        if self.in_image:
            return rectangles
        moved = boxes.copy()
        shifts = (rectangles - places.rectangles)[:, ::2].mean(1)
        for box, index, shift in zip(moved, places.cameras, shifts, strict=True):
            camera = self._cameras[index]
            depth = transform_points(camera.extrinsic, box[None, :3])[0, 2]
            box[:3] += camera.extrinsic[0, :3] * shift * depth / camera.calibration.matrix[0, 0]
        return moved


def extended(
    detections: Detections | ImageDetections, boxes: Array, scores: Array, labels: Sequence[str]
) -> Detections | ImageDetections:
    """Return detections with further boxes. `scores` replaces the scores of all."""
    columns = np.vstack([detections.boxes, boxes]), scores, [*detections.labels, *labels]
    if isinstance(detections, ImageDetections):
        return ImageDetections(*columns)
    known = detections.velocities
    unknown = np.full((len(boxes), 2), np.nan)
    return Detections(*columns, None if known is None else np.vstack([known, unknown]))
