"""Boosted decision trees, as arrays that a model file can hold."""

from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array, compiled


class Trees(NamedTuple):
    """Complete binary trees. The children of node n are 2n + 1 and 2n + 2."""

    columns: Array  # (trees, 2^depth - 1)
    thresholds: Array  # likewise; a larger value goes to the second child
    leaves: Array  # (trees, 2^depth)

    def __call__(self, values: Array) -> Array:
        """Return the sum of the leaves that each row of values reaches."""
        return _walk(np.ascontiguousarray(values, np.float32), *self)


@compiled
def _walk(values: Array, columns: Array, thresholds: Array, leaves: Array) -> Array:
    sums, inner = np.zeros(len(values)), columns.shape[1]
    for tree in range(len(columns)):
        for n in range(len(values)):
            node = 0
            while node < inner:
                node = 2 * node + 1 + (values[n, columns[tree, node]] > thresholds[tree, node])
            sums[n] += leaves[tree, node - inner]
    return sums
