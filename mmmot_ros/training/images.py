"""Adapt the pretrained image network to small crops of road users."""

import re

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional
from tqdm import trange

from mmmot_ros.errors import ModelError, optional_import
from mmmot_ros.fusion.images import IMAGE_FEATURES, ImageNetwork
from mmmot_ros.networks.device import Device
from mmmot_ros.training.patches import Patches

BACKBONE = "timm/resnet18.a1_in1k"
_PAIRS, _BACKGROUND, _RATE, _TEMPERATURE = 16, 32, 1e-3, 0.15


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
    network = ImageNetwork()
    network.load_state_dict(weights)
    return network


def adapt_images(network: ImageNetwork, patches: Patches, device: Device, steps: int) -> float:
    """Teach the last two stages to name a crop, and to know an object again. Returns the loss."""
    head = nn.Linear(IMAGE_FEATURES, 3 + 64).to(device.torch)
    network.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.eval().requires_grad_(False)
    trained = network.blocks[2:].train().requires_grad_(True)
    optimiser = torch.optim.AdamW([*trained.parameters(), *head.parameters()], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps + 2, pct_start=0.1)
    partners, mean = torch.arange(2 * _PAIRS, device=device.torch) ^ 1, 0.0
    for step in trange(steps, desc="adapting the image network", unit="step", mininterval=5):
        crops, kinds = map(device.put, patches.draw(_PAIRS, _BACKGROUND))
        with torch.autocast(device.torch.type, torch.bfloat16, device.dtype != torch.float32):
            (features,) = network(crops)
        out = head(functional.layer_norm(features, (IMAGE_FEATURES,)))
        looks = functional.normalize(out[: 2 * _PAIRS, 3:])
        alike = (looks @ looks.T / _TEMPERATURE).fill_diagonal_(-1e3)
        loss = functional.cross_entropy(out[:, :3], kinds, label_smoothing=0.05)
        loss = loss + 0.3 * functional.cross_entropy(alike, partners)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        mean += (loss.item() - mean) / min(step + 1, 50)
    network.eval().cpu()
    return mean
