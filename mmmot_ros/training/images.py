"""Adapt the pretrained image network to small crops of road users."""

import re

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.errors import ModelError, optional_import
from mmmot_ros.fusion.images import IMAGE_FEATURES, ImageNetwork
from mmmot_ros.fusion.regions import CROP
from mmmot_ros.networks.device import Device
from mmmot_ros.training.descent import descend
from mmmot_ros.training.patches import Patches
from mmmot_ros.training.pictures import BACKGROUND
from mmmot_ros.training.spoiling import spoiled

BACKBONE = "timm/resnet18.a1_in1k"
_PAIRS, _BACKGROUND, _RATE, _TEMPERATURE = 16, 32, 1e-3, 0.15


def pretrained_images(blocks: int = 6) -> ImageNetwork:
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
        file = hub.hf_hub_download(BACKBONE, "model.safetensors")
    except Exception as error:  # the hub's client raises many kinds
        advice = "use --start shipped instead"
        raise ModelError(f"cannot download {BACKBONE} ({error}); {advice}") from error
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
    network = ImageNetwork(blocks)
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network


def _batch(rng: np.random.Generator, patches: Patches) -> tuple[Array, Array]:
    """Return crops and their kinds: two views each of some objects, then background."""
    pairs, size = patches.pairs(_PAIRS), (CROP, CROP)
    crops = [patches.shaken(patch, pair.light, size) for pair in pairs for patch in pair.patches]
    crops += [patches.shaken(own, patches.light(), size) for own in patches.background(_BACKGROUND)]
    kinds = np.repeat([pair.kind for pair in pairs], 2)
    kinds = np.pad(kinds, (0, len(crops) - len(kinds)), constant_values=BACKGROUND)
    return spoiled(rng, np.array(crops)), kinds


def adapt_images(
    rng: np.random.Generator, network: ImageNetwork, patches: Patches, device: Device, steps: int
) -> float:
    """Teach the last two stages to name a crop, and to know an object again. Returns the loss."""
    head = nn.Linear(IMAGE_FEATURES, 3 + 64).to(device.torch)
    network.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]
    partners = torch.arange(2 * _PAIRS, device=device.torch) ^ 1

    def loss() -> Tensor:
        crops, kinds = map(device.put, _batch(rng, patches))
        with device.mixed_precision():
            (features,) = network(crops)
        out = head(functional.layer_norm(features, (IMAGE_FEATURES,)))
        looks = functional.normalize(out[: 2 * _PAIRS, 3:])
        alike = (looks @ looks.T / _TEMPERATURE).fill_diagonal_(-1e3)
        named = functional.cross_entropy(out[:, :3], kinds, label_smoothing=0.05)
        return named + 0.3 * functional.cross_entropy(alike, partners)

    mean = descend("image network", network, [network.blocks[2:], head], loss, steps, _RATE)
    network.cpu()
    return mean
