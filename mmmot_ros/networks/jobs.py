"""What our two convolution kernels share: the job that threads work on, and the inner loop."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mmmot_ros.arrays import Record, cached, compiled
from mmmot_ros.networks.lanes import BYTES, at_least, filled, load, spread, store

ROWS = 6  # whose sums fit in the registers
_ADDRESSES = "x", "weights", "bias", "added", "out"  # of floats, channels last; `added` may be 0
_SIZES = "images", "height", "width", "inputs", "outputs"  # outputs are a multiple of WIDTH
_WINDOWS = "sources", "pixels", "taps", "run"  # for the direct kernel alone
#: One convolution. Its ticket starts at 0.
JOB = np.dtype([(n, np.int64) for n in ("ticket", *_ADDRESSES, *_SIZES, "rectified", *_WINDOWS)])
inlined = functools.partial(compiled, forceinline=True)


@inlined
def no_sums() -> Any:
    """Return a zero for each of six rows."""
    zero = filled(0)
    return zero, zero, zero, zero, zero, zero


@inlined
def add_products(sums: Any, rows: Any, count: int, weights: int) -> Any:
    """Add the products of six rows, given by their addresses, and a matrix that is WIDTH wide."""
    a, b, c, d, e, f = sums
    for n in range(count):
        weight, at = load(weights + n * BYTES), 4 * n
        a = a + spread(rows[0] + at) * weight
        b = b + spread(rows[1] + at) * weight
        c = c + spread(rows[2] + at) * weight
        d = d + spread(rows[3] + at) * weight
        e = e + spread(rows[4] + at) * weight
        f = f + spread(rows[5] + at) * weight
    return a, b, c, d, e, f


@inlined
def store_sums(to: int, sums: Any) -> None:
    """Write six rows' sums one after the other."""
    a, b, c, d, e, f = sums
    store(to, a)
    store(to + BYTES, b)
    store(to + 2 * BYTES, c)
    store(to + 3 * BYTES, d)
    store(to + 4 * BYTES, e)
    store(to + 5 * BYTES, f)


@inlined
def ending(job: Record, channel: int) -> Any:
    """Return what `deliver` needs for WIDTH channels."""
    floor = filled(0 if job.rectified else -np.inf)
    return load(job.bias + 4 * channel), floor, job.added, job.out


@inlined
def deliver(end: Any, offset: int, sums: int) -> None:
    """Write the sums at an address to the output, with the bias, what is added, and the ReLU."""
    bias, floor, added, out = end
    value = load(sums) + bias
    store(out + offset, at_least(value + load(added + offset) if added else value, floor))


@functools.cache
def worker(work: Callable[[Any], None]) -> Any:
    """Return the C function of a job's address. Any number of threads may share one job."""
    signature = numba.void(numba.types.CPointer(numba.from_dtype(JOB)))
    return cached(lambda own, **options: numba.cfunc(signature, **options)(own), work).ctypes
