"""Turn a camera's box into an observation in 3D: sharp in bearing, and vague in range."""

import math
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.geometry.projection import project_objects
from mmmot_ros.tracking.kalman import add_planar
from mmmot_ros.tracking.records import LENGTH, OBSERVATION, UNSEEN_LOGIT, YAW, X, Y, Z

#: Length, width and height, for the classes whose tracks a camera may start alone.
TYPICAL_SIZES = {
    "car": (4.2, 1.75, 1.55),
    "truck": (7.5, 2.4, 3.1),
    "bus": (11.5, 2.6, 3.2),
    "motorcycle": (2.0, 0.8, 1.5),
    "cyclist": (1.75, 0.6, 1.7),
    "pedestrian": (0.8, 0.65, 1.72),
}
_RANGE_ERROR, _UNSIZED_RANGE_ERROR = 0.08, 0.2  # shares of the range
_PIXEL_ERROR, _SIDE_ERROR = 1.5, 0.05  # in pixels, and as a share of the box's side
_UPRIGHT = math.cos(math.radians(12))
#: A 3D box as one camera should see it.
_VIEW = np.dtype([("rectangle", "f8", 4), ("share", "f8"), ("depth", "f8"), ("cover", "f8")])


class Lens:
    """One camera at one moment: from boxes in the world to its image, and back."""

    def __init__(self, camera: Camera, pose: Array) -> None:
        # Objects stand on the road as the vehicle does, unless the LiDAR itself is tilted.
        level = pose if pose[2, 2] > _UPRIGHT else np.eye(4)
        level = np.column_stack([level[:, :3], pose[:, 3]])
        self._from_world = invert(level)
        self._to_world = pose @ invert(np.asarray(camera.extrinsic))
        self._camera = replace(camera, extrinsic=invert(self._to_world) @ level)
        self._matrix = np.asarray(camera.calibration.matrix, float)

    def views(self, states: Array, pedestrians: Array) -> Array:
        """Return how boxes in the world appear."""
        boxes = transform_boxes(self._from_world, np.ascontiguousarray(states))
        views = np.zeros(len(boxes), _VIEW)
        views["rectangle"], views["share"] = project_objects(self._camera, boxes, pedestrians)
        views["depth"] = transform_points(self._camera.extrinsic, boxes[:, :3])[:, 2]
        return views

    def holds(self, rectangles: Array) -> Array:
        """Say which rectangles stay clear of the image's edges."""
        size = self._camera.calibration.width - 3, self._camera.calibration.height - 3
        return np.minimum(rectangles[:, :2] - 2, size - rectangles[:, 2:]).min(1) > 0

    def lift(self, states: Array, sized: Array, views: Array, boxes: Array) -> Array:
        """Return where 3D boxes must stand for their `views` to become the camera's `boxes`."""
        states = np.ascontiguousarray(states)
        return _lift(states, sized, views, boxes, self._to_world, self._matrix[0, 0])

    def place(self, boxes: Array, labels: Array) -> tuple[Array, Array]:
        """Return observations of objects of typical size in a camera's boxes, and their views."""
        sizes = np.array([TYPICAL_SIZES[label] for label in labels])
        left, top, right, bottom = boxes["rectangle"].T
        pixels = np.column_stack([(left + right) / 2, (top + bottom) / 2, np.ones(len(boxes))])
        depths = self._matrix[1, 1] * sizes[:, 2] / (bottom - top) + sizes[:, 0] / 2
        rays = (
            np.linalg.solve(self._matrix, pixels.T).T * depths[:, None] @ self._to_world[:3, :3].T
        )
        # What the box is wider than the object comes from its length, seen at an angle.
        wider = (right - left) / (bottom - top) * sizes[:, 2] - sizes[:, 1]
        yaws = np.arctan2(rays[:, 1], rays[:, 0]) + np.arcsin(np.clip(wider / sizes[:, 0], 0, 1))
        states = np.column_stack([rays + self._to_world[:3, 3], sizes, yaws])
        for _ in range(2):  # the guess knows nothing of the lens's distortion
            views = self.views(states, labels == "pedestrian")
            observations = self.lift(states, np.zeros(len(boxes), bool), views, boxes)
            states = observations["values"][:, : YAW + 1]
        observations["size"] = YAW + 1
        return observations, self.views(states, labels == "pedestrian")


@compiled
def _lift(
    states: Array, sized: Array, views: Array, boxes: Array, to_world: Array, focal: float
) -> Array:
    """`sized` says whose size a LiDAR has measured, and `to_world` is the camera's pose."""
    observations = np.zeros(len(states), OBSERVATION)
    ray = np.empty(3)
    for n in range(len(states)):
        seen = observations[n]
        have = views[n].rectangle
        want = boxes[n].rectangle
        scale = min(max((have[3] - have[1]) / (want[3] - want[1]), 0.5), 2.0)
        right = (want[0] + want[2] - have[0] - have[2]) / 2 * views[n].depth / focal
        down = (want[1] + want[3] - have[1] - have[3]) / 2 * views[n].depth / focal
        for i in range(3):
            ray[i] = states[n, i] - to_world[i, 3] + right * to_world[i, 0] + down * to_world[i, 1]
            seen.values[i] = to_world[i, 3] + scale * ray[i]
        flat = math.hypot(ray[X], ray[Y]) + 1e-6
        distance, R = scale * flat, seen.noise
        along = distance * (_RANGE_ERROR if sized[n] else _UNSIZED_RANGE_ERROR)
        across = distance / focal * (_PIXEL_ERROR + _SIDE_ERROR * (want[2] - want[0]))
        add_planar(R, X, X, along**2, across**2, ray[X] / flat, ray[Y] / flat)
        R[Z, Z] = across**2 + (along * ray[Z] / flat) ** 2
        for i in range(LENGTH, YAW + 1):
            seen.values[i] = states[n, i]
            R[i, i] = 1.0 if i == YAW else (0.15 * states[n, i]) ** 2
        seen.size = Z + 1
        seen.row = -1
        seen.label = boxes[n].label
        seen.logit = UNSEEN_LOGIT
    return observations
