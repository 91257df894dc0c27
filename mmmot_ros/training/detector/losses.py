"""What the detector's two stages are asked to predict on a batch of crops."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import CELL
from mmmot_ros.detection.coding import (
    apply_corrections,
    decode_boxes,
    encode_boxes,
    encode_corrections,
)
from mmmot_ros.detection.machine import CPU
from mmmot_ros.detection.network import (
    GROUP_OF_LABEL,
    GROUPS,
    DetectorNetworks,
    features_at,
    find_peaks,
)
from mmmot_ros.detection.views import view_boxes
from mmmot_ros.networks.stages import padded
from mmmot_ros.training.detector.crops import SIDE, Crop

_GROUP = np.array(GROUP_OF_LABEL)
_PEAKS = 18  # the strongest of each crop go on to the second stage, which mines hard negatives
_NEAR = np.array([2.0, 0.8, 1.0])  # m by group: a box this near an object should move onto it


def detector_losses(
    networks: DetectorNetworks,
    crops: Sequence[Crop],
    rng: np.random.Generator,
    device: torch.device,
) -> dict[str, Tensor]:
    """Return the terms of the loss, by name."""

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array.astype(np.float32) if array.dtype == float else array).to(
            device
        )

    features = padded(np.concatenate([crop.cells.features for crop in crops]), 2048)
    indices = np.concatenate([crop.cells.indices + n * SIDE**2 for n, crop in enumerate(crops)])
    heat, bev = networks.centres(tensor(features), tensor(indices), len(crops), SIDE)
    heat = heat.float()
    wanted = np.stack([_heatmap(crop.boxes, _GROUP[crop.classes], crop.corner) for crop in crops])
    losses = {"heat": _focal_loss(heat, tensor(wanted))}

    strongest, logits = (part.cpu().numpy() for part in find_peaks(heat.detach(), _PEAKS))
    places = [_places(rng, n, crop, strongest[n, logits[n] > -5]) for n, crop in enumerate(crops)]
    peaks = padded(np.concatenate(places), 32)
    peaks = peaks[np.argsort(peaks[:, 0], kind="stable")]
    corners = np.array([crop.corner for crop in crops])[peaks[:, 0]]
    codes = networks.centres.regress(features_at(bev, tensor(peaks)), tensor(peaks))
    proposals = decode_boxes(CPU, codes.detach().cpu().numpy(), peaks[:, 1:].copy(), (0.0, 0.0))
    proposals[:, :2] += corners
    boxes, classes = _nearest_objects(crops, peaks, corners)
    reach = _NEAR[peaks[:, 3]] * np.maximum(boxes[:, 3] / 5, 1)
    target = encode_boxes(boxes, peaks[:, 1:], corners)
    own = (np.hypot(target[:, 0], target[:, 1]) < 0.75 * reach) & (_GROUP[classes] == peaks[:, 3])
    losses["box"] = 0.5 * _mean(
        functional.l1_loss(codes, tensor(target), reduction="none").sum(1), tensor(own)
    )

    # The second stage must cope with worse proposals than the first makes on its own training data.
    shaken = rng.random((len(peaks), 1)) < 0.4
    noise = shaken * rng.normal(0, (0.08, 0.08, 0.06, 0.07, 0.05, 0.05, 0.12), (len(peaks), 7))
    proposals[:, :2] += noise[:, :2] * _NEAR[peaks[:, 3], None]
    proposals[:, 3:6] *= np.exp(noise[:, 3:6])
    proposals[:, [2, 6]] += noise[:, [2, 6]]
    views = [
        view_boxes(CPU, crop.cells, proposals[peaks[:, 0] == n]) for n, crop in enumerate(crops)
    ]
    points, context, mirrors, counts = (
        np.concatenate(column) for column in zip(*views, strict=True)
    )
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


@compiled
def _heatmap(boxes: Array, groups: Array, corner: Array) -> Array:
    heat = np.zeros((SIDE, SIDE, GROUPS), np.float32)
    for n in range(len(boxes)):
        u, v = (boxes[n, 0] - corner[0]) / CELL, (boxes[n, 1] - corner[1]) / CELL
        column, row = math.floor(u), math.floor(v)
        cos, sin = math.cos(boxes[n, 6]), math.sin(boxes[n, 6])
        along, across = 0.7 + 0.22 * boxes[n, 3], 0.7 + 0.22 * boxes[n, 4]  # spreads, in cells
        for r in range(max(row - 9, 0), min(row + 10, SIDE)):
            for c in range(max(column - 9, 0), min(column + 10, SIDE)):
                du, dv = c + 0.5 - u, r + 0.5 - v
                squared = ((cos * du + sin * dv) / along) ** 2 + (
                    (cos * dv - sin * du) / across
                ) ** 2
                value = 1.0 if (r, c) == (row, column) else min(math.exp(-squared / 2), 0.99)
                heat[r, c, groups[n]] = max(heat[r, c, groups[n]], value)
    return heat


def _places(rng: np.random.Generator, sample: int, crop: Crop, peaks: Array) -> Array:
    """Return sample, row, column and group of the strongest peaks and of cells near centres."""
    cells = (crop.boxes[:, 1::-1] - crop.corner[::-1]) / CELL + rng.normal(
        0, 0.45, (len(crop.boxes), 2)
    )
    inside = ((cells >= 0) & (cells < SIDE)).all(1)
    places = np.vstack(
        [peaks, np.column_stack([cells.astype(np.int64), _GROUP[crop.classes]])[inside]]
    )
    return np.column_stack([np.full(len(places), sample), places])


def _nearest_objects(crops: Sequence[Crop], peaks: Array, corners: Array) -> tuple[Array, Array]:
    """Return for each peak the nearest vehicle, or the nearest person, as its group says."""
    far_away = np.array([[1e3, 1e3, 1, 1, 1, 1, 0]])
    boxes = np.concatenate([far_away, *(crop.boxes for crop in crops)])
    classes = np.concatenate([[0], *(crop.classes for crop in crops)])
    samples = np.concatenate([[-1], *(np.full(len(crop.boxes), n) for n, crop in enumerate(crops))])
    centres = corners + (peaks[:, 2:0:-1] + 0.5) * CELL
    distances = np.hypot(centres[:, :1] - boxes[:, 0], centres[:, 1:] - boxes[:, 1])
    distances[(peaks[:, :1] != samples) | ((peaks[:, 3:] == 0) != (_GROUP[classes] == 0))] = np.inf
    nearest = distances.argmin(1)
    return boxes[nearest], classes[nearest]
