"""Cut each box out of the camera that sees it best, and describe the cut-out."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor, nn

from mmmot_ros.arrays import Array
from mmmot_ros.detection.network import convolution
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.projection import project_boxes

CROP = 48  # pixels a side
IMAGE_FEATURES = 256
_MIN_SHARE, _MIN_SIDE = 0.4, 6.0  # of a box inside the image; pixels
_MIN_CONTRAST = 3.0  # grey levels: a black or saturated crop says nothing
_MARGIN = 0.1  # of the box, on each side
# From BGR to RGB, less ImageNet's means and over its standard deviations.
_NORMALISE = np.array([[0, 0, 1, -123.7], [0, 1, 0, -116.3], [1, 0, 0, -103.5]]) / [
    [58.4],
    [57.1],
    [57.4],
]


def crop_boxes(cameras: Sequence[Camera], boxes: Array, limit: int) -> tuple[Array, Array]:
    """Return the rows of the first `limit` boxes that a camera shows, and their BGR crops."""
    views = [
        (camera.image, *project_boxes(camera, boxes))
        for camera in cameras
        if camera.image is not None
    ]
    rows, crops = [], []
    if views:
        shares = np.array(
            [share * ((cut[:, 2:] - cut[:, :2]).min(1) >= _MIN_SIDE) for _, cut, share in views]
        )
        for row in np.flatnonzero(shares.max(0) >= _MIN_SHARE)[:limit]:
            image, rectangles, _ = views[shares[:, row].argmax()]
            crop = _crop(image, rectangles[row])
            if cv2.meanStdDev(crop)[1].max() >= _MIN_CONTRAST:
                rows.append(row)
                crops.append(crop)
    return np.array(rows, np.int64), np.array(crops, np.uint8).reshape(-1, CROP, CROP, 3)


def _crop(image: Array, rectangle: Array) -> Array:
    margin = _MARGIN * (rectangle[2:] - rectangle[:2])
    (left, top), (right, bottom) = np.maximum(rectangle[:2] - margin, 0), rectangle[2:] + margin + 1
    # Two halving-like steps cost far less than area averaging, and alias little.
    larger = cv2.resize(image[int(top) : int(bottom), int(left) : int(right)], (2 * CROP, 2 * CROP))
    return cv2.resize(larger, (CROP, CROP))


def normalised(crops: Array) -> Array:
    """Return BGR crops as the image network takes them."""
    rgb = cv2.transform(crops.reshape(-1, CROP, 3).astype(np.float32), _NORMALISE)
    return rgb.reshape(crops.shape)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, stride)
        self.second = convolution(outputs, outputs)
        self.shortcut = (
            nn.Identity() if stride == 1 else convolution(inputs, outputs, stride, size=1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ImageNetwork(nn.Module):
    """ResNet-18 up to its third stage."""

    def __init__(self) -> None:
        super().__init__()
        widths = (64, 64, 64, 128, 128, 256, IMAGE_FEATURES)
        self.stem = convolution(3, 64, stride=2, size=7)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.blocks = nn.Sequential(*map(_Block, widths, widths[1:]))

    def forward(self, crops: Tensor) -> Tensor:
        """Turn (N, CROP, CROP, 3) normalised crops into (N, IMAGE_FEATURES)."""
        return (
            self.blocks(self.pool(self.stem(crops.permute(0, 3, 1, 2))).relu_())
            .float()
            .mean((2, 3))
        )
