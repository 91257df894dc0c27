"""Train the small networks of a profile."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from mmmot_ros.arrays import Array
from mmmot_ros.tracking.profile import Network

MIN_ERRORS = 200  # examples each of right and wrong, below which a prior model should stay
# Several narrow networks are trained side by side and averaged, which is steadier than one.
_MEMBERS, _UNITS = 4, 8
_STEPS, _BATCH, _RATE = 1500, 512, 0.02


def fit_network(
    values: Array,
    names: Sequence[str],
    used: Sequence[str],
    targets: Array,
    weights: Array,
    decay: float = 1e-3,
) -> Network:
    """Fit a network to targets in 0..1, from those columns of `values` whose names are `used`."""
    rng = np.random.default_rng(0)
    inputs = values[:, [names.index(name) for name in used]]
    limits = np.quantile(inputs, [0.001, 0.999], axis=0).T
    inputs = np.clip(inputs, *limits.T)
    centre, spread = inputs.mean(0), inputs.std(0) + 1e-3
    design = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))]).astype(np.float32)
    first = rng.normal(0, 0.2, (len(used) + 1, _MEMBERS * _UNITS)).astype(np.float32)
    second = rng.normal(0, 0.2, (_MEMBERS, _UNITS)).astype(np.float32)
    bias = np.zeros(_MEMBERS, np.float32)
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in (first, second, bias)]
    batches = rng.choice(len(design), (_STEPS, _BATCH), p=weights / weights.sum())
    for step, rows in enumerate(batches, 1):
        x = design[rows]
        hidden = np.maximum(x @ first, 0).reshape(_BATCH, _MEMBERS, _UNITS)
        error = (
            expit(np.einsum("bmu,mu->bm", hidden, second) + bias)
            - targets[rows, None].astype(np.float32)
        ) / _BATCH
        back = (error[..., None] * second * (hidden > 0)).reshape(_BATCH, -1)
        gradients = (
            x.T @ back + decay * first,
            np.einsum("bm,bmu->mu", error, hidden) + decay * second,
            error.sum(0),
        )
        rate = _RATE * (1 - step / (_STEPS + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        parts = zip((first, second, bias), gradients, moments, strict=True)
        for part, gradient, (mean, square) in parts:  # Adam
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part -= rate * mean / (np.sqrt(square) + 1e-8)
    raw = first[:-1] / spread[:, None]
    return Network(
        tuple(used),
        limits,
        np.vstack([raw, first[-1] - centre @ raw]),
        np.append(second / _MEMBERS, bias.mean()),
    )
