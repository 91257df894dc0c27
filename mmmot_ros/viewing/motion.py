"""Measure how a camera moves between two images."""

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Camera

_WIDTH = 640  # pixels, at which motion is measured
_CORNERS, _MIN_CORNERS = 300, 12


def small_grey(image: Array) -> Array:
    """Return an image in the form in which motion is measured."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    factor = max(image.shape[1] // _WIDTH, 1)
    return cv2.resize(grey, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def measured_warp(previous: Array, grey: Array, camera: Camera) -> Array | None:
    """Follow the background's corners back into the previous image, and fit a similarity."""
    scale = camera.calibration.width / grey.shape[1]
    background = np.full_like(grey, 255)
    if found := camera.detections:
        for box in np.maximum(found.boxes[found.scores > 0.3] / scale, 0).astype(int):
            background[box[1] : box[3], box[0] : box[2]] = 0
    corners = cv2.goodFeaturesToTrack(grey, _CORNERS, 0.01, 10, mask=background)
    if corners is None:
        return None
    earlier, status, _ = cv2.calcOpticalFlowPyrLK(grey, previous, corners, None, winSize=(15, 15))
    followed = status.ravel() > 0
    if followed.sum() < _MIN_CORNERS:
        return None
    warp, agreeing = cv2.estimateAffinePartial2D(
        earlier[followed], corners[followed], ransacReprojThreshold=1.5
    )
    if warp is None or agreeing.sum() < _MIN_CORNERS or not 0.5 < np.hypot(*warp[0, :2]) < 2:
        return None
    return np.asarray(warp * (1, 1, scale))
