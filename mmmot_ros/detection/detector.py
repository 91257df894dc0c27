"""The built-in detector, from a cloud to scored boxes with their bird's-eye features."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.config import Config
from mmmot_ros.detection.cells import CELL, make_cells, view_boxes
from mmmot_ros.detection.coding import apply_corrections, decode_boxes, find_peaks
from mmmot_ros.detection.levelling import find_ground
from mmmot_ros.detection.network import LABELS, STRIDE, DetectorNetworks, features_at
from mmmot_ros.geometry.boxes import footprint_contains, footprints_overlap
from mmmot_ros.objects import Detections
from mmmot_ros.weights import Device, load_weights, padded

_PEAK_LOGIT, _MAX_PEAKS = -2.4, 384
# A score's logit is these weights on the two stages' logits, plus an offset. They were chosen on
# scans outside the detector's training: KITTI tracking 0000 and further simulated streets.
_SCORE, _MIN_LOGIT = (1.3, 0.65, -2.2), -4.5
_IS_VEHICLE = np.array([label in ("car", "truck", "bus") for label in LABELS])


class Found(NamedTuple):
    """What the detector makes of one cloud."""

    detections: Detections  # in the LiDAR's frame
    features: Tensor  # (N, 9 * BEV_CHANNELS) the 3x3 bird's-eye cells around each centre


class Detector:
    """Finds cars, trucks, buses, pedestrians and cyclists all round a LiDAR."""

    def __init__(self, config: Config) -> None:
        self.device = Device(config.device, config.threads)
        self._networks = DetectorNetworks()
        self.digest = load_weights(self._networks, "detector", config.detector_model)["digest"]
        self.device.freeze(self._networks)
        self._side = STRIDE * math.ceil(2 * config.detection_range / CELL / STRIDE)
        self._reach = self._side * CELL / 2

    @torch.inference_mode()
    def detect(self, points: Array, mount: Array) -> Found:
        """Detect in (N, 3) float32 points. `mount` says roughly which way is up."""
        device, centres, side, corner = (
            self.device,
            self._networks.centres,
            self._side,
            -self._reach,
        )
        ground = find_ground(points, mount, self._reach)
        cells = make_cells(ground.flatten(points, self._reach), corner, corner, side)
        heat, bev = centres(
            device.put(padded(cells.features, 1024)), device.put(cells.indices), 1, side
        )

        peaks, first_logits = find_peaks(device.get(heat[0]), _PEAK_LOGIT, _MAX_PEAKS)
        count = len(peaks)
        places = device.put(padded(np.column_stack([np.zeros(count, np.int64), peaks]), 16))
        features = features_at(bev, places)
        codes = device.get(centres.regress(features, places))[:count]
        proposals = decode_boxes(codes, peaks, np.full(2, corner))

        views = view_boxes(cells, corner, corner, side, proposals)
        refined = self._networks.refine(
            device.put(padded(views.points, 16)), device.put(padded(views.context, 16))
        )
        corrections, forward, second_logits, label_logits = (
            device.get(part)[:count] for part in refined
        )
        boxes = apply_corrections(proposals, views.mirrors, corrections, forward > 0)
        labels = np.where((peaks[:, 2:] == 0) == _IS_VEHICLE, label_logits, -np.inf).argmax(1)
        logits = _SCORE[0] * first_logits + _SCORE[1] * second_logits + _SCORE[2]

        candidates = np.flatnonzero((logits > _MIN_LOGIT) & (views.counts > 0))
        kept = _distinct(boxes, candidates[np.argsort(-logits[candidates], kind="stable")])
        names = [LABELS[label] for label in labels[kept]]
        detections = Detections(
            ground.restore_boxes(boxes[kept]), 1 / (1 + np.exp(-logits[kept])), names
        )
        return Found(detections, features[device.put(kept)])


@compiled
def _distinct(boxes: Array, best_first: Array) -> Array:
    """Drop boxes that overlap a better one, and those on our own vehicle."""
    kept, count = np.empty(len(best_first), np.int64), 0
    for n in best_first:
        box = boxes[n]
        clear = not footprint_contains(box, 0.0, 0.0, 0.1)
        for other in kept[:count]:
            clear = clear and not footprints_overlap(
                box, boxes[other], 0.35 * min(box[4], boxes[other, 4])
            )
        if clear:
            kept[count] = n
            count += 1
    return kept[:count]
