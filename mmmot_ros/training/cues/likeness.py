"""Fit the scale that turns a cue's likeness into the log odds of being the same object."""

from collections.abc import Iterator, Sequence

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.history import History
from mmmot_ros.association.method import Method
from mmmot_ros.errors import optional_import
from mmmot_ros.training.cues.networks import Reel

_EVERY, _GAPS = 0.3, (0.5, 1.0, 2.0, 3.0)  # s between questions; from a history to its detections
_RIVALS = 2.5  # how many other objects a lost one is weighed against


def fit_scale(method: Method, reels: Sequence[Reel]) -> tuple[float, float]:
    """Return the slope and the offset, which are 0 without images of several objects."""
    filmed = [reel for reel in reels if reel.in_image] or reels
    table = np.concatenate([np.zeros((0, 2)), *(own for r in filmed for own in _pairs(method, r))])
    likeness, same = table[:, :1], table[:, 1] > 0
    if same.all() or not same.any():
        return 0.0, 0.0
    weights = np.where(same, 1 / same.mean(), _RIVALS / (1 - same.mean())) / (1 + _RIVALS)
    regression = optional_import("sklearn.linear_model", "training a cue").LogisticRegression()
    regression.fit(likeness, same, weights)
    return float(regression.coef_[0, 0]), float(regression.intercept_[0])


def _pairs(method: Method, reel: Reel) -> Iterator[Array]:
    """Yield the likeness of objects' crops to later clear detections, and the truth."""
    history, asked = History(), -np.inf
    stamps = np.array([looks.stamp for looks in reel.looks])
    for looks, ids in zip(reel.looks, reel.ids, strict=True):
        rows = {identity: row for row, identity in enumerate(ids.tolist()) if identity >= 0}
        rows = dict.fromkeys(history, -1) | rows
        history.add(rows, rows.values(), looks)
        known = [
            n for n, own in history.items() if rows[n] >= 0 and own.crops and own.crops[-1].clear
        ]
        if not known or looks.stamp < asked + _EVERY:
            continue
        asked = looks.stamp
        frames = np.searchsorted(stamps, looks.stamp + np.array(_GAPS))
        for frame in frames[frames < len(stamps)]:
            later, later_ids = reel.looks[frame], reel.ids[frame]
            clear = later.clear() & later.shown & (later_ids >= 0)
            which, found = np.nonzero(np.tile(clear, (len(known), 1)))
            if len(found):
                likeness = method.likeness([history[n].crops for n in known], which, later, found)
                yield np.column_stack([likeness, np.array(known)[which] == later_ids[found]])
