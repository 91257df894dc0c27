"""Train the LiDAR detector."""

from collections import Counter
from collections.abc import Iterable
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
from mmmot_ros.training.detector.checkpoints import Checkpoint
from mmmot_ros.training.detector.crops import CropSampler
from mmmot_ros.training.detector.losses import detector_losses
from mmmot_ros.training.detector.optimiser import Optimiser
from mmmot_ros.training.detector.scans import Scan, prepare_scan, simulated_scans

STEPS = 26_000
CHECKPOINT_STEPS = 250
_BATCH, _RATE, _TUNING_RATE = 16, 4e-3, 1e-3
_SIMULATED_SHARE = 0.16  # of the crops
_STEPS_PER_SCAN = 12.8  # of simulated crops, for each scan that is simulated


def train_detector(
    drives: Iterable[Drive] | None,
    cutouts: Iterable[Cutout],
    out: Path,
    device: Device,
    steps: int,
    seed: int,
    start: Path | None,
) -> dict[str, float]:
    """Train from scratch or from the model `start`, and write `out`. Returns the last losses.

    Without drives, it trains on simulated streets alone.
    """
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    networks = DetectorNetworks() if start is None else load_detector(start)[0]
    share = _SIMULATED_SHARE if drives is not None else 1.0
    sampler = make_sampler(rng, drives, cutouts, 1 + int(share * steps / _STEPS_PER_SCAN))
    networks.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # A short run must not stray further from its start than it can recover from.
    rate = _RATE if start is None else min(max(_RATE * steps / 40_000, _TUNING_RATE), _RATE)
    optimiser = Optimiser(networks, steps, rate=rate, decay=0.08)
    origin = start.name if start else "scratch"
    run = f"{steps} steps, seed {seed}, {len(sampler)} scans, from {origin}"
    checkpoint = Checkpoint(out, run, networks, optimiser, rng)
    checkpoint.restore()
    totals: Counter[str] = Counter()
    with tqdm(
        desc="training", total=steps, initial=optimiser.step, unit="step", mininterval=5
    ) as progress:
        while optimiser.step < steps:
            crops = [sampler.draw() for _ in range(_BATCH)]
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
    rng: np.random.Generator,
    drives: Iterable[Drive] | None,
    cutouts: Iterable[Cutout],
    simulated: int,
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
    weights += [total / simulated] * simulated
    for number, scan in enumerate(
        tqdm(simulated_scans(rng, simulated), "simulating", simulated, unit="scan")
    ):
        scans.append(scan)
        pieces += scan_pieces(scan, 0.15, clutter=number % 4 == 0)
    return CropSampler(rng, scans, np.array(weights), Bank(pieces))
