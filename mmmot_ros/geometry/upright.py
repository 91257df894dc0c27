"""Turn a camera that hangs sideways or upside down, so that objects stand in its image."""

import math
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Calibration, Camera
from mmmot_ros.objects import ImageDetections

_QUARTER = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
_STEEP = 0.25  # a camera that looks almost straight up or down has no upright


def quarter_turns(camera: Camera, up: Array) -> int:
    """Return how often to turn its image anticlockwise. `up` is in the LiDAR's frame."""
    right, down = (np.asarray(camera.extrinsic)[:2, :3] @ up).tolist()
    steep = not math.hypot(right, down) > _STEEP
    return 0 if steep else round(math.atan2(right, -down) / (math.pi / 2)) % 4


def upright(camera: Camera, to_level: Array) -> Camera:
    """Return the camera as if it stood upright in a frame whose z axis points up."""
    return turned(camera, quarter_turns(camera, np.asarray(to_level)[2, :3]))


def turned(camera: Camera, turns: int) -> Camera:
    """Return the camera after some quarter turns. Its image is a view of the same pixels."""
    for _ in range(turns):
        calibration, found = camera.calibration, camera.detections
        if found is not None:
            boxes = turned_rectangles(found.boxes, calibration, 1)
            found = ImageDetections(boxes, found.scores, found.labels)
        camera = replace(
            camera,
            calibration=_turned_calibration(calibration),
            extrinsic=_QUARTER @ camera.extrinsic,
            image=None if camera.image is None else np.rot90(camera.image),
            detections=found,
        )
    return camera


def turned_rectangles(rectangles: Array, calibration: Calibration, turns: int) -> Array:
    """Return where rectangles lie after some quarter turns of their image."""
    for side in ((calibration.width, calibration.height) * 2)[:turns]:
        left, top, right, bottom = rectangles.T
        rectangles = np.column_stack([top, side - 1 - right, bottom, side - 1 - left])
    return rectangles


def _turned_calibration(own: Calibration) -> Calibration:
    (fx, _, cx), (_, fy, cy), _ = own.matrix
    matrix = np.array([[fy, 0, cy], [0, fx, own.width - 1 - cx], [0, 0, 1]])
    distortion = own.distortion
    if len(distortion) > 2 and not own.fisheye:
        k1, k2, p1, p2 = (*distortion, 0.0)[:4]
        distortion = (k1, k2, -p2, p1, *distortion[4:])
    return Calibration(matrix, own.height, own.width, distortion, own.fisheye)
