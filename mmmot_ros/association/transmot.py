"""TransMOT's graphs and its cascade (Chu et al. 2023)."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from mmmot_ros.arrays import Array
from mmmot_ros.association.appearance import cosines_between
from mmmot_ros.association.history import Crops, Target
from mmmot_ros.association.looks import EMBEDDING, Looks, unit
from mmmot_ros.association.method import Method, Moment
from mmmot_ros.association.transformer import NODE, STEPS, Graphs, GraphTransformer
from mmmot_ros.geometry.rectangles import rectangle_ious

_MIN_SCORE, _MAX_NODES = 0.05, 96
_ASSIGNED, _DUPLICATE = 0.5, 0.7


def nodes_of(looks: Looks, targets: Sequence[Target], frame: int) -> tuple[Array, Array]:
    """Return the targets of the last T frames and the detections that enter the graphs."""
    recent = np.flatnonzero([target.recent[-1].frame >= frame - STEPS for target in targets])
    scores = np.array([targets[n].recent[-1].score for n in recent.tolist()])
    rows = np.argsort(-looks.scores, kind="stable")[:_MAX_NODES]
    rows = rows[looks.scores[rows] >= _MIN_SCORE]
    return recent[np.argsort(-scores, kind="stable")][:_MAX_NODES], rows


def make_graphs(
    looks: Looks, rows: Array, targets: Sequence[Target], frame: int, in_image: bool
) -> Graphs:
    """Return the network's input."""

    def node(embeddings: Array, scores: Array, plots: Array) -> Array:
        sizes = plots[..., 2:] - plots[..., :2]
        more = scores, np.log(sizes[..., 0] / sizes[..., 1]), np.full(scores.shape, in_image)
        return np.concatenate([unit(embeddings[..., :EMBEDDING]), np.stack(more, axis=-1)], axis=-1)

    shape = STEPS, len(targets)
    plots = np.tile([0.0, 0, 1, 1], (*shape, 1))
    embeddings = np.zeros((*shape, looks.embeddings.shape[1]), np.float32)
    scores, ages = np.zeros((2, *shape))
    for n, target in enumerate(targets):
        for seen in target.recent:
            if (step := frame - 1 - seen.frame) < STEPS:
                plots[step, n], embeddings[step, n] = seen.plot, seen.embedding
                scores[step, n] = seen.score
                ages[step, n] = max(looks.stamp - seen.stamp, 1e-3)
    present, found = ages > 0, looks.places.plots[rows]
    sizes = np.tile(plots[..., 2:] - plots[..., :2], 2)
    relations = np.empty((len(rows), *shape, 7))
    relations[..., :4] = np.arcsinh(5 * np.clip((found[:, None, None] - plots) / sizes, -9, 9))
    relations[..., 4] = 3 * rectangle_ious(found, plots.reshape(-1, 4)).reshape(-1, *shape)
    relations[..., 5] = 3 * cosines_between(looks.embeddings[rows], embeddings)
    relations[..., 6] = 2 * np.sqrt(ages)
    edges = (
        np.array([rectangle_ious(own, own) for own in plots])
        * present[..., None]
        * present[:, None]
    )
    tracks = node(embeddings, scores, plots).reshape(*shape, NODE)
    arrays = (
        tracks,
        present,
        edges,
        node(looks.embeddings[rows], looks.scores[rows], found),
        rectangle_ious(found, found),
        relations.transpose(0, 2, 1, 3),
    )
    return Graphs(*(torch.from_numpy(np.ascontiguousarray(array, np.float32)) for array in arrays))


class TransMot(Method):
    """The transformer assigns recent tracks. The rest are compared by looks and place."""

    def __init__(self, network: GraphTransformer, without: Collection[str]) -> None:
        self._network = None if "transformer" in without else network.eval()
        self._chances, self._new = np.zeros((0, 0)), np.zeros(0)
        self._matches = np.zeros(0, np.int64)

    @torch.inference_mode()
    def prepare(self, moment: Moment) -> Array:
        """Run the cascade's first stage, and drop leftover detections that repeat a matched one."""
        looks, count = moment.looks, len(moment.targets)
        self._chances = np.full((count, len(looks.scores)), -1.0)
        self._new = np.ones(len(looks.scores))
        self._matches = np.full(count, -1)
        recent, rows = nodes_of(looks, moment.targets, moment.frame)
        if self._network is None or not len(recent) or not len(rows):
            return looks.scores
        targets = [moment.targets[n] for n in recent]
        logits = self._network(make_graphs(looks, rows, targets, moment.frame, moment.in_image))
        chances = logits[:, :-1].softmax(0)[:-1].T.numpy()
        self._chances[np.ix_(recent, rows)] = chances
        self._new[rows] = logits[:-1, -1].sigmoid()
        first, second = linear_sum_assignment(-chances)
        sure = chances[first, second] > _ASSIGNED
        self._matches[recent[first[sure]]] = taken = rows[second[sure]]
        plots, scores = looks.places.plots, looks.scores
        repeats = (rectangle_ious(plots, plots[taken]) > _DUPLICATE) & (
            scores[:, None] < scores[taken]
        )
        repeats[taken] = False
        return np.where(repeats.any(1) & (self._new > _ASSIGNED), 0.0, scores)

    def describe(self, moment: Moment, targets: Array, rows: Array) -> Array:
        """Return the assignment, and for leftover pairs the cost of re-matching."""
        latest = [(target.crops or target.recent)[-1].embedding for target in moment.targets]
        cosines = (np.array(latest)[targets] * moment.looks.embeddings[rows]).sum(1)
        own, found = moment.expected.plots[targets], moment.looks.places.plots[rows]
        shift = found - own
        tops = np.hypot(shift[:, ::2].mean(1), shift[:, 1]) / (own[:, 3] - own[:, 1])
        leftover = (self._matches[targets] < 0) & ~np.isin(rows, self._matches)
        rematching = np.where(leftover[:, None], np.column_stack([cosines, tops]), -2)
        assigned = self._chances[targets, rows], self._matches[targets] == rows, self._new[rows]
        return np.column_stack([*assigned, rematching, moment.unseen()[targets]])

    def likeness(self, crops: Sequence[Crops], which: Array, looks: Looks, rows: Array) -> Array:
        """Return the cosine to T of the crops from when an object was last visible."""
        visible = [[crop.embedding for crop in own.spread(STEPS)] for own in crops]
        return looks.cosines(rows, visible, which)
