"""The built-in detector, from a cloud to scored boxes with their bird's-eye features."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.config import Config
from mmmot_ros.detection.cells import CELL
from mmmot_ros.detection.coding import apply_corrections
from mmmot_ros.detection.found import Found
from mmmot_ros.detection.network import DETECTED
from mmmot_ros.detection.search import open_search
from mmmot_ros.detection.stages import MAX_PEAKS, detector_stages, grid_side
from mmmot_ros.geometry.boxes import footprint_contains, footprints_overlap
from mmmot_ros.networks.device import Device
from mmmot_ros.objects import Detections

# A score's logit is these weights on the two stages' logits, plus an offset. They were chosen on
# scans outside the detector's training: KITTI tracking 0000 and further simulated streets.
_SCORE, _MIN_LOGIT = (1.3, 0.65, -2.2), -4.5
_IS_VEHICLE = np.array([label in ("car", "truck", "bus") for label in DETECTED])


class Detector:
    """Finds cars, trucks, buses, pedestrians and cyclists all round a LiDAR."""

    def __init__(self, config: Config) -> None:
        self.device, stages = Device(config), detector_stages(config)
        self.digest, side = stages[1].digest, grid_side(config)
        self._reach = side * CELL / 2
        self.search = open_search(stages, (-self._reach, -self._reach, side), self.device)

    def detect(self, points: Array, mount: Array) -> Found:
        """Detect in (N, 3) float32 points. `mount` says roughly which way is up."""
        ground, own = self.search.candidates(points, np.array(mount, float, order="C"))
        corrections = np.ascontiguousarray(own.corrections)
        boxes = apply_corrections(own.proposals, own.mirrors, corrections, own.forward > 0)
        of_group = (own.peaks[:, 2:] == 0) == _IS_VEHICLE
        labels = np.where(of_group, own.label_logits, -np.inf).argmax(1)
        first, second, offset = _SCORE
        logits = first * own.first_logits.astype(float) + second * own.second_logits + offset

        candidates = np.flatnonzero((logits > _MIN_LOGIT) & (own.counts > 0))
        kept = _distinct(boxes, candidates[np.argsort(-logits[candidates], kind="stable")])
        names = [DETECTED[label] for label in labels[kept]]
        detections = Detections(
            ground.restore_boxes(boxes[kept]), 1 / (1 + np.exp(-logits[kept])), names
        )
        return Found(detections, np.arange(len(kept)), own.features[kept])

    def describe(self, points: Array, mount: Array, detections: Detections) -> Found:
        """Add our features to the best of another detector's boxes that lie within our range."""
        mount, centres = np.array(mount, float, order="C"), detections.boxes[:, :3]
        inside = np.flatnonzero(np.abs(centres @ mount[:2, :3].T).max(1) < self._reach)
        rows = inside[np.argsort(-detections.scores[inside], kind="stable")][:MAX_PEAKS]
        spots = np.zeros((MAX_PEAKS, 3))
        spots[: len(rows)] = centres[rows]
        return Found(detections, rows, self.search.features(points, mount, spots)[: len(rows)])


@compiled
def _distinct(boxes: Array, best_first: Array) -> Array:
    """Drop boxes that overlap a better one, and those on our own vehicle."""
    kept, count = np.empty(len(best_first), np.int64), 0
    for n in best_first:
        box = boxes[n]
        clear = not footprint_contains(box, 0.0, 0.0, 0.1)
        for other in kept[:count]:
            apart = max(abs(box[0] - boxes[other, 0]), abs(box[1] - boxes[other, 1]))
            if clear and 2 * apart < box[3] + box[4] + boxes[other, 3] + boxes[other, 4]:
                depth = 0.35 * min(box[4], boxes[other, 4])
                clear = not footprints_overlap(box, boxes[other], depth)
        if clear:
            kept[count] = n
            count += 1
    return kept[:count]
