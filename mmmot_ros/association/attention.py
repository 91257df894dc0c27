"""DMAN's dual matching attention networks (Zhu et al. 2018)."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import CHANNELS, COLUMNS, ROWS

STEPS = 8  # T
_WIDTH, _MEMORY = 48, 24
_SHARPNESS = 8.0  # lets attention between unit vectors be selective
_ALL = slice(None)


def _attended(places: Tensor, other: Tensor) -> Tensor:
    weights = torch.einsum("...pc,...c->...p", places, other).softmax(-1)
    pooled = torch.einsum("...p,...pc->...c", weights, places)
    return functional.normalize(pooled, dim=-1) * _SHARPNESS


class SpatialAttention(nn.Module):
    """Compares two crops on the places that both show."""

    def __init__(self) -> None:
        super().__init__()
        self.adapt = nn.Sequential(nn.Linear(CHANNELS, CHANNELS))
        self.theta = nn.Parameter(torch.full((ROWS * COLUMNS,), 1 / (ROWS * COLUMNS)))
        self.combine = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * CHANNELS, _WIDTH), nn.ReLU())
        self.verify = nn.Linear(_WIDTH, 1)

    def forward(
        self, first: Tensor, second: Tensor, attending: bool, which: Array | slice = _ALL
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return x^c and both attended features, for (..., CHANNELS, ROWS, COLUMNS) maps.

        `which` picks one of the first maps for each of the second.
        """
        a, b = (functional.normalize(self.adapt(x.flatten(-2).mT), dim=-1) for x in (first, second))
        # The paper weighs the similarities a bᵀ by θ. As a (bᵀ θ), they need never be formed.
        theta = self.theta * _SHARPNESS * attending
        a, b = _attended(a[which], theta @ b), _attended(b, (theta @ a)[which])
        return self.combine(torch.cat([(a - b).abs(), a * b], dim=-1)), a, b


class TemporalAttention(nn.Module):
    """Weighs a track's crops, so that one of another person does not decide."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTM(_WIDTH, _MEMORY, batch_first=True, bidirectional=True)
        # The spatial network has learned its few objects by heart, so it is heard less.
        self.gain: Tensor
        self.register_buffer("gain", torch.tensor(0.1))
        self.cosine = nn.Linear(1, _WIDTH, bias=False)
        self.theta, self.verify = nn.Linear(2 * _MEMORY, 1), nn.Linear(2 * _MEMORY, 1)

    def forward(self, combined: Tensor, cosines: Tensor, attending: bool) -> Tensor:
        """Return the logit of a match, from (N, STEPS, width) comparisons and their cosines."""
        states = self.memory(self.gain * combined + self.cosine(4 * cosines[..., None] - 1.5))[0]
        return self.verify(((self.theta(states) * attending).softmax(1) * states).sum(1))[:, 0]


class DualAttention(nn.Module):
    """Both networks."""

    def __init__(self) -> None:
        super().__init__()
        self.spatial, self.temporal = SpatialAttention(), TemporalAttention()

    def forward(
        self,
        tracks: Tensor,
        found: Tensor,
        cosines: Tensor,
        without: Collection[str],
        which: Array | slice = _ALL,
    ) -> Tensor:
        """Return the logit that each (N, ...) map continues its (N, STEPS, ...) `tracks[which]`."""
        attending = "spatial_attention" not in without
        combined = self.spatial(tracks, found[:, None], attending, which)[0]
        return self.temporal(combined, cosines, "temporal_attention" not in without)
