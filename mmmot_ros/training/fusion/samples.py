"""Detections with their features, labelled as real or not and paired by identity."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.detection.finder import Finder
from mmmot_ros.detection.found import Found
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.fusion.images import IMAGE_FEATURES, Describer
from mmmot_ros.fusion.regions import VIEW_FEATURES, find_regions
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.geometry.upright import upright
from mmmot_ros.objects import VEHICLES, Detections
from mmmot_ros.training.detector.scans import labelled_area
from mmmot_ros.training.fusion.gated_pairs import gated_pairs
from mmmot_ros.training.spoiling import spoiled

REAL, FALSE, UNKNOWN = 1, 0, -1
_LOOKS_AT_LONE_SCANS = 6
_MAX_LAG = 8  # frames between the members of a pair
_RIVAL_RANGE = 12.0  # m between different objects


class Rows(NamedTuple):
    """One row per detection."""

    bev: Array
    scanned: Array  # whether it has those features
    images: Array
    views: Array
    imaged: Array  # whether a camera showed it
    vehicle: Array
    verdicts: Array  # REAL, FALSE or UNKNOWN
    ids: Array  # of the real ones, and else -1
    places: Array


@dataclass(frozen=True)
class Samples:
    """What the heads learn from."""

    rows: Rows
    weights: Array
    pairs: Array  # two rows, and 1 if they are different objects
    gated: Array  # likewise, but those that the tracker weighs
    plain_costs: Array  # of those


def collect_samples(
    rng: np.random.Generator,
    drives: Iterable[Drive],
    finder: Finder,
    describer: Describer,
    config: Config,
) -> Samples:
    """Run the detector on distorted copies of the drives' frames."""
    parts: list[Rows] = []
    weights = []
    pairs = [np.zeros((0, 3), np.int64)]
    gated = [np.zeros((0, 3))]
    count = 0
    for drive in drives:
        first, earlier, steps = len(parts), [], []
        for frame, truth, lone in _looks(drive):
            found = _detect(rng, frame, truth, finder)
            parts.append(_describe(rng, frame, truth, found, describer))
            if not lone:
                real = np.flatnonzero(parts[-1].ids >= 0)
                earlier.append((count + real, parts[-1].ids[real], parts[-1].places[real]))
                pairs += [
                    _pairs(rng, before, earlier[-1]) for before in earlier[-1 - _MAX_LAG : -1]
                ]
                boxes = Frame(frame.stamp, None, (), frame.mount, frame.pose, found.detections)
                steps.append((boxes, count))
            count += len(found.detections)
        gated += gated_pairs(steps, config)
        # Frames of one drive repeat each other.
        weights += [np.full(len(own.ids), (len(parts) - first) ** -0.5) for own in parts[first:]]
    width = max((part.bev.shape[1] for part in parts), default=0)
    parts = [part._replace(bev=np.resize(part.bev, (len(part.ids), width))) for part in parts]
    rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
    weighed = np.concatenate(gated)
    ends = weighed[:, :2].astype(np.int64)
    # Whether two false boxes are one thing is not known.
    known = (rows.verdicts[ends] != UNKNOWN).all(1) & (rows.verdicts[ends] == REAL).any(1)
    labelled = np.column_stack([ends, np.diff(rows.ids[ends]) != 0])
    return Samples(
        rows, np.concatenate(weights), np.concatenate(pairs), labelled[known], weighed[known, 2]
    )


def _looks(drive: Drive) -> Iterator[tuple[Frame, Truth, bool]]:
    """Yield a drive's frames, or several times the one frame of a lone scan that has an image."""
    count = 0
    for frame, truth in drive:
        count += 1
        yield frame, truth, False
    if count == 1 and frame.cameras:
        yield from [(frame, truth, True)] * (_LOOKS_AT_LONE_SCANS - 1)


def _detect(rng: np.random.Generator, frame: Frame, truth: Truth, finder: Finder) -> Found:
    """Detect in a thinned scan. Without a scan, make boxes on the labels and beside them."""
    if frame.points is None:
        boxes = np.vstack([truth.boxes, truth.boxes])
        spread = np.repeat([0.08, 5.0], len(truth.ids))[:, None]
        boxes[:, :2] += spread * rng.normal(size=(len(boxes), 2))
        scores = np.repeat([0.9, 0.1], len(truth.ids))
        return Found(Detections(boxes, scores, np.tile(truth.labels, 2)))
    kept = rng.random(len(frame.points)) < rng.uniform(0.4, 1.5)
    thinned = replace(
        frame,
        points=frame.points[kept],
        intensities=None if frame.intensities is None else frame.intensities[kept],
        mount=planar_pose(0, 0, 0, rng.normal(0, 0.1)) @ frame.mount,
        pose=None,
    )
    return finder.find(thinned, finder.digest)


def judge_detections(detections: Detections, truth: Truth) -> tuple[Array, Array]:
    """Return each detection's identity or -1, and whether it is known to be false."""
    boxes = detections.boxes
    vehicle = np.isin(detections.labels, VEHICLES)[:, None]
    distances = np.linalg.norm(boxes[:, None, :2] - truth.boxes[None, :, :2], axis=2)
    people = np.isin(truth.labels, ("pedestrian", "cyclist"))
    alike = np.where(vehicle, np.isin(truth.labels, VEHICLES), people)
    reach = np.where(vehicle, 2.0, 0.8)
    nearest = np.column_stack([reach, np.where(alike, distances, np.inf)]).argmin(1)
    # Next to a labelled object of any kind, a wrong box shows the camera something real.
    false = labelled_area(truth, boxes[:, :3].copy()) & (distances > 1.5 * reach).all(1)
    return np.concatenate([[-1], truth.ids])[nearest], false


def _describe(
    rng: np.random.Generator, frame: Frame, truth: Truth, found: Found, describer: Describer
) -> Rows:
    boxes = found.detections.boxes
    vehicle = np.isin(found.detections.labels, VEHICLES)
    ids, false = judge_detections(found.detections, truth)

    cameras = [_shaken(rng, upright(c, frame.mount)) for c in frame.cameras if c.image is not None]
    regions = find_regions(cameras, found.detections, frame.mount)
    regions = regions._replace(crops=spoiled(rng, _recoloured(rng, regions.crops)))

    def spread(rows: Array, values: Array, width: int) -> Array:
        full = np.zeros((len(boxes), width), np.float16)
        full[rows] = values
        return full

    return Rows(
        spread(found.rows, found.features, found.features.shape[1]),
        np.isin(np.arange(len(boxes)), found.rows),
        spread(regions.rows, describer(cameras, regions), IMAGE_FEATURES),
        spread(regions.rows, regions.views, VIEW_FEATURES),
        np.isin(np.arange(len(boxes)), regions.rows),
        vehicle,
        np.where(ids >= 0, REAL, np.where(false, FALSE, UNKNOWN)),
        ids,
        transform_boxes(frame.to_world, boxes)[:, :2],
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
