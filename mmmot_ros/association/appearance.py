"""The image backbone that the cues share, with its embedding and its judge of crops."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import CHANNELS, COLUMNS, EMBEDDING, MAX_CROPS, ROWS, SIZE, stripes
from mmmot_ros.fusion.images import ImageNetwork
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.stages import Port, Run, Stage


def cosines_between(first: Array, second: Array) -> Array:
    """Compare all of two sets of embeddings. NumPy's threads would have to wait for torch's."""
    return torch.inner(torch.from_numpy(first), torch.from_numpy(second)).numpy()


class Appearance(nn.Module):
    """ResNet-18 up to its second stage."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ImageNetwork(blocks=4)
        self.narrow = nn.Sequential(
            nn.Conv2d(128, CHANNELS, 1, bias=False), nn.BatchNorm2d(CHANNELS)
        )
        self.embed = nn.Sequential(
            nn.Linear(4 * CHANNELS, EMBEDDING, bias=False), nn.BatchNorm1d(EMBEDDING)
        )
        self.quality = nn.Sequential(
            nn.Linear(ROWS * COLUMNS * CHANNELS, 16), nn.ReLU(), nn.Linear(16, 1)
        )

    def feature_map(self, crops: Tensor) -> Tensor:
        """Return (N, CHANNELS, rows, columns) for BGR crops of any size."""
        return self.narrow(self.backbone.feature_map(crops))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return feature maps, embeddings of unit length, and the logits of being a good crop."""
        maps = self.feature_map(crops)
        embeddings = functional.normalize(self.embed(stripes(maps)).float())
        return maps.float(), embeddings, self.quality(maps.flatten(1)).float()[:, 0]

    def prepared(self, device: Device) -> Run:
        """Return `forward` for arrays."""
        crops = Port("crops", np.zeros((4, SIZE[1], SIZE[0], 3), np.uint8), MAX_CROPS)
        outputs = "maps", "embeddings", "qualities"
        return device.prepare(Stage("appearance", self, (crops,), outputs, ""))
