"""Search a cloud with both networks: step by step from the CPU, or in one go on a GPU."""

import logging
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from mmmot_ros.arrays import Array
from mmmot_ros.detection.cells import Cells, Grid, make_cells
from mmmot_ros.detection.coding import decode_boxes
from mmmot_ros.detection.flakes import NO_FLAKES, flake_limits
from mmmot_ros.detection.gpu import Gpu
from mmmot_ros.detection.levelling import Ground, find_ground
from mmmot_ros.detection.machine import CPU, Buffer, Machine
from mmmot_ros.detection.stages import STRONGEST
from mmmot_ros.detection.views import view_boxes
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.stages import Port, Run, Stage

_PEAK_LOGIT = -2.4
_FEWEST_POINTS, _USUAL_POINTS = 2**15, 2**19


class Candidates(NamedTuple):
    """What the networks say of each peak, strongest first."""

    peaks: Buffer
    first_logits: Buffer
    features: Buffer
    proposals: Buffer
    mirrors: Buffer
    counts: Buffer
    corrections: Buffer
    forward: Buffer
    second_logits: Buffer
    label_logits: Buffer


def _refined(machine: Machine, refine: Run, cells: Cells, *proposed: Buffer) -> Candidates:
    peaks, logits, codes, features = proposed
    proposals = decode_boxes(machine, codes, peaks, cells.grid[:2])
    views = view_boxes(machine, cells, proposals)
    verdicts = (part[: len(peaks)] for part in refine(views.points, views.context))
    return Candidates(peaks, logits, features, proposals, views.mirrors, views.counts, *verdicts)


def _strong(logits: Array) -> slice:
    return slice(int((logits > _PEAK_LOGIT).sum()))


class Search:
    """Runs the kernels on the CPU, and the networks on occupied cells and strong peaks alone."""

    def __init__(self, stages: tuple[Stage, Stage], grid: Grid, device: Device) -> None:
        self._stages, self._grid = stages, grid
        self._propose, self._refine = map(device.prepare, stages)

    def rehearse(self) -> None:
        """Run the networks at every usual size."""
        for stage, run in zip(self._stages, (self._propose, self._refine), strict=True):
            stage.rehearse(run)

    def _cells(self, points: Array, ground: Ground) -> Cells:
        return make_cells(CPU, points, ground, flake_limits(points, ground), self._grid)

    def candidates(self, points: Array, ground: Ground) -> Candidates:
        """Return the peaks that are worth a look."""
        cells = self._cells(points, ground)
        proposed = self._propose(cells.features, cells.indices, STRONGEST)
        strong = _strong(proposed[1])
        return _refined(CPU, self._refine, cells, *(part[strong] for part in proposed))

    def features(self, points: Array, ground: Ground, places: Array) -> Array:
        """Return the bird's-eye features at MAX_PEAKS rows of row, column and 0."""
        cells = self._cells(points, ground)
        return self._propose(cells.features, cells.indices, places)[-1]


class _Whole(nn.Module):
    def __init__(self, stages: tuple[Stage, Stage], grid: Grid) -> None:
        super().__init__()
        self.propose, self.refine, self._grid = stages[0].network, stages[1].network, grid

    def forward(
        self, points: Tensor, from_sensor: Buffer, surface: Buffer, limits: Tensor, places: Tensor
    ) -> Candidates:
        gpu = Gpu(points.device)
        cells = make_cells(gpu, points, Ground(from_sensor, surface), limits, self._grid)
        return _refined(
            gpu, self.refine, cells, *self.propose(cells.features, cells.indices, places)
        )


def whole_stage(stages: tuple[Stage, Stage], grid: Grid) -> Stage:
    """Return the stage that goes from a cloud and its ground to every peak's `Candidates`."""
    nothing = np.zeros((_FEWEST_POINTS, 3), np.float32)  # zeros are missing returns
    ground = find_ground(nothing, np.eye(4), -grid[0])
    inputs = (
        Port("points", nothing, _USUAL_POINTS, blank=True),
        Port("from_sensor", ground.from_sensor),
        Port("surface", ground.surface),
        Port("limits", NO_FLAKES),
        Port("places", STRONGEST),
    )
    return Stage("search", _Whole(stages, grid), inputs, Candidates._fields, stages[0].digest)


class WholeSearch:
    """Gives a `whole_stage` the raw cloud: one upload, one CUDA graph and one download."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def rehearse(self) -> None:
        """Do nothing, since capturing the graphs has run every usual size."""

    def _every(self, points: Array, ground: Ground, places: Array) -> Candidates:
        limits = flake_limits(points, ground)
        return Candidates(*self._run(points, ground.from_sensor, ground.surface, limits, places))

    def candidates(self, points: Array, ground: Ground) -> Candidates:
        """Return the peaks that are worth a look."""
        every = self._every(points, ground, STRONGEST)
        strong = _strong(every.first_logits)
        return Candidates(*(part[strong] for part in every))

    def features(self, points: Array, ground: Ground, places: Array) -> Array:
        """Return the bird's-eye features at MAX_PEAKS rows of row, column and 0."""
        return self._every(points, ground, places).features


def open_search(stages: tuple[Stage, Stage], grid: Grid, device: Device) -> Search | WholeSearch:
    """Return the fastest search that a device can run."""
    if device.captures:
        try:
            return WholeSearch(device.prepare(whole_stage(stages, grid)))
        except Exception as error:  # a missing or mismatched CUDA toolkit raises many kinds
            logging.getLogger("mmmot_ros").warning(
                "clouds are prepared on the CPU, since Numba cannot use the GPU (%s); "
                "`pip install 'numba-cuda[cu12]'`, or [cu13], saves a few milliseconds a frame",
                str(error).strip().partition("\n")[0],
            )
    return Search(stages, grid, device)
