"""Train the fusion: first the image network, then the heads on what the detector finds."""

import copy
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from mmmot_ros.config import Config
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.detection.finder import Finder
from mmmot_ros.errors import InputError
from mmmot_ros.fusion.images import Describer
from mmmot_ros.fusion.model import FusionModel
from mmmot_ros.fusion.network import FusionHeads, Sizes
from mmmot_ros.networks.device import Device
from mmmot_ros.simulation.drive import simulate_drive
from mmmot_ros.training.fusion.heads import fit_heads
from mmmot_ros.training.fusion.samples import collect_samples
from mmmot_ros.training.images import BACKBONE, adapt_images, pretrained_images
from mmmot_ros.training.patches import Patches
from mmmot_ros.training.pictures import Picture, pictures_of

STEPS = 1500
_IMAGE_STEPS = 3  # for each step of the heads
_STEPS_PER_SIMULATED_DRIVE, _SIMULATED_FRAMES, _SIMULATED_WEIGHT = 150, 6, 0.5
_LACKING = "the inputs need camera images, and scans with labelled objects in consecutive frames"


def train_fusion(
    drives: Callable[[], Iterable[Drive]],
    pictures: Iterable[Iterable[Picture]],
    out: Path,
    config: Config,
    steps: int,
    seed: int,
    start: Path | None,
) -> dict[str, float]:
    """Train from the model `start`, or else from ImageNet's weights. Returns the last losses.

    `drives` is called twice. `pictures` are further sequences that have image labels alone.
    """
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    finder, device = Finder(config), Device(config)
    earlier = None if start is None else FusionModel.load(start)
    images = earlier.images if earlier else pretrained_images()
    losses = {}
    whole = earlier.whole_images if earlier else config.roi_align == "features"
    simulated = [
        list(simulate_drive(rng, _SIMULATED_FRAMES, 0.3))
        for _ in range(steps // _STEPS_PER_SIMULATED_DRIVE)
    ]

    def weighted() -> Iterator[tuple[Iterable[Picture], float]]:
        yield from ((pictures_of(drive), 1.0) for drive in drives())
        yield from ((own, 1.0) for own in pictures)
        yield from ((pictures_of(iter(drive)), _SIMULATED_WEIGHT) for drive in simulated)

    if not whole:  # on whole images the network stays frozen, as in the paper
        patches = Patches(rng, tqdm(weighted(), "cutting images", unit=" drives"))
        if not patches.identities:
            raise InputError(_LACKING)
        losses["images"] = adapt_images(rng, images, patches, device, _IMAGE_STEPS * steps)

    describer = Describer(copy.deepcopy(images), whole, device, "")
    every = tqdm([*drives(), *map(iter, simulated)], "detecting", unit=" drives")
    samples = collect_samples(rng, every, finder, describer, config)
    rows = samples.rows
    if not (rows.imaged.any() and rows.scanned.any() and len(samples.pairs)):
        raise InputError(_LACKING)
    widths = config.fused_width, config.camera_width, config.head_channels, config.head_width
    fits = earlier is not None and earlier.heads.sizes.bev == rows.bev.shape[1]
    heads = earlier.heads if earlier and fits else FusionHeads(Sizes(rows.bev.shape[1], *widths))
    losses |= fit_heads(rng, heads, samples, steps)
    notes = {"steps": str(steps), "seed": str(seed), "backbone": BACKBONE}
    FusionModel(images, heads, finder.digest, whole).save(out, notes)
    return losses
