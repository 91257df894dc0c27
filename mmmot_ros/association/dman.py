"""DMAN's tracked and lost states (Zhu et al. 2018)."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np
import torch

from mmmot_ros.arrays import Array
from mmmot_ros.association.appearance import cosines_between
from mmmot_ros.association.attention import STEPS, DualAttention
from mmmot_ros.association.correlation import CorrelationTracker
from mmmot_ros.association.history import Crops
from mmmot_ros.association.looks import Looks
from mmmot_ros.association.method import Method, Moment

_MIN_PEAK, _SUPPORT, _MIN_SUPPORTED, _FRAMES = 0.2, 0.5, 0.8, 10
_MAX_PAIRS, _NOT_ASKED = 128, -20.0


class Dman(Method):
    """A filter follows each tracked target, and attention finds the lost ones again."""

    bridging, carries = 0.5, True

    def __init__(self, network: DualAttention, without: Collection[str]) -> None:
        self.tracker = CorrelationTracker("cost_sensitive" not in without)
        self._network, self._without = network.eval(), without

    def describe(self, moment: Moment, targets: Array, rows: Array) -> Array:
        """Return the filter's overlap and peak, and the networks' similarity where it is needed."""
        looks, unseen = moment.looks, moment.unseen()[targets]
        overlaps = moment.overlaps()[targets, rows]
        peaks = np.nan_to_num(moment.confidence[targets], nan=-1)
        # A target is also asked about where its filter points at no detection, or at several.
        supported = overlaps > _SUPPORT
        sure = np.bincount(targets, supported)[targets] == 1
        sure &= (peaks > _MIN_PEAK) & (np.bincount(rows, supported)[rows] == 1)
        known = np.array([bool(target.crops) for target in moment.targets])[targets]
        asked = np.flatnonzero(~sure & known & looks.shown[rows])
        asked = asked[np.argsort(-overlaps[asked], kind="stable")][:_MAX_PAIRS]
        similarity = np.full(len(rows), _NOT_ASKED)
        if len(asked):
            own, which = np.unique(targets[asked], return_inverse=True)
            crops = [moment.targets[n].crops for n in own]
            similarity[asked] = self.likeness(crops, which, looks, rows[asked])
        return np.column_stack([overlaps, peaks, similarity, unseen])

    @torch.inference_mode()
    def likeness(self, crops: Sequence[Crops], which: Array, looks: Looks, rows: Array) -> Array:
        """Return the attention networks' logit, from T crops of each object."""
        sampled = [own.spread(STEPS) for own in crops]
        maps = torch.from_numpy(np.array([[crop.map for crop in own] for own in sampled])).float()
        embeddings = np.array([[crop.embedding for crop in own] for own in sampled])
        cosines = torch.from_numpy(cosines_between(looks.embeddings, embeddings)[rows, which])
        found = torch.from_numpy(looks.maps[rows]).float()
        return np.asarray(self._network(maps, found, cosines, self._without, which))

    def conclude(self, moment: Moment, rows: Array) -> None:
        """A target stays tracked while its peak is high and detections mostly support it."""
        for target, row, peak in zip(moment.targets, rows, moment.confidence, strict=True):
            if target.state is None or (row >= 0 and not target.tracked):
                target.state = deque(maxlen=_FRAMES)
            target.state.append(row >= 0)
            supported = sum(target.state) >= _MIN_SUPPORTED * len(target.state)
            target.tracked = row >= 0 or (target.tracked and peak > _MIN_PEAK and supported)
