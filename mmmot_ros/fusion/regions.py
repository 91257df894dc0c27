"""Find each box in the camera that shows it best, and cut it out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.projection import project_boxes
from mmmot_ros.geometry.rectangles import covered_shares
from mmmot_ros.objects import Detections

CROP = 48  # pixels a side
MAX_REGIONS = 64
#: A camera's identity is the sixth of the circle that it faces, which carries over between rigs.
DIRECTIONS = 6
COVER, VIEW_FEATURES = DIRECTIONS, DIRECTIONS + 3
_MIN_SHARE, _MIN_SIDE = 0.4, 6.0  # of a box inside the image; pixels
_MIN_CONTRAST = 3.0  # grey levels: a black or saturated crop says nothing
_WITNESSES = 3
_MARGIN = 0.1  # of the box, on each side


class Regions(NamedTuple):
    """The boxes that a camera shows, one in each row."""

    rows: Array  # of the detections
    cameras: Array  # indices
    rectangles: Array  # with their margins
    crops: Array  # (N, CROP, CROP, 3) BGR
    #: The camera's identity, and how hidden, how cut off and how large the box is.
    views: Array


def best_views(
    cameras: Sequence[Camera], boxes: Array, velocities: Array | None = None
) -> tuple[Array, Array, Array]:
    """Return the boxes' rectangles and visible shares by camera, and each box's best camera or -1.

    The first two end in a row of zeros for that -1. Each box moves on to the time of the image.
    """
    rectangles = np.zeros((len(cameras) + 1, len(boxes), 4))
    shares = np.zeros((len(cameras) + 1, len(boxes)))
    for n, camera in enumerate(cameras):
        moved = boxes.copy()
        if velocities is not None:
            moved[:, :3] += velocities * camera.delay
        rectangles[n], shares[n] = project_boxes(camera, moved)
        shares[n] *= (rectangles[n, :, 2:] - rectangles[n, :, :2]).min(1) >= _MIN_SIDE
    return rectangles, shares, np.where(shares.max(0) >= _MIN_SHARE, shares.argmax(0), -1)


def find_regions(
    cameras: Sequence[Camera],
    detections: Detections,
    mount: Array,
    velocities: Array | None = None,
    least: float = 0.0,
    most: int = MAX_REGIONS,
) -> Regions:
    """Return at `most` so many regions, of detections that score at `least` so much.

    Each camera's surest boxes come first, since they test it, and then the most doubtful.
    """
    boxes, scores = detections.boxes, detections.scores
    rectangles, shares, best = best_views(cameras, boxes, velocities)
    shown = np.flatnonzero((best >= 0) & (scores >= least))
    shown = shown[np.argsort(-scores[shown], kind="stable")]
    certainty = np.abs(scores[shown] - 0.5)
    for n in range(len(cameras)):
        certainty[np.flatnonzero((best[shown] == n) & (scores[shown] > 0.5))[:_WITNESSES]] = -1
    rows = shown[np.sort(np.argsort(certainty, kind="stable")[:most])]
    own = best[rows]

    views = np.zeros((len(rows), VIEW_FEATURES), np.float32)
    ranges = np.hypot(boxes[:, 0], boxes[:, 1])
    for n in np.unique(own):
        x, y, _ = mount[:3, :3] @ cameras[n].extrinsic[2, :3]
        views[own == n, round(math.atan2(y, x) * DIRECTIONS / (2 * np.pi)) % DIRECTIONS] = 1
        views[own == n, COVER] = covers(rectangles[n], ranges, scores, rows[own == n])
    chosen = rectangles[own, rows]
    views[:, COVER + 1] = 1 - shares[own, rows]
    views[:, COVER + 2] = np.log(np.minimum(chosen[:, 3] - chosen[:, 1], 2 * CROP) / CROP)

    chosen = widened(chosen)
    crops = np.empty((len(rows), CROP, CROP, 3), np.uint8)
    for crop, n, rectangle in zip(crops, own, chosen, strict=True):
        crop[:] = roi_align(np.asarray(cameras[n].image), rectangle, (CROP, CROP))
    clear = np.array([cv2.meanStdDev(crop)[1].max() >= _MIN_CONTRAST for crop in crops], bool)
    return Regions(rows[clear], own[clear], chosen[clear], crops[clear], views[clear])


def covers(rectangles: Array, ranges: Array, chances: Array, rows: Array) -> Array:
    """Return the expected share of some rectangles that the nearer ones hide."""
    shares = covered_shares(rectangles[rows], rectangles)
    return np.minimum((shares * (ranges < ranges[rows, None])) @ chances, 1)


def widened(rectangles: Array, margin: float = _MARGIN) -> Array:
    """Return rectangles with a share of their size added on each side."""
    added = margin * (rectangles[..., 2:] - rectangles[..., :2])
    return rectangles + np.concatenate([-added, added], axis=-1)


def roi_align(image: Array, rectangle: Array, size: tuple[int, int]) -> Array:
    """Return a rectangle at a width and height, each pixel the mean of four bilinear samples."""
    (left, top, right, bottom), (width, height) = rectangle, size
    dx, dy = (right - left) / (2 * width), (bottom - top) / (2 * height)
    samples = cv2.warpAffine(
        image,
        np.array([[dx, 0, left + dx / 2], [0, dy, top + dy / 2]]),
        (2 * width, 2 * height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(samples, size)
