"""The modules of Chiu et al. 2021: fusion, the feature distance, its coefficients, and birth."""

from typing import Any, NamedTuple, TypeAlias

import torch
from scipy.special import expit
from torch import Tensor, nn

from mmmot_ros.fusion.images import IMAGE_FEATURES
from mmmot_ros.fusion.regions import VIEW_FEATURES
from mmmot_ros.networks.perceptrons import library_of

#: A tensor in training, and an array for a twin from `on_arrays`.
Rows: TypeAlias = Any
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


def paired(first: Rows, second: Rows) -> Rows:
    """Join two features so that their order does not matter."""
    return library_of(first).concatenate([abs(first - second), (first + second) / 2], 1)


def _sigmoid(logits: Rows) -> Rows:
    return logits.sigmoid() if isinstance(logits, Tensor) else expit(logits)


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

    def of_lidar(self, count: int, rows: Rows, bev: Rows) -> Rows:
        """Return F3D of `count` boxes, of which those in `rows` have features."""
        features = library_of(bev).tile(self.blank, (count, 1))
        if len(rows):
            features[rows] = self.lidar(bev)
        return features

    def of_camera(self, images: Rows, views: Rows) -> Rows:
        """Return G1(F2D), which is added to F3D."""
        hidden = self.image(images) + self.view(views)
        return self.camera(hidden * (hidden > 0))


class FusionHeads(nn.Module):
    """The modules that work on features. They are small, so they run on the CPU."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.fuser = sizes, Fuser(sizes)
        self.compare = _head(2 * sizes.fused, 1, sizes)  # G2: the logit of being different objects
        self.weigh = _head(2 * sizes.fused, 2, sizes)  # G3
        self.judge = _head(sizes.fused + 1, 1, sizes, dropout=0.1)  # G4

    def correction(self, pairs: Rows) -> Rows:
        """Return alpha * (D_feat - (0.5 + beta)) for `paired` features."""
        a, b = _sigmoid(self.weigh(pairs)).T
        alpha, beta = _LEAST_ALPHA + _ALPHA_SPAN * a, _BETA_SPAN * b
        return alpha * (_sigmoid(self.compare(pairs)[:, 0]) - (0.5 + beta))

    def birth(self, features: Rows, is_vehicle: Rows) -> Rows:
        """Return the logit that each detection is a real object of its kind."""
        return self.judge(library_of(features).concatenate([features, is_vehicle[:, None]], 1))[
            :, 0
        ]
