"""Boxes made from labels, like those of a detector that also finds hidden people.

MOTChallenge's own detections hold almost none of those, and modern detectors give many.
"""

import math

import numpy as np
from scipy.special import expit

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import hidden_shares
from mmmot_ros.association.sight import Places
from mmmot_ros.datasets.mot.boxes import Labelled
from mmmot_ros.objects import ImageDetections

_MEMORY = 0.25  # s, over which a detector repeats its errors
_ERROR, _HIDDEN_ERROR = 0.045, 0.09  # of a side, in widths; the second adds behind others
_CLEAR, _HIDDEN, _SPREAD = 2.3, -3.0, 1.6  # log odds; the last two add behind others
_MIN_SCORE = 0.05


class ImaginedDetector:
    """Spoils the labels of one sequence, the more where they are hidden."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._stamp = rng, -math.inf
        self._errors: dict[int, Array] = {}

    def __call__(self, truth: Labelled, stamp: float) -> ImageDetections:
        """Return the next frame's boxes."""
        boxes, ids = truth.boxes[truth.scored], truth.ids[truth.scored].tolist()
        kept = math.exp((self._stamp - stamp) / _MEMORY)
        errors = self._rng.normal(size=(len(ids), 5))
        for own, identity in zip(errors, ids, strict=True):
            if identity in self._errors:
                own[:] = kept * self._errors[identity] + math.sqrt(1 - kept**2) * own
        self._errors, self._stamp = dict(zip(ids, errors, strict=True)), stamp

        covered = hidden_shares(Places(boxes, boxes, np.zeros(len(ids))), np.ones(len(ids)))
        visible = truth.visibility[truth.scored]
        hidden = np.where(np.isnan(visible), covered, 1 - visible) ** 2
        sizes = np.tile((boxes[:, 2:] - boxes[:, :2]) * (1, 0.45), 2)
        boxes = boxes + (_ERROR + _HIDDEN_ERROR * hidden[:, None]) * errors[:, :4] * sizes
        scores = expit(_CLEAR + hidden * (_HIDDEN + _SPREAD * errors[:, 4]))
        found = (scores > _MIN_SCORE) & (boxes[:, 2:] > boxes[:, :2]).all(1)
        return ImageDetections(boxes[found], scores[found], ["pedestrian"] * found.sum())
