"""Group points into pillars, and turn a centre head's maps back into boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.objects import MAX_SIZE, Detections

POINTS_PER_PILLAR = 32


class Grid(NamedTuple):
    """The space that a network looks at."""

    lower: Array  # x, y, z
    upper: Array
    voxel: Array

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, along y, and columns."""
        columns, rows = (
            np.round((self.upper - self.lower)[:2] / self.voxel[:2]).astype(int).tolist()
        )
        return rows, columns

    def centres(self, rows: Array, columns: Array, offsets: Array, stride: int) -> Array:
        """Return x and y for cells of an output map and (N, 2) offsets within them."""
        cells = np.column_stack([columns, rows]) + offsets
        return self.lower[:2] + cells * stride * self.voxel[:2]


class Pillars(NamedTuple):
    """Points by pillar."""

    features: Array  # each point's own columns, then x, y, z less its pillar's mean and centre
    pillar: Array  # of each point
    rank: Array  # of each point within its pillar
    cells: Array  # of each pillar: row * columns + column


def make_pillars(points: Array, grid: Grid, limit: int | None) -> Pillars:
    """Group points. A `limit` on pillars also crops heights and each pillar's points."""
    places = np.floor((points[:, :3] - grid.lower) / grid.voxel).astype(np.int64)
    rows, columns = grid.shape
    inside = ((places >= 0) & (places < (columns, rows, 1)))[:, : 3 if limit else 2].all(1)
    points, places = points[inside], places[inside]
    cells, pillar = np.unique(places[:, 1] * columns + places[:, 0], return_inverse=True)
    order = np.argsort(pillar, kind="stable")
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(pillar[order], pillar[order])
    if limit:
        # Too many pillars are thinned evenly, so that no side of the vehicle goes blind.
        chosen = np.zeros(len(cells), bool)
        chosen[np.linspace(0, len(cells) - 1, min(limit, len(cells))).round().astype(int)] = True
        kept = chosen[pillar] & (rank < POINTS_PER_PILLAR)
        points, places, rank = points[kept], places[kept], rank[kept]
        cells = cells[chosen]
        pillar = (np.cumsum(chosen) - 1)[pillar[kept]]
    sums = np.column_stack([np.bincount(pillar, points[:, axis]) for axis in range(3)])
    means = (sums / np.bincount(pillar)[:, None])[pillar]
    centres = grid.lower + (places * (1, 1, 0) + 0.5) * grid.voxel
    features = np.hstack([points, points[:, :3] - means, points[:, :3] - centres])
    return Pillars(features.astype(np.float32), pillar, rank, cells)


def strongest(logits: Array, threshold: float, limit: int) -> tuple[tuple[Array, ...], Array]:
    """Return the indices and scores of the best entries whose sigmoid passes a threshold."""
    flat = np.flatnonzero(logits >= np.log(threshold / (1 - threshold)))
    flat = flat[np.argsort(-logits.ravel()[flat], kind="stable")[:limit]]
    return np.unravel_index(flat, logits.shape), expit(logits.ravel()[flat].astype(float))


def sizes_from(logarithms: Array) -> Array:
    """Return sizes that a network gives as logarithms."""
    return np.exp(np.clip(logarithms, -5, np.log(MAX_SIZE / 4)))


def suppress(boxes: Array, scores: Array, overlap: float) -> Array:
    """Return the rows of boxes that overlap no better one by more than this IoU on the ground."""
    rectangles = [
        ((x, y), (length, width), np.degrees(yaw))
        for x, y, _, length, width, _, yaw in boxes.tolist()
    ]
    return np.array(
        cv2.dnn.NMSBoxesRotated(rectangles, scores.tolist(), 0.0, overlap), np.int64
    ).ravel()


def in_lidar_frame(
    pose: Array, boxes: Array, scores: Array, labels: Sequence[str], velocities: Array | None
) -> Detections:
    """Return a network's boxes as detections."""
    turned = None if velocities is None else velocities @ pose[:2, :2].T
    return Detections(
        transform_boxes(pose, np.ascontiguousarray(boxes, float)), scores, labels, turned
    )
