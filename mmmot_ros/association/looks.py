"""What a frame's detections look like: by their colours and, given one, to a network."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from mmmot_ros.arrays import Array
from mmmot_ros.association.colours import COLOURS, colour_histograms
from mmmot_ros.association.sight import Places, Sight
from mmmot_ros.association.silhouettes import free_pixels, free_share
from mmmot_ros.fusion.regions import widened
from mmmot_ros.geometry.rectangles import covered_shares

SIZE = (32, 64)  # of a crop, in pixels
ROWS, COLUMNS, CHANNELS = 8, 4, 64  # of its feature map
EMBEDDING = 64  # the learned part of one
MAX_CROPS = 128
_MIN_SCORE, _LIKELY, _MIN_QUALITY = 0.05, 0.5, 0.7
_STRIDE = 0.05  # of its height, by which the bottom of a box may mislead
#: Of an embedding's parts: the learned one, the feature map's stripes, and the colours.
_WIDTHS = EMBEDDING, 4 * CHANNELS, COLOURS
_WEIGHTS = 0.5, 0.8  # of the first two, against the colours
_FAINTEST, _FADING = 0.27, 0.8  # the signal of a wholly covered box, and how it grows from there
_SCENE_MEMORY, _NOBODY = 20.0, 0.7  # s; objects without looks, so that a lone one keeps its own


def stripes(maps: Any) -> Any:
    """The middle columns hold the object, and four stripes keep head, shirt and legs apart."""
    return maps[..., 1:3].reshape(-1, CHANNELS, 4, 4).mean(3).reshape(-1, 4 * CHANNELS)


def unit(vectors: Array) -> Array:
    """Return vectors at the length 1, or 0."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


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

    def cosines(self, rows: Array, known: Any, which: Array) -> Array:
        """Compare each row with one of some objects, of which several embeddings are known."""
        together = unit(np.asarray(known, np.float32).sum(1))
        return np.asarray((together[which] * self.embeddings[rows]).sum(1))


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
    `relative`, it is the learned part as it is. Without a network it holds the colours alone, there
    are no maps, and every box is taken to fit.
    """

    def __init__(
        self, network: Callable[[Array], Sequence[Array]] | None = None, relative: bool = True
    ) -> None:
        self._network, self.relative = network, relative
        self._width = (sum(_WIDTHS) if relative else EMBEDDING) if network else COLOURS
        self.restart()

    def restart(self) -> None:
        """Forget the scene."""
        self._sum = np.zeros(self._width, np.float32)
        self._count = 0.0
        self._stamp = -math.inf

    def __call__(self, sight: Sight, boxes: Array, scores: Array) -> Looks:
        """Return the looks of the best boxes that a camera shows."""
        places, count = sight.of_boxes(boxes), len(boxes)
        rows = np.flatnonzero((places.cameras >= 0) & (scores >= _MIN_SCORE))
        rows = rows[np.argsort(-scores[rows], kind="stable")][:MAX_CROPS]
        shown, qualities = np.zeros(count, bool), np.zeros(count, np.float32)
        maps = np.zeros((count, CHANNELS if self._network else 0, ROWS, COLUMNS), np.float32)
        embeddings = np.zeros((count, self._width), np.float32)
        fits, signals = qualities.copy(), np.ones(count, np.float32)
        looks = Looks(
            sight.frame.stamp, places, scores, shown, maps, embeddings, qualities, fits, signals
        )
        if len(rows):
            own = places.at(rows)
            regions = widened(own.rectangles)
            crops = sight.crops(own, regions, SIZE)
            shown[rows], fits[rows], parts = True, 1.0, []
            if self._network:
                maps[rows], learned, logits = (part[: len(rows)] for part in self._network(crops))
                fits[rows], parts = expit(logits), [learned, unit(stripes(maps[rows]))]
            in_front = _in_front(own, scores[rows])
            qualities[rows] = fits[rows] * (1 - _hidden(own.rectangles, in_front))
            if self.relative and sight.in_image:
                free = free_pixels(regions, own.rectangles, in_front, SIZE)
                embeddings[rows], showing = self._combined(looks, rows, parts, crops, free)
                signals[rows] = _FAINTEST + (1 - _FAINTEST) * showing**_FADING
            elif parts:
                embeddings[rows, :EMBEDDING] = parts[0]
        return looks

    def _combined(
        self, looks: Looks, rows: Array, learned: list[Array], crops: Array, free: Array
    ) -> tuple[Array, Array]:
        """Return the embeddings, and how much of each object shows."""
        showing = free_share(free)
        colours, shares = colour_histograms(crops, free)
        parts = np.hstack([*learned, colours])
        parts -= self._scene(parts[looks.clear()[rows]], looks.stamp)
        *learned, colours = np.hsplit(parts, np.cumsum(_WIDTHS)[: len(learned)])
        # The network also sees whoever stands in front.
        weighed = [unit(own) * (_WEIGHTS[n] * showing[:, None]) for n, own in enumerate(learned)]
        return unit(np.hstack([*weighed, unit(colours * np.sqrt(shares))])), showing

    def _scene(self, clear: Array, stamp: float) -> Array:
        """Take in the parts of some clear crops, and return the recent mean."""
        kept = math.exp(-abs(stamp - self._stamp) / _SCENE_MEMORY)
        self._stamp = stamp
        self._sum = kept * self._sum + clear.sum(0)
        self._count = kept * self._count + len(clear) + _NOBODY * (kept < 1)
        return self._sum / self._count
