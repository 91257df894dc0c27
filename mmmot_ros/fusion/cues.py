"""The learned distance, as the tracker asks for it."""

import numpy as np
import torch

from mmmot_ros.arrays import Array
from mmmot_ros.fusion.network import FusionHeads, paired


class FeatureCues:
    """Compares a frame's detections with each track's latest one. NaN marks a missing feature."""

    reach = 4.0

    def __init__(self, heads: FusionHeads) -> None:
        self._heads = heads
        self._nothing = np.full((1, heads.sizes.fused), np.nan, np.float32)
        # Both end in a row of nothing, for boxes and tracks that the fusion never saw.
        self._current = self._remembered = self._nothing
        self._ids, self._weight = np.zeros(0, np.int64), 1.0

    def show(self, features: Array, weight: float) -> None:
        """Take the fused features of a new frame's detections, and how much they count."""
        self._current = np.vstack([features, self._nothing])
        self._weight = weight

    @torch.inference_mode()
    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        """Return D = D_mah + alpha * (D_feat - (0.5 + beta)) for pairs of tracks and detections."""
        features = self._remembered[self._places(ids)], self._current.take(rows, 0, mode="clip")
        correction = self._heads.correction(paired(*map(torch.from_numpy, features))).numpy()
        return plain + np.clip(self._weight * np.nan_to_num(correction), -self.reach, self.reach)

    def remember(self, ids: Array, rows: Array) -> None:
        """Keep for each live track the feature of its latest detection."""
        features = self._remembered[np.append(self._places(ids), -1)]
        features[:-1][rows >= 0] = self._current.take(rows[rows >= 0], 0, mode="clip")
        self._remembered, self._ids = features, ids.copy()

    def _places(self, ids: Array) -> Array:
        places = np.searchsorted(self._ids, ids)
        return np.where(np.append(self._ids, -1)[places] == ids, places, -1)
