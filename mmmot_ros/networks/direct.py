"""Convolutions of any size and stride in float32, and with them linear layers.

A table says where each output pixel's inputs lie, so nothing is copied. Six pixels go together,
and they are the same pixel of several images where possible, so that padding can be skipped.
"""

import functools
from typing import Any

import numba
import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.networks.jobs import (
    ROWS,
    add_products,
    deliver,
    ending,
    inlined,
    no_sums,
    store_sums,
)
from mmmot_ros.networks.lanes import BYTES, WIDTH, integer, next_ticket

_BATCH = 8 * ROWS  # pixels that use one part of the weights while it is in the cache
_FEWEST_SHARES = 16  # with fewer batches, the threads also split the channels


def packed_weights(weights: Array) -> Array:
    """Return a layer's (outputs, inputs, rows, columns) weights as a job takes them."""
    parts = weights.reshape(-1, WIDTH, *weights.shape[1:])
    return np.ascontiguousarray(parts.transpose(0, 3, 4, 2, 1), np.float32)


@functools.lru_cache(64)
def sources(height: int, width: int, size: int, stride: int, padding: int, by_rows: bool) -> Array:
    """Return the input pixel of each output row, column and tap, or -1 in the padding.

    With `by_rows`, a tap is a whole row of the window. That must not reach into the padding.
    """
    pixels = np.pad(np.arange(height * width).reshape(height, width), padding, constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (size, size))[::stride, ::stride]
    taps = windows[..., 0] if by_rows else windows.reshape(*windows.shape[:2], -1)
    return np.ascontiguousarray(taps, np.int64)


@inlined
def _locate(job: Record, first: int, count: int, zeros: int, starts: Array, ends: Array) -> None:
    """Note the addresses that a batch reads, and its places in the output."""
    across = 4 * job.inputs
    pixel, image = divmod(first, job.images)
    starts[:, count:] = zeros
    for n in range(count):
        start = job.x + image * job.height * job.width * across
        for tap in range(job.taps):
            source = integer(job.sources + 8 * (pixel * job.taps + tap))
            starts[tap, n] = start + source * across if source >= 0 else zeros
        ends[n] = (image * job.pixels + pixel) * 4 * job.outputs
        pixel, image = (pixel, image + 1) if image + 1 < job.images else (pixel + 1, 0)


@compiled
def _take_batches(jobs: Array, memory: Array, starts: Array, ends: Array) -> None:
    job = jobs[0]
    rows, taps, run, parts = job.images * job.pixels, job.taps, job.run, job.outputs // WIDTH
    shares = 1 if rows >= _FEWEST_SHARES * _BATCH else parts
    spare: Any = np.int64(memory.ctypes.data) // BYTES * BYTES + BYTES
    zeros, located = spare + ROWS * BYTES, -1
    while True:
        batch, share = divmod(next_ticket(jobs.ctypes.data), shares)
        count = min(_BATCH, rows - batch * _BATCH)
        if count <= 0:
            return
        if batch != located:
            _locate(job, batch * _BATCH, count, zeros, starts, ends)
            located = batch
        for part in range(share, parts, shares):
            end = ending(job, part * WIDTH)
            for n in range(0, count, ROWS):
                sums = no_sums()
                for tap in range(taps):
                    a, b, c = starts[tap, n], starts[tap, n + 1], starts[tap, n + 2]
                    d, e, f = starts[tap, n + 3], starts[tap, n + 4], starts[tap, n + 5]
                    if not a == b == c == d == e == f == zeros:
                        weights = job.weights + (part * taps + tap) * run * BYTES
                        sums = add_products(sums, (a, b, c, d, e, f), run, weights)
                store_sums(spare, sums)
                for k in range(min(ROWS, count - n)):
                    deliver(end, ends[n + k] + part * BYTES, spare + k * BYTES)


def work(address: Any) -> None:
    """Do one thread's share of the job at an address."""
    jobs = numba.carray(address, 1)
    memory = np.zeros((ROWS + 1) * BYTES + 4 * jobs[0].run, np.uint8)
    starts, ends = np.empty((jobs[0].taps, _BATCH), np.int64), np.empty(_BATCH, np.int64)
    _take_batches(jobs, memory, starts, ends)
