"""Train one matching cue: its network if it has one, then the trees that weigh what it says."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from mmmot_ros.arrays import Array
from mmmot_ros.association.association import Association
from mmmot_ros.association.attention import DualAttention
from mmmot_ros.association.model import AssociationModel
from mmmot_ros.association.sight import Sight
from mmmot_ros.association.transformer import GraphTransformer
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.objects import ImageDetections
from mmmot_ros.pipeline import Pipeline
from mmmot_ros.tracking.images.costs import REWARD
from mmmot_ros.training.cues.boosting import fit_trees
from mmmot_ros.training.cues.lessons import UNKNOWN, Lesson, with_gaps
from mmmot_ros.training.cues.likeness import fit_scale
from mmmot_ros.training.cues.networks import Reel, train_attention, train_transformer

STEPS = 3000
#: The parts that each cue can be trained without, to see what they are worth.
PARTS = {
    "switcher": ("switcher",),
    "transmot": ("transformer",),
    "dman": ("spatial_attention", "temporal_attention", "cost_sensitive"),
}
_TREES, _DEPTH, _MIN_PAIRS, _MIN_VOTES = 80, 4, 20, 3
#: The networks know the objects that the trees are fitted on, and so look surer than they are.
#: This share of the trees' log odds suited sequences that were left out of all training.
_BELIEF = 0.5
_MAX_OFFSET = 7.0  # log odds


def train_cue(
    rng: np.random.Generator,
    model: AssociationModel,
    lessons: Callable[[], Iterable[Lesson]],
    config: Config,
    steps: int,
) -> dict[str, float]:
    """Train the cue that `association` names, in place. `lessons` is called twice."""
    name, losses = config.association, {}
    without, networks = model.without[name], model.networks
    model.trees.pop(name, None)
    model.scales.pop(name, None)
    reels = _reels(Association(config, model), lessons())
    if name == "dman":
        networks.attention = DualAttention()
        losses["attention"] = train_attention(rng, networks.attention, reels, steps, without)
    elif name == "transmot" and not without:
        networks.transformer = GraphTransformer()
        losses["transformer"] = train_transformer(rng, networks.transformer, reels, steps)

    pipeline = Pipeline(config.updated({"association": "mahalanobis"}))
    pipeline.association = association = Association(config, model)
    gapped = (with_gaps(rng, lesson) for lesson in tqdm(lessons(), "tracking", unit=" sequences"))
    pairs = [rows for lesson in gapped for rows in _pairs(pipeline, association, lesson)]
    if sum(map(len, pairs)) < _MIN_PAIRS:
        raise InputError("the inputs need labelled objects in consecutive frames")
    table = np.concatenate(pairs)
    values = table[:, :-2]
    plain = table[:, -2]
    right = table[:, -1]
    offsets = np.clip(-plain - REWARD, -_MAX_OFFSET, _MAX_OFFSET)
    trees = fit_trees(values, right, offsets, _TREES, _DEPTH)
    model.trees[name] = trees = trees._replace(leaves=trees.leaves * _BELIEF)
    model.scales[name] = fit_scale(association.method, reels)
    for label, logits in (("plain", offsets), ("with the cue", offsets + trees(values))):
        losses[label] = round(float((np.logaddexp(0, logits) - right * logits).mean()), 4)
    return losses


def _reels(association: Association, lessons: Iterable[Lesson]) -> list[Reel]:
    reels = []
    for lesson in tqdm(lessons, "describing", unit=" sequences"):
        looks, identities, in_image = [], [], False
        association.restart()
        for frame, detections, ids in lesson:
            own = association.onlooker(Sight(frame), detections.boxes, detections.scores)
            looks.append(own._replace(maps=own.maps.astype(np.float16)))
            identities.append(ids)
            in_image = frame.in_image
        reels.append(Reel(in_image, looks, identities))
    return reels


def _pairs(pipeline: Pipeline, association: Association, lesson: Lesson) -> Iterable[Array]:
    """Track by the boxes alone. Yields the pairs' descriptions, then a column of their truth."""
    heard: list[tuple[Array, ...]] = []
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    latest: dict[int, int] = {}  # by identity, the track that followed it last
    pipeline.restart()
    association.listener = lambda *pairs: heard.append(pairs)
    for frame, detections, ids in lesson:
        if isinstance(detections, ImageDetections):
            frame = replace(frame, cameras=(replace(frame.cameras[0], detections=detections),))
        else:
            frame = replace(frame, detections=detections)
        pipeline.process(frame)
        while heard:
            tracks, rows, values = heard.pop()
            own = np.array([_identity(votes[track]) for track in tracks])
            # Whether two false boxes are one thing is not known.
            known = (np.minimum(own, ids[rows]) > UNKNOWN) & (np.maximum(own, ids[rows]) >= 0)
            # Nor should a cue learn to revive a track whose object has gone on in another.
            known &= (own < 0) | (tracks == [latest.get(identity) for identity in own])
            yield np.column_stack([values, own == ids[rows]])[known]
        table = pipeline.tracker.table
        for track, row in zip(table["id"], table["row"], strict=True):
            if 0 <= row < len(ids):
                votes[track][ids[row]] += 1
                latest[_identity(votes[track])] = track


def _identity(votes: Counter[int]) -> int:
    """Return whom a track mostly followed. Its last boxes are often on whoever hid it."""
    identity, count = max(votes.items(), key=lambda vote: vote[1], default=(UNKNOWN, 0))
    return identity if count >= max(_MIN_VOTES, 0.6 * votes.total()) else UNKNOWN
