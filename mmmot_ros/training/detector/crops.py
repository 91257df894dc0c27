"""Draw augmented square crops from labelled scans."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import ABOVE_GROUND, CELL, Cells, make_cells
from mmmot_ros.detection.flakes import NO_FLAKES
from mmmot_ros.detection.levelling import FLAT
from mmmot_ros.detection.machine import CPU
from mmmot_ros.training.detector.bank import CLUTTER, Bank
from mmmot_ros.training.detector.layouts import offer_pieces
from mmmot_ros.training.detector.pasting import paste, view_scene
from mmmot_ros.training.detector.scans import Scan

SIDE = 72  # cells
_HALF = SIDE * CELL / 2
_UNTOUCHED = 0.6  # of simulated crops: pasted pieces keep the look of the LiDAR that saw them
_BEAM_SPACING = math.radians(0.42)


class Crop(NamedTuple):
    """One training sample."""

    cells: Cells
    boxes: Array
    classes: Array

    @property
    def corner(self) -> Array:
        """Flat x and y of the grid's corner."""
        return np.array(self.cells.grid[:2])


class Backdrop:
    """A scan, with what drawing crops from it needs."""

    def __init__(self, rng: np.random.Generator, scan: Scan) -> None:
        self.scan = scan
        self.pixels, self.depth, self.blocked = view_scene(scan.points, scan.sensor_height)
        # One place for each square metre that the LiDAR reached, so crops do not crowd around it.
        tiles = np.floor(scan.points[:, 0]) * 1000 + np.floor(scan.points[:, 1])
        places = scan.points[np.unique(tiles, return_index=True)[1], :2]
        distances = np.hypot(places[:, 0], places[:, 1])
        self.places = places[
            distances <= np.maximum(rng.normal(42, 7, len(places)), distances.min())
        ]


class CropSampler:
    """Pastes objects into a random part of a random scan, then distorts and thins it."""

    def __init__(self, backdrops: Sequence[Backdrop], weights: Array, bank: Bank) -> None:
        self._backdrops, self._bank = backdrops, bank
        self._cumulative = np.cumsum(weights) / np.sum(weights)

    def __len__(self) -> int:
        return len(self._backdrops)

    def draw(self, rng: np.random.Generator) -> Crop:
        """Return a new crop."""
        backdrop = self._backdrops[int(np.searchsorted(self._cumulative, rng.random()))]
        centre = backdrop.places[rng.integers(len(backdrop.places))] + rng.normal(0, 3, 2)
        points, owners, boxes, classes = self._with_pieces(rng, backdrop, centre)

        turn = (
            rng.uniform(0, 2 * np.pi)
            if rng.random() < 0.6
            else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)
        )
        mirror = rng.choice([-1.0, 1.0])
        scale = rng.uniform(0.95, 1.07)
        cos, sin = math.cos(turn), math.sin(turn)
        matrix = scale * np.array([[cos, -sin * mirror], [sin, cos * mirror]])
        centre = matrix @ centre
        # Imitate errors of the ground estimate, which grow with range.
        slope = rng.normal(0, 0.005, 2)
        tilt = np.array(
            [*slope, rng.normal(0, 0.03 + 0.002 * math.hypot(*centre)) - slope @ centre]
        )
        beams = rng.choice([1, 2, 3, 4], p=[0.62, 0.22, 0.1, 0.06])
        kept = rng.random(len(points)) < (1.0 if rng.random() < 0.6 else rng.uniform(0.45, 1.0))
        background_height = rng.uniform(0.75, 1.25) if rng.random() < 0.6 else 1.0
        flat, counts = _distort(
            points,
            owners,
            kept,
            len(boxes),
            matrix,
            tilt,
            scale,
            background_height,
            int(beams),
            rng.uniform(0, 4),
        )
        boxes[:, :2] = boxes[:, :2] @ matrix.T
        boxes[:, 2:6] *= scale
        boxes[:, 2] += boxes[:, :2] @ tilt[:2] + tilt[2]
        boxes[:, 6] = turn + mirror * boxes[:, 6]
        wanted = (
            (classes != CLUTTER)
            & (counts >= 2)
            & (np.abs(boxes[:, :2] - centre).max(1) < _HALF + 4)
        )
        corner = centre - _HALF
        cells = make_cells(CPU, flat, FLAT, NO_FLAKES, (corner[0], corner[1], SIDE))
        return Crop(cells, boxes[wanted], classes[wanted])

    def _with_pieces(
        self, rng: np.random.Generator, backdrop: Backdrop, centre: Array
    ) -> tuple[Array, Array, Array, Array]:
        bank, scan = self._bank, backdrop.scan
        pieces, changes = offer_pieces(rng, bank, centre, _HALF)
        if scan.simulated and rng.random() < _UNTOUCHED:
            pieces, changes = pieces[:0], changes[:0]
        near = _within(scan.points, centre[0], centre[1], 1.5 * _HALF)
        scene = (
            scan.points[near],
            scan.owners[near],
            backdrop.pixels[near],
            scan.boxes,
            scan.sensor_height,
        )
        points, owners, boxes, used = paste(
            scene,
            (backdrop.depth, backdrop.blocked),
            (bank.points, bank.starts, bank.boxes),
            pieces,
            changes,
        )
        return points, owners, boxes, np.concatenate([scan.classes, bank.kinds[used]])


@compiled
def _within(points: Array, x: float, y: float, radius: float) -> Array:
    near = np.empty(len(points), np.int64)
    count = 0
    for n in range(len(points)):
        near[count] = n
        count += (points[n, 0] - x) ** 2 + (points[n, 1] - y) ** 2 < radius**2
    return near[:count]


@compiled
def _distort(
    points: Array,
    owners: Array,
    kept: Array,
    box_count: int,
    matrix: Array,
    tilt: Array,
    scale: float,
    background_height: float,
    beams: int,
    phase: float,
) -> tuple[Array, Array]:
    """Keep one beam in `beams`, and move the points. Also returns the points left in each box."""
    flat = np.empty((len(points), 3), np.float32)
    counts = np.zeros(box_count, np.int64)
    count = 0
    for n in range(len(points)):
        if kept[n] and int(points[n, 3] / _BEAM_SPACING + phase + 600) % beams == 0:
            x = matrix[0, 0] * points[n, 0] + matrix[0, 1] * points[n, 1]
            y = matrix[1, 0] * points[n, 0] + matrix[1, 1] * points[n, 1]
            z = points[n, 2] * (scale if owners[n] >= 0 else background_height)
            flat[count, 0] = x
            flat[count, 1] = y
            flat[count, 2] = z + tilt[0] * x + tilt[1] * y + tilt[2]
            count += 1
            if owners[n] >= 0 and z > ABOVE_GROUND:
                counts[owners[n]] += 1
    return flat[:count], counts
