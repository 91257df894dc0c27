"""Train the fusion heads on what a trained detector finds in labelled drives."""

import copy
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.detection.detector import Detector
from mmmot_ros.errors import InputError, ModelError, optional_import
from mmmot_ros.fusion.images import ImageNetwork
from mmmot_ros.fusion.network import FusionHeads, FusionNetworks
from mmmot_ros.simulation.drive import simulate_drive
from mmmot_ros.training.fusion_samples import Samples, collect_samples
from mmmot_ros.training.optimiser import Optimiser
from mmmot_ros.weights import load_weights, save_weights

STEPS = 1500
_BATCH = 256
_BACKBONE = "timm/resnet18.a1_in1k"
_STEPS_PER_SIMULATED_DRIVE, _SIMULATED_FRAMES = 150, 6


def pretrained_images() -> ImageNetwork:
    """Return the image network with ImageNet weights from the Hugging Face hub."""
    hub = optional_import("huggingface_hub", "training the fusion")
    names = {
        r"^conv1": "stem.0",
        r"^bn1": "stem.1",
        r"conv1": "first.0",
        r"bn1": "first.1",
        r"conv2": "second.0",
        r"bn2": "second.1",
        r"downsample": "shortcut",
    }
    try:
        file = hub.hf_hub_download(_BACKBONE, "model.safetensors")
    except Exception as error:  # the hub's client raises many kinds
        advice = "use --start shipped instead"
        raise ModelError(f"cannot download {_BACKBONE} ({error}); {advice}") from error
    weights = {}
    for name, tensor in load_file(file).items():
        if not name.startswith(("layer4", "fc")):
            name = re.sub(
                r"layer(\d)\.(\d)",
                lambda match: f"blocks.{2 * int(match[1]) - 2 + int(match[2])}",
                name,
            )
            for old, new in names.items():
                name = re.sub(old, new, name)
            weights[name] = tensor
    network = ImageNetwork()
    network.load_state_dict(weights)
    return network


def train_fusion(
    drives: Iterable[Drive], out: Path, config: Config, steps: int, seed: int, start: Path | None
) -> dict[str, float]:
    """Train the heads on a frozen image network, writing both to `out`. Returns the last losses.

    Training goes on from the model `start` if there is one.
    """
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    detector, networks = Detector(config), FusionNetworks()
    if start is not None:
        load_weights(networks, "fusion", start)
    else:
        networks.images = pretrained_images()
    frozen = copy.deepcopy(networks.images)
    detector.device.freeze(frozen)
    simulated = (
        simulate_drive(rng, _SIMULATED_FRAMES, 0.3)
        for _ in range(steps // _STEPS_PER_SIMULATED_DRIVE)
    )
    samples = collect_samples(
        rng, tqdm([*drives, *simulated], "detecting", unit=" drives"), detector, frozen
    )
    if not samples.imaged.any() or not len(samples.pairs):
        raise InputError(
            "the inputs need camera images, and labelled objects in consecutive frames"
        )
    losses = fit_heads(rng, networks.heads, samples, steps)
    save_weights(
        networks,
        "fusion",
        out,
        {
            "steps": str(steps),
            "seed": str(seed),
            "backbone": _BACKBONE,
            "detector": detector.digest,
        },
    )
    return losses


def fit_heads(
    rng: np.random.Generator, heads: FusionHeads, samples: Samples, steps: int
) -> dict[str, float]:
    """Train the feature distance and birth together. The heads are small, so this uses the CPU."""

    def fuse(rows: Array, shown: Array) -> tuple[Tensor, Tensor]:
        own = np.flatnonzero(shown & samples.imaged[rows])
        bev = torch.from_numpy(samples.bev[rows]).float()
        # The detector knows its training scans too well. Noise leaves the camera something to add.
        bev = bev + torch.randn_like(bev) * bev.std(1, keepdim=True) * 2 * torch.rand(len(rows), 1)
        return heads.fuse(
            bev, torch.from_numpy(samples.images[rows[own]]).float(), torch.from_numpy(own)
        )

    optimiser, bce = (
        Optimiser(heads, steps, rate=2e-3, decay=0.3),
        functional.binary_cross_entropy_with_logits,
    )
    chances = samples.weights * samples.imaged
    births = rng.choice(len(chances), (steps, _BATCH), p=chances / chances.sum())
    for rows in tqdm(births, "training", unit="step"):
        vehicle, real = (
            torch.from_numpy(column[rows]).float() for column in (samples.vehicle, samples.real)
        )
        lidar, fused = fuse(rows, np.ones(_BATCH, bool))
        birth = bce(heads.birth(lidar, vehicle), real) + bce(heads.birth(fused, vehicle), real)
        first, second, differ = samples.pairs[rng.integers(len(samples.pairs), size=_BATCH)].T
        shown = rng.random(_BATCH) < 0.8  # a camera may fail, or an object may leave its view
        features = [fuse(rows, shown ^ (rng.random(_BATCH) < 0.1))[1] for rows in (first, second)]
        distance = bce(heads.distance(*features), torch.from_numpy(differ).float())
        optimiser.minimise(birth + distance)
    heads.eval()
    return {"birth": round(birth.item() / 2, 3), "distance": round(distance.item(), 3)}
