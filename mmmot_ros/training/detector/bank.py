"""A bank of cut-out objects and clutter, to paste into training scans."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labelled import Cutout
from mmmot_ros.detection.cells import ABOVE_GROUND
from mmmot_ros.detection.network import DETECTED
from mmmot_ros.training.detector.scans import CLASSES, REACH, Scan, with_elevation

#: The class of pieces of background. Pasting them too keeps the traces of pasting from being a cue.
CLUTTER = len(DETECTED)
_MIN_POINTS, _MAX_POINTS = 5, 3000


class Piece(NamedTuple):
    """One object or piece of clutter, where it was seen."""

    kind: int
    box: Array
    points: Array  # (N, 4), as in a Scan
    weight: float
    scene: int = -1  # of a cut-out


def cutout_pieces(cutout: Cutout) -> Iterator[Piece]:
    """Yield an object that came without its scan, set down on the ground."""
    if cutout.label in CLASSES and len(cutout.points) >= _MIN_POINTS:
        box = cutout.box.copy()
        points = with_elevation(cutout.points, 0.0)
        points[:, 2] -= box[2] - box[5] / 2
        box[2] = box[5] / 2
        yield Piece(CLASSES[cutout.label], box, points, 1.0, cutout.scene)


def scan_pieces(scan: Scan, weight: float, clutter: bool) -> Iterator[Piece]:
    """Yield a scan's objects and, if asked, the free-standing pieces of its background."""
    for row, (box, kind) in enumerate(zip(scan.boxes, scan.classes, strict=True)):
        points = scan.points[scan.owners == row]
        if len(points) >= _MIN_POINTS:
            yield Piece(kind, box, points, weight)
    if not clutter:
        return
    loose = scan.points[(scan.owners < 0) & (scan.points[:, 2] > 2 * ABOVE_GROUND)]
    column, row = ((loose[:, :2] + REACH) / 0.4).astype(np.intp).T
    occupied = np.zeros((int(2 * REACH / 0.4) + 1,) * 2, np.uint8)
    occupied[row, column] = loose[:, 2] < 2.0
    _, parts, bounds, _ = cv2.connectedComponentsWithStats(occupied)
    part_of_point = parts[row, column]
    for part in np.flatnonzero(
        (np.bincount(part_of_point, minlength=len(bounds)) >= 8) & (bounds[:, 2:4].max(1) < 20)
    ):
        points = loose[part_of_point == part]
        (x, y), (length, width), angle = cv2.minAreaRect(np.ascontiguousarray(points[:, :2]))
        box = np.array([x, y, 1.0, length + 0.2, width + 0.2, 2.0, np.radians(angle)])
        yield Piece(CLUTTER, box, points, weight * (0.5 + max(length, width)))


class Bank:
    """Pieces, stacked and sorted by class and range."""

    def __init__(self, pieces: list[Piece]) -> None:
        pieces = sorted(pieces, key=lambda piece: (piece.kind, np.hypot(*piece.box[:2])))
        clouds = [piece.points[:: 1 + len(piece.points) // _MAX_POINTS] for piece in pieces]
        self.points = np.concatenate([np.zeros((0, 4), np.float32), *clouds])
        self.starts = np.cumsum([0, *map(len, clouds)])
        self.boxes = np.array([piece.box for piece in pieces]).reshape(-1, 7)
        self.kinds = np.array([piece.kind for piece in pieces], np.int64)
        self._keys = self.kinds * 1000 + np.hypot(self.boxes[:, 0], self.boxes[:, 1])
        self._weights = np.cumsum([0.0, *(piece.weight for piece in pieces)])
        self._scenes = np.array([piece.scene for piece in pieces], np.int64)
        self._by_scene = np.argsort(self._scenes, kind="stable")
        self._sorted_scenes = self._scenes[self._by_scene]

    def company(self, piece: int) -> Array:
        """Return the cut-outs that were seen in one scan with a piece, itself included."""
        scene = self._scenes[piece]
        if scene < 0:
            return np.array([piece])
        return self._by_scene[slice(*np.searchsorted(self._sorted_scenes, [scene, scene + 1]))]

    def draw(self, rng: np.random.Generator, kinds: Array, near: float, far: float) -> Array:
        """Return a random piece of each given class from between two ranges, where there is one."""
        low = self._weights[np.searchsorted(self._keys, kinds * 1000 + max(near, 2.0))]
        high = self._weights[np.searchsorted(self._keys, kinds * 1000 + far)]
        drawn = low + (high - low) * rng.random(len(kinds))
        return np.searchsorted(self._weights, drawn[high > low], side="right") - 1
