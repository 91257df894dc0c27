"""The learned modules of Chiu et al. 2021: fusion, the feature distance and birth."""

import torch
from torch import Tensor, nn

from mmmot_ros.detection.network import BEV_CHANNELS
from mmmot_ros.fusion.images import IMAGE_FEATURES, ImageNetwork

WIDTH = 48


def _perceptron(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Dropout(dropout), nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


class FusionHeads(nn.Module):
    """The trained part, which works on features."""

    def __init__(self) -> None:
        super().__init__()
        self.lidar = nn.Sequential(
            nn.LayerNorm(9 * BEV_CHANNELS), nn.Dropout(0.3), nn.Linear(9 * BEV_CHANNELS, WIDTH)
        )
        self.camera = nn.Sequential(
            nn.LayerNorm(IMAGE_FEATURES), _perceptron(IMAGE_FEATURES, WIDTH, 0.3)
        )
        self.compare = _perceptron(2 * WIDTH, 1, 0.0)
        self.judge = _perceptron(WIDTH + 1, 1, 0.1)

    def fuse(self, bev: Tensor, images: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return F3D, and F = F3D + G1(F2D) for image features that belong to the given rows."""
        lidar = self.lidar(bev)
        return lidar, lidar.index_add(0, rows, self.camera(images))

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        """G2: return the logit that two features belong to different objects."""
        return self.compare(torch.cat([(first - second).abs(), (first + second) / 2], dim=1))[:, 0]

    def birth(self, features: Tensor, is_vehicle: Tensor) -> Tensor:
        """G4: return the logit that a detection is a real object of its kind."""
        return self.judge(torch.cat([features, is_vehicle[:, None]], dim=1))[:, 0]


class FusionNetworks(nn.Module):
    """What a fusion model file holds."""

    def __init__(self) -> None:
        super().__init__()
        self.images = ImageNetwork()
        self.heads = FusionHeads()
