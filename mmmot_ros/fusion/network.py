"""The modules of Chiu et al. 2021: fusion, the feature distance, its coefficients, and birth."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mmmot_ros.fusion.images import IMAGE_FEATURES
from mmmot_ros.fusion.regions import VIEW_FEATURES

# Unbounded, G3 learns the training drives by heart and adds switches on others.
_LEAST_ALPHA, _ALPHA_SPAN, _BETA_SPAN = 2.0, 3.0, 0.4


class Sizes(NamedTuple):
    """The widths of the modules."""

    bev: int  # the detector's 3x3 cells
    fused: int  # F
    camera: int  # G1's hidden layer
    channels: int  # the first layer of G2, G3 and G4
    hidden: int  # and their second


def _head(inputs: int, outputs: int, sizes: Sizes, dropout: float = 0.0) -> nn.Sequential:
    """An unpadded 3x3 convolution of a 3x3 map is a linear layer. A perceptron follows it."""
    return nn.Sequential(
        nn.Dropout(dropout),
        nn.Linear(inputs, sizes.channels),
        nn.ReLU(),
        nn.Linear(sizes.channels, sizes.hidden),
        nn.ReLU(),
        nn.Linear(sizes.hidden, outputs),
    )


def paired(first: Tensor, second: Tensor) -> Tensor:
    """Join two features so that their order does not matter."""
    return torch.cat([(first - second).abs(), (first + second) / 2], dim=1)


class Fuser(nn.Module):
    """G1, and a layer that brings any detector's features to the same width."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.lidar = nn.Sequential(
            nn.LayerNorm(sizes.bev), nn.Dropout(0.3), nn.Linear(sizes.bev, sizes.fused)
        )
        self.blank = nn.Parameter(torch.zeros(sizes.fused))  # F3D of a box that has no such cells
        self.image = nn.Sequential(
            nn.LayerNorm(IMAGE_FEATURES), nn.Dropout(0.3), nn.Linear(IMAGE_FEATURES, sizes.camera)
        )
        self.view = nn.Linear(VIEW_FEATURES, sizes.camera, bias=False)
        self.camera = nn.Linear(sizes.camera, sizes.fused)
        nn.init.zeros_(self.view.weight)  # a direction that training never saw then adds nothing

    def of_lidar(self, count: int, rows: Tensor, bev: Tensor) -> Tensor:
        """Return F3D of `count` boxes, of which those in `rows` have features."""
        blank = self.blank.expand(count, -1)
        return blank.index_copy(0, rows, self.lidar(bev)) if len(rows) else blank

    def of_camera(self, images: Tensor, views: Tensor) -> Tensor:
        """Return G1(F2D), which is added to F3D."""
        return self.camera((self.image(images) + self.view(views)).relu())


class FusionHeads(nn.Module):
    """The modules that work on features. They are small, so they run on the CPU."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.fuser = sizes, Fuser(sizes)
        self.compare = _head(2 * sizes.fused, 1, sizes)  # G2: the logit of being different objects
        self.weigh = _head(2 * sizes.fused, 2, sizes)  # G3
        self.judge = _head(sizes.fused + 1, 1, sizes, dropout=0.1)  # G4

    def correction(self, pairs: Tensor) -> Tensor:
        """Return alpha * (D_feat - (0.5 + beta)) for `paired` features."""
        a, b = self.weigh(pairs).sigmoid().T
        alpha, beta = _LEAST_ALPHA + _ALPHA_SPAN * a, _BETA_SPAN * b
        return alpha * (self.compare(pairs)[:, 0].sigmoid() - (0.5 + beta))

    def birth(self, features: Tensor, is_vehicle: Tensor) -> Tensor:
        """Return the logit that each detection is a real object of its kind."""
        return self.judge(torch.cat([features, is_vehicle[:, None]], dim=1))[:, 0]
