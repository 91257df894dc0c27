"""The built-in detector, from a cloud to scored boxes with their bird's-eye features."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.config import Config
from mmmot_ros.detection.cells import CELL, Cells, make_cells, view_boxes
from mmmot_ros.detection.coding import apply_corrections, decode_boxes
from mmmot_ros.detection.found import Found
from mmmot_ros.detection.levelling import Ground, find_ground
from mmmot_ros.detection.network import DETECTED
from mmmot_ros.detection.stages import MAX_PEAKS, detector_stages, grid_side
from mmmot_ros.geometry.boxes import footprint_contains, footprints_overlap
from mmmot_ros.networks.device import Device
from mmmot_ros.objects import Detections

_PEAK_LOGIT = -2.4
# A score's logit is these weights on the two stages' logits, plus an offset. They were chosen on
# scans outside the detector's training: KITTI tracking 0000 and further simulated streets.
_SCORE, _MIN_LOGIT = (1.3, 0.65, -2.2), -4.5
_IS_VEHICLE = np.array([label in ("car", "truck", "bus") for label in DETECTED])


class Detector:
    """Finds cars, trucks, buses, pedestrians and cyclists all round a LiDAR."""

    def __init__(self, config: Config) -> None:
        self.device, stages = Device(config), detector_stages(config)
        self._stages = stages
        self._propose, self._refine = map(self.device.prepare, stages)
        self.digest, self._side = stages[1].digest, grid_side(config)
        self._reach = self._side * CELL / 2

    def rehearse(self) -> None:
        """Run the networks at every usual size."""
        for stage, run in zip(self._stages, (self._propose, self._refine), strict=True):
            stage.rehearse(run)

    def detect(self, points: Array, mount: Array) -> Found:
        """Detect in (N, 3) float32 points. `mount` says roughly which way is up."""
        ground, cells = self._summarise(points, mount)
        corner = -self._reach
        proposed = self._propose(cells.features, cells.indices, np.full((MAX_PEAKS, 3), -1))
        count = int((proposed[1] > _PEAK_LOGIT).sum())
        peaks, first_logits, codes, features = (part[:count] for part in proposed)
        proposals = decode_boxes(codes, peaks, np.full(2, corner))

        views = view_boxes(cells, corner, corner, self._side, proposals)
        corrections, forward, second_logits, label_logits = (
            part[:count] for part in self._refine(views.points, views.context)
        )
        boxes = apply_corrections(proposals, views.mirrors, corrections, forward > 0)
        labels = np.where((peaks[:, 2:] == 0) == _IS_VEHICLE, label_logits, -np.inf).argmax(1)
        logits = _SCORE[0] * first_logits.astype(float) + _SCORE[1] * second_logits + _SCORE[2]

        candidates = np.flatnonzero((logits > _MIN_LOGIT) & (views.counts > 0))
        kept = _distinct(boxes, candidates[np.argsort(-logits[candidates], kind="stable")])
        names = [DETECTED[label] for label in labels[kept]]
        detections = Detections(
            ground.restore_boxes(boxes[kept]), 1 / (1 + np.exp(-logits[kept])), names
        )
        return Found(detections, np.arange(len(kept)), features[kept])

    def describe(self, points: Array, mount: Array, detections: Detections) -> Found:
        """Add our features to the best of another detector's boxes that lie within our range."""
        ground, cells = self._summarise(points, mount)
        places = (ground.flatten_boxes(detections.boxes)[:, 1::-1] + self._reach) // CELL
        inside = np.flatnonzero(((places >= 0) & (places < self._side)).all(1))
        rows = inside[np.argsort(-detections.scores[inside], kind="stable")][:MAX_PEAKS]
        wanted = np.zeros((MAX_PEAKS, 3), np.int64)
        wanted[: len(rows), :2] = places[rows]
        features = self._propose(cells.features, cells.indices, wanted)[-1]
        return Found(detections, rows, features[: len(rows)])

    def _summarise(self, points: Array, mount: Array) -> tuple[Ground, Cells]:
        ground = find_ground(points, mount, self._reach)
        reach = self._reach
        return ground, make_cells(ground.flatten(points, reach), -reach, -reach, self._side)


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
