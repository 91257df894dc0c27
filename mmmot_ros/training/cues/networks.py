"""Train TransMOT's transformer and DMAN's attention networks on a frozen backbone."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.association import attention, transformer
from mmmot_ros.association.history import History
from mmmot_ros.association.looks import CHANNELS, Looks
from mmmot_ros.association.transmot import make_graphs, nodes_of
from mmmot_ros.errors import InputError
from mmmot_ros.training.cues.lessons import UNKNOWN
from mmmot_ros.training.descent import descend

_BATCH, _WINDOW = 32, 100  # tracks; the frames that a track's crops span
_USABLE = 0.3  # the least quality of a crop
_Crop = tuple[Array, Array]
_cross_entropy = functional.binary_cross_entropy_with_logits


class Reel(NamedTuple):
    """What the backbone made of one lesson."""

    in_image: bool
    looks: Sequence[Looks]
    ids: Sequence[Array]


def train_transformer(
    rng: np.random.Generator,
    network: transformer.GraphTransformer,
    reels: Sequence[Reel],
    steps: int,
) -> float:
    """Learn from runs of T + 1 frames, at several rates. Returns the last loss."""
    reels = [
        reel
        for reel in reels
        if len(reel.ids) > 1 and any((ids >= 0).any() for ids in reel.ids[:-1])
    ]
    if not reels:
        raise InputError("the inputs need labelled objects in consecutive frames")
    # Sequences with images teach more.
    chances = np.array(
        [
            len(reel.ids) ** 0.5 * (1 + 2 * any(own.shown.any() for own in reel.looks))
            for reel in reels
        ]
    )

    def loss() -> Tensor:
        while True:
            reel = reels[rng.choice(len(reels), p=chances / chances.sum())]
            history = History()
            last, stride = int(rng.integers(1, len(reel.ids))), int(rng.choice([1, 1, 2, 4]))
            for frame in range(last, -1, -stride)[transformer.STEPS : 0 : -1]:
                rows = dict.fromkeys(history, -1) | {
                    identity: row
                    for row, identity in list(enumerate(reel.ids[frame]))[::-1]
                    if identity >= 0 and rng.random() < 0.85
                }
                history.add(rows, rows.values(), reel.looks[frame])
            looks = reel.looks[last]
            ids = reel.ids[last]
            targets = list(history.values())
            recent, chosen = nodes_of(looks, targets, history.frame)
            chosen = chosen[(rng.random(len(chosen)) < 0.9) & (ids[chosen] != UNKNOWN)]
            if len(recent) and len(chosen):
                break
        same = np.array(list(history))[recent, None] == ids[chosen]
        matches = np.column_stack([same, np.ones(len(same))]).argmax(1)
        new = ~np.isin(np.arange(len(chosen)), matches)
        graphs = make_graphs(
            looks, chosen, [targets[n] for n in recent], history.frame, reel.in_image
        )
        return transformer.assignment_loss(
            network(graphs), torch.from_numpy(matches), torch.from_numpy(new).float()
        )

    return descend("transformer", network, [network], loss, steps, 2e-3, 0.05)


class _Tracks:
    """Every labelled object's feature maps and embeddings."""

    def __init__(self, rng: np.random.Generator, reels: Sequence[Reel]) -> None:
        crops: dict[tuple[int, int], list[_Crop]] = defaultdict(list)
        for number, reel in enumerate(reels):
            for looks, ids in zip(reel.looks, reel.ids, strict=True):
                for row in np.flatnonzero(looks.shown & (ids >= 0) & (looks.qualities > _USABLE)):
                    crops[number, ids[row]].append((looks.maps[row], looks.embeddings[row]))
        reel_of = np.array([number for number, _ in crops])
        self._rng, self.crops = rng, list(crops.values())
        self._rivals = [
            np.setdiff1d(np.flatnonzero(reel_of == own), n) for n, own in enumerate(reel_of)
        ]
        self._usable = [n for n, rivals in enumerate(self._rivals) if len(rivals)]
        if not self._usable:
            raise InputError("the inputs need images with at least two labelled objects")

    def _any(self, track: int) -> _Crop:
        return self.crops[track][self._rng.integers(len(self.crops[track]))]

    def draw(self, noisy: bool) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return T maps of each of some tracks, a later map, their cosines and both identities."""
        rng, histories, found, identities = self._rng, [], [], []
        for track in rng.choice(self._usable, _BATCH):
            own = self.crops[track]
            end = int(rng.integers(len(self.crops[track])))
            history = [
                own[n] for n in np.linspace(max(end - _WINDOW, 0), end, attention.STEPS).astype(int)
            ]
            for n in rng.integers(attention.STEPS, size=rng.integers(3) * noisy):
                history[n] = self._any(rng.choice(self._rivals[track]))
            other = track if rng.random() < 0.5 else rng.choice(self._rivals[track])
            later = own[min(end + int(rng.integers(5, 60)), len(own) - 1)]
            histories += history
            found.append(later if other == track else self._any(other))
            identities.append((track, other))
        (tracks, earlier), (boxes, embeddings) = _stacked(histories), _stacked(found)
        tracks, earlier = (own.unflatten(0, (_BATCH, -1)) for own in (tracks, earlier))
        cosines = (earlier * embeddings[:, None]).sum(2)
        # The backbone knows these objects too well. Noise stands in for new ones.
        tracks, boxes = (own + torch.randn_like(own[..., :1, :1]) * 0.5 for own in (tracks, boxes))
        first, second = torch.tensor(identities).T
        return tracks, boxes, cosines, first, second


def _stacked(crops: Sequence[_Crop]) -> list[Tensor]:
    return [torch.from_numpy(np.array(part)).float() for part in zip(*crops, strict=True)]


def train_attention(
    rng: np.random.Generator,
    network: attention.DualAttention,
    reels: Sequence[Reel],
    steps: int,
    without: Collection[str],
) -> float:
    """Train the spatial network, then the temporal one with that frozen. Returns the last loss."""
    tracks = _Tracks(rng, reels)
    identify = nn.Linear(CHANNELS, len(tracks.crops))

    def spatial() -> Tensor:
        maps, found, _, first, second = tracks.draw(noisy=False)
        combined, a, b = network.spatial(maps[:, -1], found, "spatial_attention" not in without)
        named = functional.cross_entropy(identify(torch.cat([a, b])), torch.cat([first, second]))
        return named + _cross_entropy(
            network.spatial.verify(combined)[:, 0], (first == second).float()
        )

    def temporal() -> Tensor:
        maps, found, cosines, first, second = tracks.draw(noisy=True)
        return _cross_entropy(network(maps, found, cosines, without), (first == second).float())

    descend(
        "spatial attention", network, [network.spatial, identify], spatial, steps // 3, 2e-3, 0.1
    )
    return descend(
        "temporal attention", network, [network.temporal], temporal, steps // 6, 3e-3, 0.1
    )
