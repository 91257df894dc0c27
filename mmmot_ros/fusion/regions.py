"""Find each box in the camera that shows it best, and cut it out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.frame import Camera
from mmmot_ros.fusion.crops import camera_crops
from mmmot_ros.geometry.projection import project_boxes
from mmmot_ros.geometry.rectangles import covered_share
from mmmot_ros.objects import Detections
from mmmot_ros.tracking.neighbours import sort_order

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
    return rectangles, shares, _best_cameras(rectangles, shares)


@compiled
def _best_cameras(rectangles: Array, shares: Array) -> Array:
    best = np.full(shares.shape[1], -1)
    for n in range(len(shares) - 1):
        for row in range(len(best)):
            left, top, right, bottom = rectangles[n, row]
            shares[n, row] *= min(right - left, bottom - top) >= _MIN_SIDE
            if shares[n, row] >= _MIN_SHARE and shares[n, row] > shares[best[row], row]:
                best[row] = n
    return best


def find_regions(
    cameras: Sequence[Camera],
    detections: Detections,
    mount: Array,
    velocities: Array | None = None,
    least: float = 0.0,
    most: int = MAX_REGIONS,
) -> Regions:
    """Return at `most` so many regions in upright cameras, of boxes that score at `least` so much.

    Each camera's surest boxes come first, since they test it, and then the most doubtful.
    """
    boxes, scores = detections.boxes, detections.scores
    rectangles, shares, best = best_views(cameras, boxes, velocities)
    rows = _asked(best, scores, len(cameras), float(least), most)
    own, axes = best[rows], np.array([camera.extrinsic[:3, :3] for camera in cameras], float)
    axes = axes.reshape(-1, 3, 3) @ mount[:3, :3].T  # each camera's, in the vehicle's frame
    views = _views(rectangles, shares, boxes, scores, rows, own, axes)
    chosen = widened(rectangles[own, rows])
    crops = camera_crops(cameras, own, chosen, (CROP, CROP))
    regions, clear = Regions(rows, own, chosen, crops, views), _have_contrast(crops)
    return regions if clear.all() else Regions(*(part[clear] for part in regions))


@compiled
def _have_contrast(crops: Array) -> Array:
    """Say for each crop whether any colour's standard deviation is large enough."""
    clear, pixels = np.zeros(len(crops), np.bool_), crops.reshape(len(crops), CROP * CROP, 3)
    for n in range(len(crops)):
        for colour in range(3):
            total = squares = 0
            for i in range(CROP * CROP):
                value = int(pixels[n, i, colour])
                total, squares = total + value, squares + value * value
            if squares / CROP**2 - (total / CROP**2) ** 2 >= _MIN_CONTRAST**2:
                clear[n] = True
                break
    return clear


@compiled
def _asked(best: Array, scores: Array, cameras: int, least: float, most: int) -> Array:
    """Return the rows to ask the cameras about, best first."""
    order, witnesses = sort_order(-scores), np.zeros(cameras, np.int64)
    certainty = np.full(len(order), np.inf)
    for place, row in enumerate(order):
        if best[row] >= 0 and scores[row] >= least:
            witnesses[best[row]] += 1
            tests = scores[row] > 0.5 and witnesses[best[row]] <= _WITNESSES
            certainty[place] = -1 if tests else abs(scores[row] - 0.5)
    taken = np.zeros(len(order), np.bool_)
    for place in sort_order(certainty)[:most]:
        taken[place] = certainty[place] < np.inf
    return order[taken]


@compiled
def _views(
    rectangles: Array,
    shares: Array,
    boxes: Array,
    scores: Array,
    rows: Array,
    own: Array,
    axes: Array,
) -> Array:
    views, ranges = (
        np.zeros((len(rows), VIEW_FEATURES), np.float32),
        np.hypot(boxes[:, 0], boxes[:, 1]),
    )
    for k in range(len(rows)):
        n, row = own[k], rows[k]
        bearing = math.atan2(axes[n, 2, 1], axes[n, 2, 0])
        views[k, round(bearing * DIRECTIONS / (2 * np.pi)) % DIRECTIONS] = 1
        views[k, COVER] = covers(rectangles[n], ranges, scores, rows[k : k + 1])[0]
        views[k, COVER + 1] = 1 - shares[n, row]
        height = rectangles[n, row, 3] - rectangles[n, row, 1]
        views[k, COVER + 2] = math.log(min(height / CROP, 2.0))
    return views


@compiled
def covers(rectangles: Array, ranges: Array, chances: Array, rows: Array) -> Array:
    """Return the expected share of some rectangles that the nearer ones hide."""
    shares = np.zeros(len(rows))
    for k, row in enumerate(rows):
        for other in range(len(rectangles)):
            if ranges[other] < ranges[row]:
                shares[k] += chances[other] * covered_share(rectangles[row], rectangles[other])
        shares[k] = min(shares[k], 1.0)
    return shares


def widened(rectangles: Array, margin: float = _MARGIN) -> Array:
    """Return rectangles with a share of their size added on each side."""
    added = margin * (rectangles[..., 2:] - rectangles[..., :2])
    return rectangles + np.concatenate([-added, added], axis=-1)
