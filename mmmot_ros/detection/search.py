"""Search a cloud with both networks: step by step from the CPU, or in one go on a GPU."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.cells import CELL, Cells, Grid, make_cells
from mmmot_ros.detection.coding import decode_boxes
from mmmot_ros.detection.flakes import ray_counts
from mmmot_ros.detection.gpu import Gpu
from mmmot_ros.detection.levelling import Ground, fit_ground
from mmmot_ros.detection.machine import CPU, Buffer, Machine
from mmmot_ros.detection.returns import find_returns
from mmmot_ros.detection.stages import MAX_PEAKS
from mmmot_ros.detection.views import view_boxes
from mmmot_ros.geometry.poses import transform_point
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.stages import Port, Run, Stage

_PEAK_LOGIT = -2.4
_FEWEST_POINTS, _USUAL_POINTS = 2**15, 2**19
_NO_SPOTS = np.full((MAX_PEAKS, 3), np.nan)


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


def _proposed(
    machine: Machine, propose: Run, grid: Grid, points: Buffer, mount: Buffer, spots: Buffer
) -> tuple[Ground, Cells, Sequence[Buffer]]:
    """Run the first stage. It describes the strongest peaks, or else the spots that are not NaN."""
    returns = find_returns(machine, points)
    ground = fit_ground(machine, returns, mount, -grid[0])
    cells = make_cells(machine, points, ground, ray_counts(machine, returns, ground), grid)
    places = machine.zeros((MAX_PEAKS, 3), "int64")
    machine.run(_place, MAX_PEAKS, spots, ground.from_sensor, grid, places)
    return ground, cells, propose(cells.features, cells.indices, places)


@compiled
def _place(first: int, step: int, spots: Array, pose: Array, grid: Grid, places: Array) -> None:
    for n in range(first, len(spots), step):
        x, y, _ = transform_point(pose, spots[n, 0], spots[n, 1], spots[n, 2])
        if math.isnan(x):
            places[n, 0] = places[n, 1] = places[n, 2] = -1
        else:
            places[n, 0] = int(min(max((y - grid[1]) / CELL, 0.0), grid[2] - 1.0))
            places[n, 1] = int(min(max((x - grid[0]) / CELL, 0.0), grid[2] - 1.0))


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

    def candidates(self, points: Array, mount: Array) -> tuple[Ground, Candidates]:
        """Return the ground, and the peaks that are worth a look."""
        ground, cells, proposed = _proposed(
            CPU, self._propose, self._grid, points, mount, _NO_SPOTS
        )
        strong = _strong(proposed[1])
        return ground, _refined(CPU, self._refine, cells, *(part[strong] for part in proposed))

    def features(self, points: Array, mount: Array, spots: Array) -> Array:
        """Return the bird's-eye features at MAX_PEAKS positions in the sensor's frame."""
        return _proposed(CPU, self._propose, self._grid, points, mount, spots)[2][-1]


class _Whole(nn.Module):
    def __init__(self, stages: tuple[Stage, Stage], grid: Grid) -> None:
        super().__init__()
        self.propose, self.refine, self._grid = stages[0].network, stages[1].network, grid

    def forward(self, points: Tensor, mount: Tensor, spots: Tensor) -> tuple[Tensor, ...]:
        gpu = Gpu(points.device)
        ground, cells, proposed = _proposed(gpu, self.propose, self._grid, points, mount, spots)
        return *ground, *_refined(gpu, self.refine, cells, *proposed)


def whole_stage(stages: tuple[Stage, Stage], grid: Grid) -> Stage:
    """Return the stage that goes from a cloud to its `Ground` and every peak's `Candidates`."""
    nothing = np.zeros((_FEWEST_POINTS, 3), np.float32)  # zeros are missing returns
    inputs = (
        Port("points", nothing, _USUAL_POINTS, blank=True),
        Port("mount", np.eye(4)),
        Port("spots", _NO_SPOTS),
    )
    outputs = Ground._fields + Candidates._fields
    return Stage("search", _Whole(stages, grid), inputs, outputs, stages[0].digest)


class WholeSearch:
    """Gives a `whole_stage` the raw cloud: one upload, one CUDA graph and one download."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def rehearse(self) -> None:
        """Do nothing, since capturing the graphs has run every usual size."""

    def candidates(self, points: Array, mount: Array) -> tuple[Ground, Candidates]:
        """Return the ground, and the peaks that are worth a look."""
        from_sensor, surface, *every = self._run(points, mount, _NO_SPOTS)
        strong = _strong(every[1])
        return Ground(from_sensor, surface), Candidates(*(part[strong] for part in every))

    def features(self, points: Array, mount: Array, spots: Array) -> Array:
        """Return the bird's-eye features at MAX_PEAKS positions in the sensor's frame."""
        return Candidates(*self._run(points, mount, spots)[2:]).features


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
