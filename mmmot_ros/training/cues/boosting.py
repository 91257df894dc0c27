"""Fit boosted trees by Newton steps on the logistic loss, as XGBoost does."""

import numpy as np
from scipy.special import expit

from mmmot_ros.arrays import Array
from mmmot_ros.association.trees import Trees
from mmmot_ros.errors import optional_import

_RATE, _MIN_WEIGHT, _SHRINKAGE = 0.08, 3.0, 5.0  # the last two in units of the loss's curvature


def fit_trees(values: Array, right: Array, offsets: Array, count: int, depth: int) -> Trees:
    """Return trees whose sum, added to the offsets, is the log odds of being right."""
    regressor = optional_import("sklearn.tree", "training a cue").DecisionTreeRegressor
    inner = 2**depth - 1
    values = values.astype(np.float32)
    logits = offsets.copy()
    trees = Trees(
        np.zeros((count, inner), np.int64),
        np.full((count, inner), np.inf, np.float32),
        np.zeros((count, inner + 1), np.float32),
    )
    for n in range(count):
        chances = expit(logits)
        curvatures = np.maximum(chances * (1 - chances), 1e-3)
        least = min(_MIN_WEIGHT / curvatures.sum(), 0.5)
        fitted = regressor(
            max_depth=depth, min_weight_fraction_leaf=least, max_features=0.7, random_state=n
        )
        tree = fitted.fit(values, (right - chances) / curvatures, curvatures).tree_
        pending = [(0, 0)]
        while pending:
            node, place = pending.pop()
            if place >= inner:
                weight = tree.weighted_n_node_samples[node]
                trees.leaves[n, place - inner] = (
                    _RATE * tree.value[node, 0, 0] * weight / (weight + _SHRINKAGE)
                )
            elif tree.children_left[node] < 0:  # an early leaf goes on to the left
                pending.append((node, 2 * place + 1))
            else:
                trees.columns[n, place] = tree.feature[node]
                trees.thresholds[n, place] = tree.threshold[node]
                pending += [
                    (tree.children_left[node], 2 * place + 1),
                    (tree.children_right[node], 2 * place + 2),
                ]
        logits += Trees(*(part[n : n + 1] for part in trees))(values)
    return trees
