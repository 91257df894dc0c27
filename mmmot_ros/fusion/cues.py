"""The learned distance, as the tracker asks for it."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.fusion.network import FusionHeads, paired


class FeatureCues:
    """Compares a frame's detections with each track's latest one. NaN marks a missing feature."""

    reach = 4.0

    def __init__(self, heads: FusionHeads) -> None:
        self._heads = heads
        self._current = self._remembered = np.zeros((0, heads.sizes.fused), np.float32)
        self._ids, self._weight = np.zeros(0, np.int64), 1.0

    def show(self, features: Array, weight: float) -> None:
        """Take the fused features of a new frame's detections, and how much they count."""
        self._current, self._weight = features, weight

    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        """Return D = D_mah + alpha * (D_feat - (0.5 + beta)) for pairs of tracks and detections."""
        pairs = paired(self._of_tracks(ids), _picked(self._current, rows.copy()))
        correction = self._weight * self._heads.correction(pairs)
        correction[np.isnan(correction)] = 0
        return plain + np.minimum(np.maximum(correction, -self.reach), self.reach)

    def remember(self, ids: Array, rows: Array) -> None:
        """Keep for each live track the feature of its latest detection."""
        fresh = _picked(self._current, rows.copy())
        self._remembered = np.where(rows[:, None] >= 0, fresh, self._of_tracks(ids))
        self._ids = ids.copy()

    def _of_tracks(self, ids: Array) -> Array:
        return _picked(self._remembered, _places(self._ids, ids.copy()))


@compiled
def _places(known: Array, ids: Array) -> Array:
    places = np.searchsorted(known, ids)
    for n, place in enumerate(places):
        places[n] = place if place < len(known) and known[place] == ids[n] else -1
    return places


@compiled
def _picked(features: Array, rows: Array) -> Array:
    """Return some rows. Boxes and tracks that the fusion never saw have none, and get NaN."""
    picked = np.empty((len(rows), features.shape[1]), np.float32)
    for n, row in enumerate(rows):
        for i in range(features.shape[1]):
            picked[n, i] = features[row, i] if 0 <= row < len(features) else np.nan
    return picked
