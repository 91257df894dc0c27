"""Translate between flat boxes and the numbers that the networks predict."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import CELL
from mmmot_ros.detection.machine import Buffer, Machine

_TYPICAL_SIZES = np.array([[4.2, 1.75, 1.6], [0.8, 0.65, 1.75], [1.75, 0.6, 1.7]])  # by group


def encode_boxes(boxes: Array, peaks: Array, corners: Array) -> Array:
    """Code boxes as seen from (row, column, group) on grids with the given corners."""
    typical = _TYPICAL_SIZES[peaks[:, 2]]
    return np.column_stack(
        [
            boxes[:, :2] - corners - (peaks[:, 1::-1] + 0.5) * CELL,
            boxes[:, 2] - typical[:, 2] / 2,
            np.log(boxes[:, 3:6] / typical),
            np.sin(2 * boxes[:, 6]),
            np.cos(2 * boxes[:, 6]),
        ]
    )


def decode_boxes(
    machine: Machine, codes: Buffer, peaks: Buffer, corner: tuple[float, float]
) -> Buffer:
    """Undo `encode_boxes`. The heading is known only up to a half turn."""
    boxes = machine.zeros((len(peaks), 7), "float64")
    machine.run(_decode, len(peaks), codes, peaks, corner, boxes)
    return boxes


@compiled
def _decode(
    first: int, step: int, codes: Array, peaks: Array, corner: tuple[float, float], boxes: Array
) -> None:
    for n in range(first, len(peaks), step):
        row, column, group = peaks[n]
        boxes[n, 0] = codes[n, 0] + corner[0] + (column + 0.5) * CELL
        boxes[n, 1] = codes[n, 1] + corner[1] + (row + 0.5) * CELL
        boxes[n, 2] = codes[n, 2] + _TYPICAL_SIZES[group, 2] / 2
        for i in range(3):
            growth = math.exp(min(max(codes[n, 3 + i], -1.5), 1.6))
            boxes[n, 3 + i] = growth * _TYPICAL_SIZES[group, i]
        boxes[n, 6] = math.atan2(codes[n, 6], codes[n, 7]) / 2


def encode_corrections(proposals: Array, mirrors: Array, boxes: Array) -> tuple[Array, Array]:
    """Code the change from proposals to boxes in mirrored axes, and whether each box faces +x."""
    dx, dy, dz = (boxes[:, :3] - proposals[:, :3]).T
    cos, sin = np.cos(proposals[:, 6]), np.sin(proposals[:, 6])
    turn = boxes[:, 6] - proposals[:, 6]
    codes = np.column_stack(
        [
            (cos * dx + sin * dy) * mirrors[:, 0],
            (cos * dy - sin * dx) * mirrors[:, 1],
            dz,
            np.log(boxes[:, 3:6] / proposals[:, 3:6]),
            ((turn + np.pi / 2) % np.pi - np.pi / 2) * mirrors.prod(1),
        ]
    )
    return codes, np.cos(turn) * mirrors[:, 0] > 0


@compiled
def apply_corrections(proposals: Array, mirrors: Array, codes: Array, forward: Array) -> Array:
    """Undo `encode_corrections`."""
    boxes = proposals.copy()
    for n in range(len(boxes)):
        along, across = codes[n, 0] * mirrors[n, 0], codes[n, 1] * mirrors[n, 1]
        cos, sin = math.cos(proposals[n, 6]), math.sin(proposals[n, 6])
        boxes[n, 0] += cos * along - sin * across
        boxes[n, 1] += sin * along + cos * across
        boxes[n, 2] += codes[n, 2]
        for i in range(3, 6):
            boxes[n, i] *= math.exp(min(max(codes[n, i], -1.0), 1.0))
        reverse = forward[n] != (mirrors[n, 0] > 0)
        boxes[n, 6] += codes[n, 6] * mirrors[n, 0] * mirrors[n, 1] + math.pi * reverse
    return boxes
