"""Switcher-aware classification (Feng et al. 2019)."""

from collections.abc import Collection, Sequence

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.history import Crops, Sighting
from mmmot_ros.association.looks import Looks
from mmmot_ros.association.method import Method, Moment, SingleTracker
from mmmot_ros.geometry.rectangles import rectangle_ious

_CROPS, _WINDOW = 3, 0.5  # K; seconds
_DECAY, _EXPONENT, _MIN_QUALITY = 0.95, 2, 0.5


def best_crops(crops: Crops, width: int) -> Array:
    """Return the embeddings of the best crop in each of K windows that end at the latest one."""
    chosen: dict[int, Sighting] = {}
    for crop in reversed(crops):
        window = int((crops[-1].stamp - crop.stamp) / _WINDOW)
        if window >= _CROPS:
            break
        if crop.quality >= chosen.setdefault(window, crop).quality:
            chosen[window] = crop
    best = np.zeros((_CROPS, width), np.float32)
    for window in range(_CROPS):
        best[window] = chosen[window].embedding if window in chosen else best[window - 1]
    return best


class Switcher(Method):
    """Weighs short- and long-term cues, for the target and for its likeliest rival."""

    bridging = 0.9

    def __init__(self, tracker: SingleTracker, without: Collection[str]) -> None:
        self.tracker = tracker
        self._rivals = "switcher" not in without

    def describe(self, moment: Moment, targets: Array, rows: Array) -> Array:
        """Return phi(X, D) and phi(switcher of X, D), and how long X has been unseen."""
        embeddings = moment.looks.embeddings
        crops = np.array([best_crops(own.crops, embeddings.shape[1]) for own in moment.targets])
        overlaps = moment.overlaps()

        def phi(own: Array) -> Array:
            cosines = np.einsum("pke,pe->pk", crops[own], embeddings[rows])
            return np.column_stack([overlaps[own, rows], cosines])

        crossing = rectangle_ious(moment.expected.plots, moment.expected.plots)
        np.fill_diagonal(crossing, 0)
        has_rival = (crossing.max(1) > 0)[targets, None] & self._rivals
        own = phi(targets)
        rival = phi(crossing.argmax(1)[targets]) * has_rival
        # Trees cannot subtract, and the difference is what tells a switch.
        lead = np.column_stack([(own - rival)[:, 0], own[:, 1:].max(1) - rival[:, 1:].max(1)])
        return np.column_stack([own, rival, lead * has_rival, moment.unseen()[targets]])

    def likeness(self, crops: Sequence[Crops], which: Array, looks: Looks, rows: Array) -> Array:
        """Return the long-term cue: the cosine to the K best crops together."""
        best = [best_crops(own, looks.embeddings.shape[1]) for own in crops]
        return looks.cosines(rows, best, which)

    def conclude(self, moment: Moment, rows: Array) -> None:
        """Update each track's quality q. A poor track is no longer followed."""
        overlaps = moment.overlaps()
        for n, (target, row) in enumerate(zip(moment.targets, rows, strict=True)):
            quality = 1.0 if target.state is None else target.state
            score = moment.confidence[n]
            if np.isnan(score):
                quality = 1.0 if row >= 0 else 0.0
            elif row >= 0:
                quality = (quality + overlaps[n, row] * score) / 2
            else:
                quality *= _DECAY * score**_EXPONENT
            target.state = quality
            target.tracked = row >= 0 or quality >= _MIN_QUALITY
