"""Made-up frames that take the tracker's optional paths, so that no real frame waits for Numba."""

from dataclasses import replace

import numpy as np

from mmmot_ros.frame import Calibration, Camera
from mmmot_ros.geometry.projection import project_boxes
from mmmot_ros.objects import Detections, ImageDetections
from mmmot_ros.tracking.tracker import Tracker

_FORWARD = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
_CALIBRATION = Calibration(np.array([[300, 0, 320], [0, 300, 120], [0, 0, 1.0]]), 640, 240)
PRACTICE_CAMERA = Camera("practice", _CALIBRATION, _FORWARD)


def rehearse(tracker: Tracker, in_image: bool) -> None:
    """Track two cars, of which only a camera finds the second; and then their image boxes."""
    for stamp in (-7.0, -6.9):
        cars = np.array([[22 + stamp, y, -1, 4.2, 1.8, 1.5, 0] for y in (-4, 4)])
        rectangles, _ = project_boxes(PRACTICE_CAMERA, cars)
        found = ImageDetections(rectangles, [0.9, 0.9], ["car", "car"])
        camera = replace(PRACTICE_CAMERA, detections=found)
        tracker.update(Detections(cars[:1], [0.9], ["car"]), stamp, cameras=[camera], points=cars)
    if in_image:
        tracker.update(found, 0.0)
