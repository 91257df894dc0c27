"""Labelled scans in flat coordinates, real and simulated, as the detector's training uses them."""

from dataclasses import dataclass

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.detection.cells import ABOVE_GROUND, HIGHEST, LOWEST
from mmmot_ros.detection.levelling import find_ground
from mmmot_ros.detection.network import DETECTED
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import containing_box
from mmmot_ros.geometry.projection import project_points

REACH = 70.0  # m
#: Our class for each label that is learned. Furniture stays as background; the rest is cut out.
CLASSES = {label: index for index, label in enumerate(DETECTED)} | {
    "trailer": DETECTED.index("truck")
}
_BACKGROUND = ("on_road_obstacle", "barrier", "trafficcone", "debris")
_ROOF_HEIGHT = 1.9  # m, assumed for the LiDAR when a cloud's origin is on the ground


@dataclass(frozen=True)
class Scan:
    """One labelled scan."""

    points: Array  # (N, 4) float32: flat x, y and z, and the beam's elevation in radians
    owners: Array  # (N,) the row of the box that each point belongs to, or -1
    boxes: Array  # (B, 7) flat
    classes: Array  # (B,) index into DETECTED
    sensor_height: float
    coverage: float  # the share of the full circle that is labelled
    simulated: bool = False


def labelled_area(truth: Truth, points: Array) -> Array:
    """Say which points lie where the labellers looked."""
    if truth.view is None:
        return np.ones(len(points), bool)
    u, v = project_points(truth.view, points).T
    inside = (u >= 0) & (u < truth.view.calibration.width)
    for left, top, right, bottom in truth.unlabelled:
        inside &= ~((u >= left) & (u <= right) & (v >= top) & (v <= bottom))
    return inside


def prepare_scan(frame: Frame, truth: Truth) -> Scan:
    """Level a frame, and remove the points that might belong to objects without a usable label."""
    assert frame.points is not None
    ground = find_ground(frame.points, frame.mount, REACH)
    known = np.array([label in CLASSES for label in truth.labels], bool)
    other = ~known & ~np.isin(truth.labels, _BACKGROUND)
    keep = labelled_area(truth, frame.points) & (
        containing_box(frame.points, truth.boxes[other], 0.2) < 0
    )
    keep |= containing_box(frame.points, truth.boxes[known], 0.1) >= 0
    flat = ground.flatten(frame.points[keep], REACH)
    flat = flat[(flat[:, 2] > LOWEST) & (flat[:, 2] < HIGHEST + 0.5)]
    on_the_ground = ground.sensor_height < 0.45 and frame.mount[2, 3] < 0.1
    height = _ROOF_HEIGHT if on_the_ground else ground.sensor_height
    boxes = ground.flatten_boxes(truth.boxes[known])
    owners = np.where(flat[:, 2] > ABOVE_GROUND, containing_box(flat, boxes, 0.12), -1)
    classes = np.array([CLASSES[label] for label in truth.labels[known]], np.int64)
    coverage = 1.0 if truth.view is None else 0.25
    return Scan(
        with_elevation(flat, height), owners.astype(np.int16), boxes, classes, height, coverage
    )


def with_elevation(points: Array, sensor_height: float) -> Array:
    """Append to each point its elevation as seen from the sensor."""
    elevation = np.arctan2(points[:, 2] - sensor_height, np.hypot(points[:, 0], points[:, 1]))
    return np.column_stack([points, elevation]).astype(np.float32)
