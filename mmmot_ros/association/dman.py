"""DMAN's tracked and lost states (Zhu et al. 2018)."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np
import torch

from mmmot_ros.arrays import Array
from mmmot_ros.association.attention import STEPS, DualAttention
from mmmot_ros.association.correlation import CorrelationTracker
from mmmot_ros.association.history import Sighting
from mmmot_ros.association.method import Method, Moment

_MIN_PEAK, _SUPPORT, _MIN_SUPPORTED, _FRAMES = 0.2, 0.5, 0.8, 10
_MAX_PAIRS, _NOT_ASKED = 128, -20.0


def sampled_maps(crops: Sequence[Sighting]) -> Array:
    """Return T feature maps, spread evenly over a track's crops."""
    return np.array(
        [crops[n].map for n in np.linspace(0, len(crops) - 1, STEPS).round().astype(int)]
    )


class Dman(Method):
    """A filter follows each tracked target, and attention finds the lost ones again."""

    bridging = 0.5

    def __init__(self, network: DualAttention, without: Collection[str]) -> None:
        self.tracker = CorrelationTracker("cost_sensitive" not in without)
        self._network, self._without = network.eval(), without

    @torch.inference_mode()
    def describe(self, moment: Moment, targets: Array, rows: Array) -> Array:
        """Return the filter's overlap and peak, and the networks' similarity where it is needed."""
        looks, unseen = moment.looks, moment.unseen()[targets]
        overlaps, peaks = (
            moment.overlaps()[targets, rows],
            np.nan_to_num(moment.confidence[targets], nan=-1),
        )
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
            maps = torch.from_numpy(np.array([sampled_maps(moment.targets[n].crops) for n in own]))
            found = torch.from_numpy(looks.maps[rows[asked]])
            similarity[asked] = self._network(maps.float()[which], found, self._without).numpy()
        return np.column_stack([overlaps, peaks, similarity, unseen])

    def conclude(self, moment: Moment, rows: Array) -> None:
        """A target stays tracked while its peak is high and detections mostly support it."""
        for target, row, peak in zip(moment.targets, rows, moment.confidence, strict=True):
            if target.state is None or (row >= 0 and not target.tracked):
                target.state = deque(maxlen=_FRAMES)
            target.state.append(row >= 0)
            supported = sum(target.state) >= _MIN_SUPPORTED * len(target.state)
            target.tracked = row >= 0 or (target.tracked and peak > _MIN_PEAK and supported)
