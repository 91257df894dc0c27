"""What runs the detector's kernels, so that each is written once for the CPU and for a GPU.

A kernel takes `first` and `step`, and works on the items in `range(first, count, step)`. No item
reads what another writes, so the CPU does them all in one call, and a GPU gives each a thread.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mmmot_ros.arrays import Array, compiled

#: An array on the CPU, and a tensor on a GPU.
Buffer: TypeAlias = Any


class Machine:
    """The CPU."""

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Buffer:
        """Return a new buffer."""
        return np.zeros(shape, dtype)

    def run(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Run a kernel that has so many items."""
        kernel(0, 1, *arguments)

    def group(self, keys: Buffer, groups: int) -> tuple[Buffer, Buffer, Buffer]:
        """Sort by keys below `groups`. The key `groups` itself marks rows that do not matter.

        Returns the rows in stable order, where each key's rows start, and the keys that occur.
        The last of those may repeat.
        """
        return _counting_sort(keys, groups)


CPU = Machine()


@compiled
def _counting_sort(keys: Array, groups: int) -> tuple[Array, Array, Array]:
    starts = np.zeros(groups + 3, np.int32)
    for key in keys:
        starts[key + 2] += 1
    present, count = np.empty(groups + 1, np.int64), 0
    for key in range(groups):
        present[count] = key
        count += starts[key + 2] > 0
        starts[key + 2] += starts[key + 1]
    order = np.empty(len(keys), np.int32)
    for row, key in enumerate(keys):
        order[starts[key + 1]] = row
        starts[key + 1] += 1
    return order, starts[: groups + 1], present[:count]
