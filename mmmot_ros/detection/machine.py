"""What runs the detector's kernels, so that each is written once for the CPU and for a GPU.

A kernel takes `first` and `step`, and works on the items in `range(first, count, step)`. No item
reads what another writes, so the CPU does them all in one call, and a GPU gives each a thread.
Items that share a result change it through `add_to` and `raise_to`, in the kernel's own body.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mmmot_ros.arrays import Array, compiled

#: An array on the CPU, and a tensor on a GPU.
Buffer: TypeAlias = Any


@compiled
def add_to(array: Array, index: Any, value: float) -> None:
    """Add to an element. Sums must be exact, since a GPU adds in any order."""
    array[index] += value


@compiled
def raise_to(array: Array, index: Any, value: float) -> None:
    """Make an element at least a value."""
    array[index] = max(array[index], value)


class Machine:
    """The CPU."""

    #: Into how many items a kernel should split a long loop.
    lanes = 1

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Buffer:
        """Return a new buffer."""
        return np.zeros(shape, dtype)

    def constant(self, make: Callable[[int], Array], size: int) -> Buffer:
        """Return `make(size)`, which is computed once."""
        return _constant(make, size)

    def run(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Run a kernel that has so many items."""
        kernel(0, 1, *arguments)

    def select(self, flags: Buffer) -> tuple[Buffer, Buffer]:
        """Return the rows whose flag is 1, and their (1,) count. Any further one is len(flags)."""
        rows = np.flatnonzero(flags.view(bool))
        return rows, np.array([len(rows)])

    def group(self, keys: Buffer, groups: int) -> tuple[Buffer, Buffer]:
        """Sort by keys below `groups`. The key `groups` itself marks rows that do not matter.

        Returns the rows in stable order, and where each key's rows start.
        """
        return _counting_sort(keys, groups)


CPU = Machine()


@functools.lru_cache(16)
def _constant(make: Callable[[int], Array], size: int) -> Array:
    return make(size)


@compiled
def _counting_sort(keys: Array, groups: int) -> tuple[Array, Array]:
    starts = np.zeros(groups + 2, np.int32)
    for key in keys:
        if key < groups:
            starts[key + 2] += 1
    for key in range(groups):
        starts[key + 2] += starts[key + 1]
    order = np.empty(starts[-1], np.int32)
    for row, key in enumerate(keys):
        if key < groups:
            order[starts[key + 1]] = row
            starts[key + 1] += 1
    return order, starts[:-1]
