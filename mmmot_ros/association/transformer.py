"""TransMOT's spatial-temporal graph transformer (Chu et al. 2023)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.association.looks import EMBEDDING

STEPS = 5  # T
NODE, RELATION = EMBEDDING + 3, 7
_WIDTH, _HEADS = 32, 4
_SINK_WEIGHT = 0.5


class Graphs(NamedTuple):
    """The network's input for N tracks and M detections."""

    tracks: Tensor  # (STEPS, N, NODE), the latest frame first
    present: Tensor  # (STEPS, N)
    track_edges: Tensor  # (STEPS, N, N) overlaps
    detections: Tensor  # (M, NODE)
    detection_edges: Tensor  # (M, M)
    relations: Tensor  # (M, N, STEPS, RELATION) of each detection to each earlier box


class _Finish(nn.Module):
    """Projection and feed-forward layers, each with a residual connection and normalisation."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(_WIDTH, _WIDTH)
        self.first = nn.LayerNorm(_WIDTH)
        self.second = nn.LayerNorm(_WIDTH)
        self.feed = nn.Sequential(
            nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH)
        )

    def forward(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.first(x + self.project(attended))
        return self.second(x + self.feed(x))


def _attend(queries: Tensor, keys: Tensor, values: Tensor, weights: Tensor) -> Tensor:
    """Return softmax(QK' / sqrt(d) * w) V by heads. Where w is 0 there is no attention at all."""
    q, k, v = (x.unflatten(-1, (_HEADS, -1)).transpose(-2, -3) for x in (queries, keys, values))
    weights = weights[..., None, :, :]
    logits = q @ k.transpose(-1, -2) * weights / q.shape[-1] ** 0.5
    return (logits.masked_fill(weights == 0, -1e4).softmax(-1) @ v).transpose(-2, -3).flatten(-2)


class _Attention(nn.Module):
    """Self-attention. On a graph, its values are a Chebyshev convolution that reaches two edges."""

    def __init__(self, graph: bool) -> None:
        super().__init__()
        self._graph, self.finish = graph, _Finish()
        self.ask = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.value = nn.Linear((3 if graph else 1) * _WIDTH, _WIDTH)

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        weights = torch.maximum(weights, torch.eye(x.shape[-2]))
        terms = [x]
        if self._graph:
            scale = weights.sum(-1, keepdim=True).rsqrt()
            laplacian = -scale * weights * scale.transpose(-1, -2)
            terms.append(laplacian @ x)
            terms.append(2 * laplacian @ terms[1] - x)
        queries, keys = self.ask(x).chunk(2, dim=-1)
        return self.finish(x, _attend(queries, keys, self.value(torch.cat(terms, dim=-1)), weights))


class GraphTransformer(nn.Module):
    """Predicts which detection continues which track."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Dropout(0.2), nn.Linear(NODE, _WIDTH))
        self.time = nn.Parameter(torch.randn(STEPS, 1, _WIDTH) / 10)
        self.source, self.sink = (nn.Parameter(torch.randn(1, _WIDTH) / 10) for _ in range(2))
        self.spatial, self.temporal, self.among = map(_Attention, (True, False, True))
        self.relate = nn.Sequential(
            nn.Linear(RELATION, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH)
        )
        self.query, self.key = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.finish, self.out = _Finish(), nn.Linear(_WIDTH, 1)

    def forward(self, graphs: Graphs) -> Tensor:
        """Return (M + 1, N + 1) logits. The last row is the sink, the last column the source."""
        tracks = self.spatial(self.embed(graphs.tracks), graphs.track_edges) + self.time
        present = graphs.present.T[:, None].float()
        tracks = self.temporal(tracks.transpose(0, 1), present)
        tracks = torch.cat([tracks, self.source.expand(1, STEPS, -1)])
        present = functional.pad(present, (0, 0, 0, 0, 0, 1), value=1.0)

        edges = functional.pad(graphs.detection_edges, (0, 1, 0, 1), value=_SINK_WEIGHT)
        found = self.among(torch.cat([self.embed(graphs.detections), self.sink]), edges)

        # Each detection attends over one track's steps, knowing how it lies to each.
        related = functional.pad(self.relate(graphs.relations), (0, 0, 0, 0, 0, 1, 0, 1))
        keys, values = self.key(tracks) + related, tracks + related
        logits = (self.query(found)[:, None, None] * keys).unflatten(-1, (_HEADS, -1)).mean(-1)
        shares = logits.masked_fill(present.transpose(1, 2) == 0, -1e4).softmax(2)
        attended = (shares[..., None] * values.unflatten(-1, (_HEADS, -1))).sum(2).flatten(-2)
        # The source must know whether any track fits, or it could not tell that a detection is new.
        attended = torch.cat([attended[:, :-1], attended[:, -1:] + attended.amax(1, True)], dim=1)
        return self.out(self.finish(found[:, None], attended))[..., 0]


def assignment_loss(logits: Tensor, matches: Tensor, new: Tensor) -> Tensor:
    """Cross-entropy for each track's detection or the sink, and BCE for what the source claims."""
    claims = functional.binary_cross_entropy_with_logits(logits[:-1, -1], new)
    return functional.cross_entropy(logits[:, :-1].T, matches) + claims
