"""3x3 convolutions in float32 with a quarter of the multiplications (Lavin and Gray 2016).

A tile of 6x6 inputs is transformed, each of its 36 places is multiplied by a matrix of its own, and
the way back gives 4x4 outputs. A few tiles take all three steps together, within the cache.
Equal neighbours share their sums, which saves the multiplications where a map is empty.
"""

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
from mmmot_ros.networks.lanes import BYTES, WIDTH, differ, filled, load, next_ticket, store

_BATCH = 2 * ROWS  # tiles whose sums fit in the cache
_MOST_TILES = 4 * _BATCH  # in a batch, with those that share sums
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def transformed_weights(weights: Array) -> Array:
    """Return a layer's (outputs, inputs, 3, 3) weights as a job takes them."""
    places = (_KERNEL @ weights @ _KERNEL.T).reshape(-1, WIDTH, weights.shape[1], 36)
    return np.ascontiguousarray(places.transpose(0, 3, 2, 1), np.float32)


@inlined
def _forth(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, to: int, step: int) -> None:
    two, four, five = filled(2), filled(4), filled(5)
    p, q, r, s = e - four * c, d - four * b, e - c, d - b
    store(to, four * a + (e - five * c))
    store(to + step, p + q)
    store(to + 2 * step, p - q)
    store(to + 3 * step, r + two * s)
    store(to + 4 * step, r - two * s)
    store(to + 5 * step, four * b + (f - five * d))


@inlined
def _six(at: int, step: int) -> Any:
    a, b, c = load(at), load(at + step), load(at + 2 * step)
    return a, b, c, load(at + 3 * step), load(at + 4 * step), load(at + 5 * step)


@inlined
def _back(at: int, step: int, to: int, to_step: int) -> None:
    a, b, c, d, e, f = _six(at, step)
    p, q, r, s = b + c, b - c, d + e, d - e
    store(to, a + p + r)
    store(to + to_step, q + filled(2) * s)
    store(to + 2 * to_step, p + filled(4) * r)
    store(to + 3 * to_step, q + filled(8) * s + f)


@inlined
def _corner(job: Record, tile: int) -> tuple[int, int, int]:
    """Return the row and the column of a tile's first output, and its number among all pixels."""
    rest, column = divmod(tile, (job.width + 3) // 4)
    image, row = divmod(rest, (job.height + 3) // 4)
    return 4 * row, 4 * column, (image * job.height + 4 * row) * job.width + 4 * column


@inlined
def _is_inside(job: Record, top: int, left: int) -> bool:
    return 0 < top < job.height - 4 and 0 < left < job.width - 4


@inlined
def _repeats(job: Record, tile: int) -> bool:
    """Say whether a tile has the inputs of the one to its left."""
    top, left, pixel = _corner(job, tile)
    if not (_is_inside(job, top, left) and _is_inside(job, top, left - 4)):
        return False
    across = 4 * job.inputs
    for y in range(-1, 5):
        first = job.x + (pixel + y * job.width - 1) * across
        for at in range(first, first + 6 * across, BYTES):
            if differ(load(at), load(at - 4 * across)):
                return False
    return True


@compiled
def _transform(job: Record, tile: int, to: int, place: int, spare: int) -> None:
    top, left, pixel = _corner(job, tile)
    height, width, across = job.height, job.width, 4 * job.inputs
    down = across * width
    inside = _is_inside(job, top, left)
    for offset in range(0, across, BYTES):
        first, x_step, y_step = job.x + pixel * across - across - down + offset, across, down
        if not inside:
            for y in range(6):
                for x in range(6):
                    shown = 0 < top + y <= height and 0 < left + x <= width
                    value = load(first + y * down + x * across) if shown else filled(0)
                    store(spare + (6 * y + x) * BYTES, value)
            first, x_step, y_step = spare, BYTES, 6 * BYTES
        for y in range(6):
            a, b, c, d, e, f = _six(first + y * y_step, x_step)
            _forth(a, b, c, d, e, f, spare + 6 * y * BYTES, BYTES)
        for x in range(6):
            a, b, c, d, e, f = _six(spare + x * BYTES, 6 * BYTES)
            _forth(a, b, c, d, e, f, to + x * place + offset, 6 * place)


@inlined
def _multiply(at: int, inputs: int, weights: int, to: int) -> None:
    row = 4 * inputs
    rows = at, at + row, at + 2 * row, at + 3 * row, at + 4 * row, at + 5 * row
    store_sums(to, add_products(no_sums(), rows, inputs, weights))


@compiled
def _finish(job: Record, tile: int, sums: int, channel: int, place: int, spare: int) -> None:
    top, left, pixel = _corner(job, tile)
    width, across, end = job.width, 4 * job.outputs, ending(job, channel)
    for x in range(6):
        _back(sums + x * place, 6 * place, spare + x * BYTES, 6 * BYTES)
    columns = min(4, width - left)
    for y in range(min(4, job.height - top)):
        row = spare + 6 * y * BYTES
        _back(row, BYTES, row, BYTES)
        for x in range(columns):
            deliver(end, (pixel + y * width + x) * across + 4 * channel, row + x * BYTES)


@compiled
def _take_batches(jobs: Array, memory: Array, batch: Array, place: int, sum_place: int) -> None:
    job = jobs[0]
    row, tiles = 4 * job.inputs, job.images * ((job.height + 3) // 4) * ((job.width + 3) // 4)
    transformed: Any = np.int64(memory.ctypes.data) // BYTES * BYTES + BYTES
    sums, spare = transformed + 36 * place, transformed + 36 * (place + sum_place)
    tile = 0
    while tile < tiles:
        count = slots = 0
        while slots < _BATCH and count < _MOST_TILES:
            if tile % _BATCH == 0:
                tile = _BATCH * next_ticket(jobs.ctypes.data)
            if tile >= tiles:
                break
            if not (count and batch[count - 1, 0] == tile - 1 and _repeats(job, tile)):
                _transform(job, tile, transformed + slots * row, place, spare)
                slots += 1
            batch[count, 0], batch[count, 1] = tile, slots - 1
            tile, count = tile + 1, count + 1
        for channel in range(0, job.outputs, WIDTH):
            for k in range(36):
                weights = job.weights + (36 * channel + k * WIDTH) * row
                for n in range(0, slots, ROWS):
                    rows = transformed + k * place + n * row
                    _multiply(rows, job.inputs, weights, sums + k * sum_place + n * BYTES)
            for n in range(count):
                _finish(job, batch[n, 0], sums + batch[n, 1] * BYTES, channel, sum_place, spare)


def work(address: Any) -> None:
    """Do one thread's share of the job at an address. Its inputs are a multiple of WIDTH."""
    jobs = numba.carray(address, 1)
    # An odd count of cache lines keeps the 36 places from sharing the same few slots of the cache.
    place, sum_place = 4 * _BATCH * jobs[0].inputs + BYTES, (_BATCH + 1) * BYTES
    memory = np.zeros(36 * (place + sum_place + BYTES) + BYTES, np.uint8)
    _take_batches(jobs, memory, np.empty((_MOST_TILES, 2), np.int64), place, sum_place)
