"""The image network, which describes what a region shows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Camera
from mmmot_ros.fusion.regions import CROP, MAX_REGIONS, Regions
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.layers import Convolution
from mmmot_ros.networks.stages import Port, Stage

IMAGE_FEATURES = 256
_STRIDE, _SAMPLES = 16, 6  # pixels in a cell of the feature map; samples across a region


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = Convolution(inputs, outputs, stride)
        self.second = Convolution(outputs, outputs)
        self.shortcut = (
            nn.Identity() if stride == 1 else Convolution(inputs, outputs, stride, size=1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.second.rectified(self.first.rectified(x), self.shortcut(x))


class ImageNetwork(nn.Module):
    """The first blocks of ResNet-18, of which each stage has two."""

    def __init__(self, blocks: int = 6) -> None:
        super().__init__()
        widths = (64, 64, 64, 128, 128, 256, IMAGE_FEATURES)
        self.stem = Convolution(3, 64, stride=2, size=7)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.blocks = nn.Sequential(*map(_Block, widths, widths[1 : blocks + 1]))
        self.mean: Tensor
        self.register_buffer("mean", torch.tensor([123.7, 116.3, 103.5]), persistent=False)

    def feature_map(self, images: Tensor) -> Tensor:
        """Turn (N, height, width, 3) BGR bytes into (N, channels, rows, columns)."""
        rgb = (images.to(self.mean.dtype).flip(3) - self.mean) / 57.6  # ImageNet's statistics
        return self.blocks(self.pool(self.stem(rgb.permute(0, 3, 1, 2))).relu_())

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        """Return the (N, IMAGE_FEATURES) features of crops."""
        return (self.feature_map(crops).float().mean((2, 3)),)


class _WholeImage(nn.Module):
    """RoIAlign as in the paper: on the feature map of the whole image."""

    def __init__(self, network: ImageNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, rectangles: Tensor) -> tuple[Tensor]:
        features = self.network.feature_map(image).float()
        steps = (torch.arange(_SAMPLES, device=image.device)[:, None] + 0.5) / _SAMPLES
        x, y = torch.lerp(rectangles[:, None, :2], rectangles[:, None, 2:], steps).unbind(2)
        x = (2 * x / _STRIDE + 1) / features.shape[3] - 1
        y = (2 * y / _STRIDE + 1) / features.shape[2] - 1
        grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), dim=3)
        samples = functional.grid_sample(
            features, grid.flatten(1, 2)[None], padding_mode="border", align_corners=False
        )
        return (samples[0].mean(2).T,)


def image_stage(network: ImageNetwork, whole: bool, digest: str) -> Stage:
    """Return the stage that describes crops, or regions of a whole image."""
    if whole:
        image = Port("image", np.zeros((1, 64, 64, 3), np.uint8))
        rectangles = Port("rectangles", np.zeros((MAX_REGIONS, 4), np.float32), MAX_REGIONS)
        return Stage("images", _WholeImage(network), (image, rectangles), ("features",), digest)
    crops = Port("crops", np.zeros((4, CROP, CROP, 3), np.uint8), MAX_REGIONS)
    return Stage("images", network, (crops,), ("features",), digest)


class Describer:
    """Runs the image network on regions: on their crops, or once on each whole image."""

    def __init__(self, network: ImageNetwork, whole: bool, device: Device, digest: str) -> None:
        self._whole = whole
        self._stage = image_stage(network, whole, digest)
        self._run = device.prepare(self._stage)

    def rehearse(self) -> None:
        """Run the network at every usual size."""
        self._stage.rehearse(self._run)

    def __call__(self, cameras: Sequence[Camera], regions: Regions) -> Array:
        """Return the (N, IMAGE_FEATURES) features."""
        features = np.zeros((len(regions.rows), IMAGE_FEATURES), np.float32)
        if self._whole:
            for n in np.unique(regions.cameras):
                own = regions.cameras == n
                image = np.array(cameras[n].image, order="C")[None]
                (described,) = self._run(image, regions.rectangles[own].astype(np.float32))
                features[own] = described[: own.sum()]
        elif len(features):
            features[:] = self._run(regions.crops)[0][: len(features)]
        return features
