"""Train the LiDAR detector."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from mmmot_ros.datasets.labelled import Cutout, Drive
from mmmot_ros.detection.network import DetectorNetworks, load_detector
from mmmot_ros.errors import InputError
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.weights import save_weights
from mmmot_ros.training.detector.bank import Bank, Piece, cutout_pieces, scan_pieces
from mmmot_ros.training.detector.batches import Batch, made_ahead, stacked
from mmmot_ros.training.detector.checkpoints import Checkpoint
from mmmot_ros.training.detector.crops import Backdrop, CropSampler
from mmmot_ros.training.detector.losses import detector_losses
from mmmot_ros.training.detector.optimiser import Optimiser
from mmmot_ros.training.detector.scans import Scan, prepare_scan
from mmmot_ros.training.detector.simulated import SCANS_OF_A_PLACE, simulated_place

STEPS, BATCH = 26_000, 16
CHECKPOINT_STEPS = 250
_RATE, _TUNING_RATE = 4e-3, 1e-3
_SIMULATED_SHARE = 0.3  # of the crops
_CROPS_PER_PLACE, _MOST_PLACES = 700, 500  # that are simulated; those take about 7 GB


def train_detector(
    drives: Iterable[Drive] | None,
    cutouts: Iterable[Cutout],
    out: Path,
    device: Device,
    steps: int,
    seed: int,
    start: Path | None,
    batch: int = BATCH,
) -> dict[str, float]:
    """Train from scratch or from the model `start`, and write `out`. Returns the last losses.

    Without drives, it trains on simulated streets alone.
    """
    torch.manual_seed(seed)
    networks = DetectorNetworks() if start is None else load_detector(start)[0]
    share = _SIMULATED_SHARE if drives is not None else 1.0
    places = min(1 + int(share * steps * batch / _CROPS_PER_PLACE), _MOST_PLACES)
    # A CPU needs its cores for the networks, while a GPU would wait for one core's crops.
    workers = torch.get_num_threads() - 1 if device.torch.type == "cuda" else 0
    sampler = make_sampler(seed, drives, cutouts, places, workers)
    networks.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # A short run must not stray further from its start than it can recover from.
    rate = (
        _RATE if start is None else min(max(_RATE * steps * batch / 640_000, _TUNING_RATE), _RATE)
    )
    optimiser = Optimiser(networks, steps, rate=rate, decay=0.08)
    origin = start.name if start else "scratch"
    run = f"{steps} steps of {batch}, seed {seed}, {len(sampler)} scans, from {origin}"
    checkpoint = Checkpoint(out, run, networks, optimiser)
    checkpoint.restore()

    def draw(rng: np.random.Generator) -> Batch:
        return stacked([sampler.draw(rng) for _ in range(batch)])

    draw(np.random.default_rng(seed))  # compiles once, before the workers start
    totals: Counter[str] = Counter()
    with tqdm(
        desc="training", total=steps, initial=optimiser.step, unit="step", mininterval=5
    ) as progress:
        for tensors in made_ahead(draw, (seed, 1), range(optimiser.step, steps), workers):
            rng = np.random.default_rng([seed, 2, optimiser.step])
            crops = Batch(*map(np.asarray, tensors))
            with device.mixed_precision():
                losses = detector_losses(networks, crops, rng, device.torch)
            optimiser.minimise(torch.stack(list(losses.values())).sum())
            totals.update({"steps": 1} | {name: loss.item() for name, loss in losses.items()})
            means = {name: round(totals[name] / totals["steps"], 3) for name in losses}
            progress.update()
            if optimiser.step % CHECKPOINT_STEPS == 0 and optimiser.step < steps:
                progress.set_postfix(means)
                totals.clear()
                checkpoint.save()
    save_weights(networks, "detector", out, {"steps": str(steps), "seed": str(seed)})
    checkpoint.path.unlink(missing_ok=True)
    return means


def make_sampler(
    seed: int,
    drives: Iterable[Drive] | None,
    cutouts: Iterable[Cutout],
    places: int,
    workers: int = 0,
) -> CropSampler:
    """Read the data, simulate some more, and weigh every scan by how much it adds."""
    scans: list[Scan] = []
    weights: list[float] = []
    pieces: list[Piece] = []
    for drive in tqdm(drives or (), "reading", unit=" drives"):
        prepared = (prepare_scan(*pair) for pair in drive if pair[0].points is not None)
        own = [scan for scan in prepared if len(scan.points)]
        for number, scan in enumerate(own):
            # Consecutive scans repeat each other: a drive counts as the square root of its length.
            weights.append(scan.coverage / len(own) ** 0.5)
            pieces += scan_pieces(scan, 0.7, clutter=number % 8 == 0)
        scans += own
    if drives is not None and not any(len(scan.boxes) for scan in scans):
        raise InputError(
            "the inputs hold no scan with a labelled car, truck, bus, pedestrian or cyclist"
        )
    pieces += [piece for cutout in cutouts for piece in cutout_pieces(cutout)]
    total = sum(weights) * _SIMULATED_SHARE / (1 - _SIMULATED_SHARE) or 1.0
    weights += [total / (places * SCANS_OF_A_PLACE)] * (places * SCANS_OF_A_PLACE)
    rng = np.random.default_rng(seed)
    backdrops = [Backdrop(rng, scan) for scan in scans]
    simulated = made_ahead(_simulate, (seed, 0), range(places), workers)
    for place in tqdm(simulated, "simulating", places, unit=" places"):
        backdrops += place.backdrops
        pieces += place.pieces
    return CropSampler(backdrops, np.array(weights), Bank(pieces))


@dataclass
class _Place:
    backdrops: list[Backdrop]
    pieces: list[Piece]


def _simulate(rng: np.random.Generator) -> _Place:
    scans = simulated_place(rng)
    return _Place(
        [Backdrop(rng, scan) for scan in scans], list(scan_pieces(scans[0], 0.15, clutter=True))
    )
