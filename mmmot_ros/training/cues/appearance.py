"""Train the cues' backbone with its embedding, its judge of crops and the Siamese tracker."""

import itertools
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import EMBEDDING, SIZE
from mmmot_ros.association.model import Networks
from mmmot_ros.association.siamese import ANCHORS, SEARCH
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.networks.device import Device
from mmmot_ros.training.descent import descend
from mmmot_ros.training.patches import Pair, Patches
from mmmot_ros.training.pictures import Picture

STEPS = 1500
_PAIRS, _SEARCHES, _SLIPS, _RATE = 24, 8, 8, 1.5e-3
_LAG, _SHARPNESS = 25, 12.0
_GOOD, _POSITIVE, _NEGATIVE = 0.6, 0.65, 0.45  # overlaps
#: With its colour channels in another order, a person is another person. Real ones are few.
_ORDERS = np.array(list(itertools.permutations(range(3))))
_UNIT = np.array([[-0.5, -0.5, 0.5, 0.5]])


def _rectangles(centres: Array, sizes: Array) -> Array:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


class _Losses:
    def __init__(
        self, rng: np.random.Generator, networks: Networks, patches: Patches, device: Device
    ) -> None:
        self._rng, self._networks, self._patches, self._device = rng, networks, patches, device
        self.classify = nn.Linear(EMBEDDING, len(_ORDERS) * len(patches.identities), bias=False)

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self._device.torch)

    def __call__(self) -> Tensor:
        rng, patches = self._rng, self._patches
        pairs = patches.pairs(_PAIRS, _LAG)
        orders = rng.integers(len(_ORDERS), size=_PAIRS // 4).repeat(4)
        # Light changes less within a track than between drives, and never the hue.
        lights = np.eye(3, 4)[_ORDERS[orders]] * np.exp(rng.normal(0, 0.2, (_PAIRS, 1, 1)))
        pairs = [pair._replace(light=light) for pair, light in zip(pairs, lights, strict=True)]
        shifts = rng.normal(0, 0.25, (_SLIPS, 2))
        scales = np.exp(rng.normal(0, 0.25, (_SLIPS, 2)))
        crops = [
            patches.shaken(pair.patches[n], pair.light, SIZE) for n in (0, 1) for pair in pairs
        ]
        for pair, shift, scale in zip(pairs, shifts, scales, strict=False):
            crops.append(patches.cut(pair.patches[0], pair.light, shift, scale, SIZE))
        with self._device.mixed_precision():
            maps, embeddings, qualities = self._networks.appearance(
                self._device.put(np.array(crops))
            )

        identities = np.array([pair.identity for pair in pairs]) * len(_ORDERS) + orders
        logits = (
            _SHARPNESS * embeddings[: 2 * _PAIRS] @ functional.normalize(self.classify.weight).T
        )
        named = functional.cross_entropy(logits, self._device.put(np.tile(identities, 2)))
        alike = _SHARPNESS * embeddings[:_PAIRS] @ embeddings[_PAIRS : 2 * _PAIRS].T
        same = self._tensor(identities[:, None] == identities)
        again = functional.cross_entropy(alike, same / same.sum(1, keepdim=True))
        good = np.append(
            np.ones(_SLIPS), rectangle_ious(_rectangles(shifts, scales), _UNIT) > _GOOD
        )
        judged = functional.binary_cross_entropy_with_logits(
            qualities[-2 * _SLIPS :], self._tensor(good)
        )
        return 0.3 * named + again + 0.5 * judged + self._search(pairs, maps[:_SEARCHES])

    def _search(self, pairs: list[Pair], templates: Tensor) -> Tensor:
        """Return the region proposal loss. In the last two regions, the target is somebody else."""
        rng, count = self._rng, _SEARCHES
        shifts = rng.normal(0, (0.2, 0.1), (count, 2))
        scales = np.exp(rng.normal(0, 0.1, (count, 2)))
        shown = [*pairs[: count - 2], *pairs[-2:]]
        crops = [
            self._patches.cut(pair.patches[1], pair.light, shift, 2 * scale, SEARCH)
            for pair, shift, scale in zip(shown, shifts, scales, strict=True)
        ]
        with self._device.mixed_precision():
            search = self._networks.appearance.feature_map(self._device.put(np.array(crops)))
            logits, codes = self._networks.proposals(templates, search)
        centres, sizes = -shifts / scales, 1 / scales
        overlaps = rectangle_ious(_rectangles(centres, sizes), _rectangles(*np.hsplit(ANCHORS, 2)))
        overlaps *= np.array(
            [[own.identity == pair.identity] for own, pair in zip(shown, pairs, strict=False)]
        )
        positive, negative = self._tensor(overlaps > _POSITIVE), self._tensor(overlaps < _NEGATIVE)
        wanted = np.dstack(
            [centres[:, None] - ANCHORS[:, :2], np.log(sizes[:, None] / ANCHORS[:, 2:])]
        )
        errors = functional.smooth_l1_loss(codes, self._tensor(wanted), reduction="none", beta=0.05)
        found = (functional.softplus(-logits) + 2 * errors.sum(2)) * positive
        # The strongest wrong anchors are the ones that tracking would take.
        invented = (functional.softplus(logits) * negative).topk(10).values.mean()
        return found.sum() / positive.sum().clamp(min=1) + invented


def train_appearance(
    rng: np.random.Generator,
    networks: Networks,
    sequences: Iterable[Iterable[Picture]],
    device: Device,
    steps: int,
) -> float:
    """Train all but the backbone's first stage. Returns the last loss."""
    patches = Patches(
        rng, ((own, 1.0) for own in sequences), (96, 176), 0.95, with_background=False
    )
    if not patches.identities:
        raise InputError("the inputs need images with labelled people or vehicles")
    losses = _Losses(rng, networks, patches, device)
    appearance = networks.appearance
    heads = appearance.narrow, appearance.embed, appearance.quality, networks.proposals
    losses.classify.to(device.torch)
    networks.to(device.torch, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trained = [appearance.backbone.blocks[2:], *heads, losses.classify]
    last = descend("appearance", networks, trained, losses, steps, _RATE, 0.05)
    networks.cpu()
    return last
