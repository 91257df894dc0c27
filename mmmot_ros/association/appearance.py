"""The image backbone that the cues share, with its embedding and its judge of crops."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.association.colours import COLOURS, colour_histograms
from mmmot_ros.association.sight import Places, Sight
from mmmot_ros.association.silhouettes import free_pixels, free_share
from mmmot_ros.fusion.images import ImageNetwork
from mmmot_ros.fusion.regions import widened
from mmmot_ros.geometry.rectangles import covered_shares
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.stages import Port, Stage

SIZE = (32, 64)  # of a crop, in pixels
ROWS, COLUMNS, CHANNELS = 8, 4, 64  # of its feature map
EMBEDDING = 64  # the learned part of one
MAX_CROPS = 128
_MIN_SCORE, _LIKELY, _MIN_QUALITY = 0.05, 0.5, 0.7
_STRIDE = 0.05  # of its height, by which the bottom of a box may mislead
#: Of an embedding's parts: the learned one, the feature map's stripes, and the colours.
_WIDTHS, _WEIGHTS = (EMBEDDING, 4 * CHANNELS, COLOURS), (0.5, 0.8, 1.0)
_FAINTEST, _FADING = 0.27, 0.8  # the signal of a wholly covered box, and how it grows from there
_SCENE_MEMORY, _NOBODY = 20.0, 0.7  # s; objects without looks, so that a lone one keeps its own


def _stripes(maps: Tensor) -> Tensor:
    """The middle columns hold the object, and four stripes keep head, shirt and legs apart."""
    return maps[..., 1:3].reshape(-1, CHANNELS, 4, 4).mean(3).flatten(1)


def unit(vectors: Array) -> Array:
    """Return vectors at the length 1, or 0."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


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
        embeddings = functional.normalize(self.embed(_stripes(maps)).float())
        return maps.float(), embeddings, self.quality(maps.flatten(1)).float()[:, 0]


class Looks(NamedTuple):
    """A frame's detections. Features are zero where `shown` is false."""

    stamp: float
    places: Places
    scores: Array
    shown: Array
    maps: Array
    embeddings: Array
    qualities: Array
    fits: Array  # the qualities as the network judges them, whatever stands in front
    #: By how much a cosine to its own object shrinks, because little of that shows.
    signals: Array

    def clear(self) -> Array:
        """Say which detections are likely and, if a camera shows them, hardly hidden."""
        return (self.scores >= _LIKELY) & ((self.qualities >= _MIN_QUALITY) | ~self.shown)


def _in_front(places: Places, scores: Array) -> Array:
    """Return the chance that each column's box is a likely one in front of each row's.

    The nearer stands lower in the image. Of two that stand almost level, either may be in front.
    """
    boxes = places.rectangles
    strides = _STRIDE * (boxes[:, 3:] - boxes[:, 1:2]) + 1e-6
    chances: Array = expit((boxes[:, 3] - boxes[:, 3:]) / strides)
    chances *= (places.cameras[:, None] == places.cameras) & (scores > _LIKELY)
    np.fill_diagonal(chances, 0)
    return chances


def hidden_shares(places: Places, scores: Array) -> Array:
    """Return how much of each box the likely boxes in front hide."""
    return _hidden(places.rectangles, _in_front(places, scores))


def _hidden(boxes: Array, in_front: Array) -> Array:
    return np.minimum((covered_shares(boxes, boxes) * in_front).sum(1), 1)


class Onlooker:
    """Describes each frame's detections, once.

    When tracking in an image, an embedding says how an object differs from the others that were
    lately seen, since they all share the scene's light and background. In 3D, or if not
    `relative`, it is the learned part as it is.
    """

    def __init__(self, network: Appearance, device: Device, relative: bool = True) -> None:
        crops = Port("crops", np.zeros((4, SIZE[1], SIZE[0], 3), np.uint8), MAX_CROPS)
        outputs = "maps", "embeddings", "qualities"
        self._run = device.prepare(Stage("appearance", network, (crops,), outputs, ""))
        self.relative = relative
        self.restart()

    def restart(self) -> None:
        """Forget the scene."""
        self._sum = np.zeros(sum(_WIDTHS), np.float32)
        self._count = 0.0
        self._stamp = -math.inf

    def __call__(self, sight: Sight, boxes: Array, scores: Array) -> Looks:
        """Return the looks of the best boxes that a camera shows."""
        places, count = sight.of_boxes(boxes), len(boxes)
        rows = np.flatnonzero((places.cameras >= 0) & (scores >= _MIN_SCORE))
        rows = rows[np.argsort(-scores[rows], kind="stable")][:MAX_CROPS]
        shown, qualities = np.zeros(count, bool), np.zeros(count, np.float32)
        maps = np.zeros((count, CHANNELS, ROWS, COLUMNS), np.float32)
        embeddings = np.zeros((count, sum(_WIDTHS) if self.relative else EMBEDDING), np.float32)
        fits, signals = qualities.copy(), np.ones(count, np.float32)
        looks = Looks(
            sight.frame.stamp, places, scores, shown, maps, embeddings, qualities, fits, signals
        )
        if len(rows):
            own = places.at(rows)
            regions = widened(own.rectangles)
            crops = sight.crops(own, regions, SIZE)
            maps[rows], learned, logits = (part[: len(rows)] for part in self._run(crops))
            shown[rows], fits[rows] = True, expit(logits)
            in_front = _in_front(own, scores[rows])
            qualities[rows] = fits[rows] * (1 - _hidden(own.rectangles, in_front))
            if self.relative and sight.in_image:
                free = free_pixels(regions, own.rectangles, in_front, SIZE)
                learned, showing = self._combined(looks, rows, learned, crops, free)
                signals[rows] = _FAINTEST + (1 - _FAINTEST) * showing**_FADING
            embeddings[rows, : learned.shape[1]] = learned
        return looks

    def _combined(
        self, looks: Looks, rows: Array, learned: Array, crops: Array, free: Array
    ) -> tuple[Array, Array]:
        """Return the embeddings, and how much of each object shows."""
        showing = free_share(free)
        colours, shares = colour_histograms(crops, free)
        stripes = unit(_stripes(torch.from_numpy(looks.maps[rows])).numpy())
        parts = np.hstack([learned, stripes, colours])
        parts -= self._scene(parts[looks.clear()[rows]], looks.stamp)
        parts[:, -COLOURS:] *= np.sqrt(shares)
        weights = np.tile(np.array(_WEIGHTS, np.float32), (len(rows), 1))
        weights[:, :2] *= showing[:, None]  # the network also sees whoever stands in front
        offsets = np.hsplit(parts, np.cumsum(_WIDTHS[:-1]))
        weighed = np.hstack([unit(own) * weights[:, [n]] for n, own in enumerate(offsets)])
        return unit(weighed), showing

    def _scene(self, clear: Array, stamp: float) -> Array:
        """Take in the parts of some clear crops, and return the recent mean."""
        kept = math.exp(-abs(stamp - self._stamp) / _SCENE_MEMORY)
        self._stamp = stamp
        self._sum = kept * self._sum + clear.sum(0)
        self._count = kept * self._count + len(clear) + _NOBODY * (kept < 1)
        return self._sum / self._count
