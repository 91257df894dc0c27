"""Detections with their features, labelled as real or not and paired by identity."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.detection.detector import Detector
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.fusion.fusion import MAX_CROPS, describe_crops
from mmmot_ros.fusion.images import IMAGE_FEATURES, ImageNetwork, crop_boxes
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.objects import VEHICLES
from mmmot_ros.training.scans import labelled_area

_LOOKS_AT_LONE_SCANS = 8
_MAX_LAG, _RIVAL_RANGE = (
    4,
    12.0,
)  # frames between the members of a pair; m between different objects


@dataclass(frozen=True)
class Samples:
    """One row per detection."""

    bev: Array
    images: Array
    imaged: Array  # whether a camera showed it
    vehicle: Array
    real: Array
    logits: Array  # the detector's
    weights: Array
    pairs: Array  # two rows, and 1 if they are different objects


def collect_samples(
    rng: np.random.Generator, drives: Iterable[Drive], detector: Detector, images: ImageNetwork
) -> Samples:
    """Run the detector on distorted copies of the drives' frames."""
    rows: list[tuple[Array, ...]] = []
    weights, pairs, count = [], [np.zeros((0, 3), np.int64)], 0
    for drive in drives:
        first = len(rows)
        earlier: list[tuple[Array, ...]] = []
        for frame, truth, lone in _looks(drive):
            *columns, ids, places = _detect(rng, frame, truth, detector, images)
            rows.append(tuple(columns))
            known = np.flatnonzero(ids >= 0)
            current = count + known, ids[known], places[known]
            pairs += [] if lone else [_pairs(rng, before, current) for before in earlier]
            earlier, count = [*earlier, current][-_MAX_LAG:], count + len(ids)
        # Frames of one drive repeat each other.
        weights += [np.full(len(own[0]), (len(rows) - first) ** -0.5) for own in rows[first:]]
    return Samples(*map(np.concatenate, [*zip(*rows, strict=True), weights, pairs]))


def _looks(drive: Drive) -> Iterator[tuple[Frame, Truth, bool]]:
    """Yield a drive's frames, or several times the one frame of a lone scan that has an image."""
    count = 0
    for frame, truth in drive:
        count += 1
        yield frame, truth, False
    if count == 1 and frame.cameras:
        yield from [(frame, truth, True)] * (_LOOKS_AT_LONE_SCANS - 1)


def _detect(
    rng: np.random.Generator, frame: Frame, truth: Truth, detector: Detector, images: ImageNetwork
) -> tuple[Array, ...]:
    """Return the columns of Samples up to `logits`, then identities (or -1) and places."""
    assert frame.points is not None
    kept = rng.random(len(frame.points)) < rng.uniform(0.4, 1.5)
    found = detector.detect(
        frame.points[kept], planar_pose(0, 0, 0, rng.normal(0, 0.1)) @ frame.mount
    )
    boxes, scores = found.detections.boxes, found.detections.scores
    vehicle = np.isin(found.detections.labels, VEHICLES)
    distances = np.linalg.norm(boxes[:, None, :2] - truth.boxes[None, :, :2], axis=2)
    alike = np.where(
        vehicle[:, None],
        np.isin(truth.labels, VEHICLES),
        np.isin(truth.labels, ("pedestrian", "cyclist")),
    )
    reach = np.where(vehicle, 2.0, 0.8)[:, None]
    nearest = np.column_stack([reach, np.where(alike, distances, np.inf)]).argmin(1)
    ids = np.concatenate([[-1], truth.ids])[nearest]
    # Next to a labelled object of any kind, a wrong box shows the camera something real.
    judged = (ids >= 0) | (
        labelled_area(truth, boxes[:, :3].copy()) & (distances > 1.5 * reach).all(1)
    )
    shown, crops = crop_boxes([_shaken(rng, camera) for camera in frame.cameras], boxes, MAX_CROPS)
    features, imaged = (
        np.zeros((len(boxes), IMAGE_FEATURES), np.float16),
        np.zeros(len(boxes), bool),
    )
    features[shown], imaged[shown] = (
        detector.device.get(describe_crops(images, detector.device, _recoloured(rng, crops))),
        True,
    )
    bev, logits = (
        detector.device.get(found.features).astype(np.float16),
        np.log(scores / (1 - scores)),
    )
    places = transform_boxes(frame.to_world, boxes)[:, :2]
    return tuple(
        column[judged] for column in (bev, features, imaged, vehicle, ids >= 0, logits, ids, places)
    )


def _shaken(rng: np.random.Generator, camera: Camera) -> Camera:
    """Miscalibrate a camera a little."""
    return replace(
        camera,
        extrinsic=camera.extrinsic @ planar_pose(0, 0, rng.normal(0, 0.06), rng.normal(0, 0.003)),
    )


def _recoloured(rng: np.random.Generator, crops: Array) -> Array:
    gain = rng.uniform(0.6, 1.3) * rng.uniform(0.92, 1.08, 3)
    return np.clip(255 * (crops / 255) ** rng.uniform(0.7, 1.3) * gain, 0, 255).astype(np.uint8)


def _pairs(rng: np.random.Generator, before: tuple[Array, ...], after: tuple[Array, ...]) -> Array:
    """Return each pair of one object, and at most as many of different objects near each other."""
    same = before[1][:, None] == after[1]
    near = np.linalg.norm(before[2][:, None] - after[2], axis=2) < _RIVAL_RANGE
    rivals = rng.permutation(np.argwhere(near & ~same))[: same.sum()]
    first, second = np.vstack([rivals, rng.permutation(np.argwhere(same))[: len(rivals)]]).T
    return np.column_stack([before[0][first], after[0][second], ~same[first, second]])
