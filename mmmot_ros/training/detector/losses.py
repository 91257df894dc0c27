"""What the detector's two stages are asked to predict on a batch of crops."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import CELL, Cells
from mmmot_ros.detection.coding import (
    apply_corrections,
    decode_boxes,
    encode_boxes,
    encode_corrections,
)
from mmmot_ros.detection.machine import CPU
from mmmot_ros.detection.network import (
    DetectorNetworks,
    features_at,
    find_peaks,
)
from mmmot_ros.detection.views import BoxViews, view_boxes
from mmmot_ros.networks.stages import padded
from mmmot_ros.training.detector.batches import GROUP, Batch
from mmmot_ros.training.detector.crops import SIDE

_PEAKS = 18  # the strongest of each crop go on to the second stage, which mines hard negatives
_THREADS = 4  # that pick the points around proposals, for which a GPU waits
_NEAR = np.array([2.0, 0.8, 1.0])  # m by group: a box this near an object should move onto it


def detector_losses(
    networks: DetectorNetworks,
    batch: Batch,
    rng: np.random.Generator,
    device: torch.device,
) -> dict[str, Tensor]:
    """Return the terms of the loss, by name."""

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array.astype(np.float32) if array.dtype == float else array).to(
            device
        )

    count = len(batch.corners)
    heat, bev = networks.centres(tensor(batch.features), tensor(batch.indices), count, SIDE)
    heat = heat.float()
    losses = {"heat": _focal_loss(heat, tensor(batch.heat))}

    peaks = _places(rng, batch, *(part.cpu().numpy() for part in find_peaks(heat.detach(), _PEAKS)))
    corners = batch.corners[peaks[:, 0]]
    codes = networks.centres.regress(features_at(bev, tensor(peaks)), tensor(peaks))
    proposals = decode_boxes(CPU, codes.detach().cpu().numpy(), peaks[:, 1:].copy(), (0.0, 0.0))
    proposals[:, :2] += corners
    boxes, classes = _nearest_objects(peaks, corners, batch.boxes, batch.classes, batch.owners)
    reach = _NEAR[peaks[:, 3]] * np.maximum(boxes[:, 3] / 5, 1)
    target = encode_boxes(boxes, peaks[:, 1:], corners)
    own = (np.hypot(target[:, 0], target[:, 1]) < 0.75 * reach) & (GROUP[classes] == peaks[:, 3])
    losses["box"] = 0.5 * _mean(
        functional.l1_loss(codes, tensor(target), reduction="none").sum(1), tensor(own)
    )

    # The second stage must cope with worse proposals than the first makes on its own training data.
    shaken = rng.random((len(peaks), 1)) < 0.4
    noise = shaken * rng.normal(0, (0.08, 0.08, 0.06, 0.07, 0.05, 0.05, 0.12), (len(peaks), 7))
    proposals[:, :2] += noise[:, :2] * _NEAR[peaks[:, 3], None]
    proposals[:, 3:6] *= np.exp(noise[:, 3:6])
    proposals[:, [2, 6]] += noise[:, [2, 6]]
    points, context, mirrors, counts = _views(batch, peaks[:, 0], proposals)
    corrections, forward, real, named = networks.refine(tensor(points), tensor(context))
    target, faces_forward = encode_corrections(proposals, mirrors, boxes)
    near = tensor((np.hypot(target[:, 0], target[:, 1]) < reach) & (counts > 0))
    refined = apply_corrections(
        proposals, mirrors, corrections.detach().cpu().contiguous().numpy(), faces_forward
    )
    quality = np.clip(2 - 2.2 * np.hypot(*(refined - boxes)[:, :2].T) / reach, 0, 1)
    errors = functional.smooth_l1_loss(corrections, tensor(target), reduction="none", beta=0.03)
    losses["refined"] = _mean(errors @ tensor(np.array([1.5, 1.5, 1, 2, 2, 2, 1.0])), near)
    losses["real"] = 2 * functional.binary_cross_entropy_with_logits(real, tensor(quality))
    heading = functional.binary_cross_entropy_with_logits(
        forward, tensor(1.0 * faces_forward), reduction="none"
    )
    losses["heading"] = 0.3 * _mean(heading, near)
    losses["label"] = 0.5 * _mean(
        functional.cross_entropy(named, tensor(classes), reduction="none"), near
    )
    return losses


def _mean(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def _focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """CenterNet's loss: centres are positives, and their surroundings are forgiven."""
    chance, centres = logits.sigmoid(), wanted == 1
    missed = (1 - chance) ** 2 * functional.softplus(-logits)
    invented = (1 - wanted).square().square() * chance**2 * functional.softplus(logits)
    return torch.where(centres, missed, invented).sum() / centres.sum().clamp(min=1)


def _places(rng: np.random.Generator, batch: Batch, peaks: Array, logits: Array) -> Array:
    """Return crop, row, column and group of the strongest peaks and of cells near centres."""
    cells = (batch.boxes[:, :2] - batch.corners[batch.owners])[:, ::-1] / CELL
    cells += rng.normal(0, 0.45, cells.shape)
    inside = ((cells >= 0) & (cells < SIDE)).all(1)
    near = np.column_stack([batch.owners, cells.astype(np.int64), GROUP[batch.classes]])[inside]
    strong = np.column_stack([np.nonzero(logits > -5)[0], peaks[logits > -5]])
    places = padded(np.vstack([strong, near]), 32)
    return places[np.argsort(places[:, 0], kind="stable")]


@compiled
def _nearest_objects(
    peaks: Array, corners: Array, boxes: Array, classes: Array, owners: Array
) -> tuple[Array, Array]:
    """Return for each peak the nearest vehicle, or the nearest person, as its group says."""
    nearest, kinds = np.ones((len(peaks), 7)), np.zeros(len(peaks), np.int64)
    nearest[:, :2] = 1e3
    for n, (crop, row, column, group) in enumerate(peaks):
        x, y = corners[n, 0] + (column + 0.5) * CELL, corners[n, 1] + (row + 0.5) * CELL
        for m in range(np.searchsorted(owners, crop), np.searchsorted(owners, crop + 1)):
            distance = math.hypot(boxes[m, 0] - x, boxes[m, 1] - y)
            alike = (group == 0) == (GROUP[classes[m]] == 0)
            if alike and distance < math.hypot(nearest[n, 0] - x, nearest[n, 1] - y):
                nearest[n], kinds[n] = boxes[m], classes[m]
    return nearest, kinds


def _views(batch: Batch, crops: Array, proposals: Array) -> BoxViews:
    """Look at proposals, which are sorted by their crops."""
    shares = np.split(proposals, np.searchsorted(crops, range(1, len(batch.corners))))
    scenes = (
        Cells((x, y, SIDE), None, None, batch.points, starts)
        for (x, y), starts in zip(batch.corners, batch.starts, strict=True)
    )
    with ThreadPoolExecutor(min(torch.get_num_threads(), _THREADS)) as pool:
        views = pool.map(partial(view_boxes, CPU), scenes, shares)
        return BoxViews(*map(np.concatenate, zip(*views, strict=True)))
