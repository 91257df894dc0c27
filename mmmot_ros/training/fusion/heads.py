"""The three stages in which Chiu et al. 2021 train their modules."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.fusion.network import FusionHeads, paired
from mmmot_ros.fusion.regions import DIRECTIONS
from mmmot_ros.training.descent import descend
from mmmot_ros.training.fusion.samples import REAL, UNKNOWN, Samples

_BATCH, _RATE, _DECAY = 256, 2e-3, 0.3
_MARGIN, _CONTRAST = 3.0, 6.0  # of a pair from the threshold; between true and false pairs
_cross_entropy = functional.binary_cross_entropy_with_logits


def margin_loss(same: Tensor, different: Tensor) -> Tensor:
    """Return L_contr + L_pos + L_neg for costs that are measured from the matching threshold."""
    contrast = (_CONTRAST - (different[:, None] - same)).relu().mean()
    return contrast + (_MARGIN + same).relu().mean() + (_MARGIN - different).relu().mean()


class _Losses:
    """Each module's loss on a new random batch."""

    def __init__(self, rng: np.random.Generator, heads: FusionHeads, samples: Samples) -> None:
        self._rng, self._heads, self._samples, self._rows = rng, heads, samples, samples.rows
        chances = samples.weights * (self._rows.verdicts != UNKNOWN) * (0.1 + self._rows.imaged)
        self._births = np.cumsum(chances) / chances.sum()
        self._gated = [np.flatnonzero(samples.gated[:, 2] == differ) for differ in (0, 1)]
        self.can_weigh = min(map(len, self._gated)) > 0

    def _sensors(self, rows: Array) -> tuple[Array, Array]:
        """Choose which boxes keep their LiDAR features and their image. Either may be absent."""
        draw = self._rng.random(len(rows))
        return (draw > 0.25) | ~self._rows.imaged[rows], draw < 0.8

    def _fused(self, rows: Array, scanned: Array, imaged: Array) -> tuple[Tensor, Tensor]:
        """Return F3D and F."""
        fuser, table = self._heads.fuser, self._rows
        scanned, imaged = (
            np.flatnonzero(wanted & has[rows])
            for wanted, has in ((scanned, table.scanned), (imaged, table.imaged))
        )
        bev = torch.from_numpy(table.bev[rows[scanned]]).float()
        # The detector knows its training scans too well. Noise leaves the camera something to add.
        spread = bev.square().mean(1, keepdim=True).sqrt()
        bev = bev + torch.randn_like(bev) * spread * 1.5 * torch.rand(len(bev), 1)
        lidar = fuser.of_lidar(len(rows), torch.from_numpy(scanned), bev)
        images, views = (
            torch.from_numpy(own[rows[imaged]]).float() for own in (table.images, table.views)
        )
        views[:, :DIRECTIONS] *= torch.rand(len(views), 1) < 0.5
        return lidar, lidar.index_add(0, torch.from_numpy(imaged), fuser.of_camera(images, views))

    def _pairs(self, pairs: Array) -> Tensor:
        scanned, imaged = self._sensors(pairs[:, 0])
        # An object may also enter or leave the view between the two.
        changes = self._rng.random((2, len(pairs))) < 0.1
        return paired(
            *(self._fused(pairs[:, n], scanned, imaged ^ changes[n])[1] for n in range(2))
        )

    def distance(self) -> Tensor:
        pairs = self._samples.pairs[self._rng.integers(len(self._samples.pairs), size=_BATCH)]
        logits = self._heads.compare(self._pairs(pairs))[:, 0]
        return _cross_entropy(logits, torch.from_numpy(pairs[:, 2]).float())

    def coefficients(self) -> Tensor:
        chosen = np.concatenate([self._rng.choice(own, _BATCH // 2) for own in self._gated])
        plain = torch.from_numpy(self._samples.plain_costs[chosen]).float()
        costs = plain + self._heads.correction(self._pairs(self._samples.gated[chosen]))
        return margin_loss(*costs.view(2, -1))

    def birth(self) -> Tensor:
        rows = np.searchsorted(self._births, self._rng.random(_BATCH))
        vehicle, real = (
            torch.from_numpy(own[rows]).float().repeat(2)
            for own in (self._rows.vehicle, self._rows.verdicts == REAL)
        )
        features = self._fused(rows, self._rng.random(_BATCH) < 0.5, np.ones(_BATCH, bool))
        return _cross_entropy(self._heads.birth(torch.cat(features), vehicle), real)


def fit_heads(
    rng: np.random.Generator, heads: FusionHeads, samples: Samples, steps: int
) -> dict[str, float]:
    """Train G1 with G2, then G3, then G4. Returns each stage's last loss."""
    losses = _Losses(rng, heads, samples)

    def stage(name: str, trained: list[nn.Module], loss: Callable[[], Tensor], count: int) -> float:
        rate = _RATE if heads.sizes.fused < 1000 else _RATE / 2  # the paper's, for its widths
        return descend(name, heads, trained, loss, count, rate, _DECAY)

    # Birth also takes part in the first stage, or G1 would drop what tells real from false.
    first = [heads.fuser, heads.compare, heads.judge]
    last = {"distance": stage("distance", first, lambda: losses.distance() + losses.birth(), steps)}
    if losses.can_weigh:
        last["coefficients"] = stage("coefficients", [heads.weigh], losses.coefficients, steps // 3)
    return last | {"birth": stage("birth", [heads.judge], losses.birth, steps // 3)}
