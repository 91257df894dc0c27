"""Cut rectangles out of an image, by RoIAlign on its pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera

_HALF = 128  # the weight of one sample along one axis, so that a column's sum fits 16 bits


def camera_crops(
    cameras: Sequence[Camera], chosen: Array, rectangles: Array, size: tuple[int, int]
) -> Array:
    """Return the `roi_align` of each rectangle in the image of its chosen camera."""
    crops = np.empty((len(rectangles), size[1], size[0], 3), np.uint8)
    for n in set(chosen.tolist()):
        own = chosen == n
        crops[own] = roi_align(cameras[n].image, rectangles[own], size)
    return crops


def roi_align(image: Any, rectangles: Array, size: tuple[int, int]) -> Array:
    """Return (N, 4) rectangles at a width and height, each pixel the mean of four bilinear samples.

    The image's edges go on for ever, and a rectangle whose sides are swapped is mirrored.
    """
    image, rectangles = np.asarray(image), np.array(rectangles, float, order="C")
    if image.shape[2:] != (3,) or image.dtype != np.uint8 or not image.size:
        raise InputError(
            f"an image must be (height, width, 3) uint8, not {image.shape} {image.dtype}"
        )
    # A turned view is read in the order of its memory, since copying it is slow.
    if abs(image.strides[0]) < abs(image.strides[1]):
        return roi_align(image.swapaxes(0, 1), rectangles[:, [1, 0, 3, 2]], size[::-1]).swapaxes(
            1, 2
        )
    for axis in (0, 1):
        if image.strides[axis] < 0:
            image = np.flip(image, axis)
            rectangles[:, 1 - axis :: 2] = image.shape[axis] - 1 - rectangles[:, 1 - axis :: 2]
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    rows.flags.writeable = False  # so that messages' images need no code of their own
    return _crops(rows, rectangles, *size)


@compiled
def _taps(start: float, stop: float, count: int, pixels: int) -> tuple[Array, Array]:
    """Return the four pixels along an axis that make up each of so many, and their weights."""
    places, weights = np.empty((count, 4), np.uint32), np.empty((count, 4), np.uint16)
    for n in range(count):
        for k in (0, 2):
            place = start + (stop - start) * (n + 0.25 + k / 4) / count
            place = min(place, pixels - 1.0) if place > 0 else 0.0
            share = int(place % 1 * _HALF + 0.5)
            places[n, k], places[n, k + 1] = int(place), min(int(place) + 1, pixels - 1)
            weights[n, k], weights[n, k + 1] = _HALF - share, share
    return places, weights


@compiled
def _crops(image: Array, rectangles: Array, width: int, height: int) -> Array:
    """Blend whole rows first, which runs as vectors, and then the columns that are wanted."""
    crops = np.empty((len(rectangles), height, width, 3), np.uint8)
    line = np.empty(image.shape[1], np.uint16)
    for n, (left, top, right, bottom) in enumerate(rectangles):
        columns, across = _taps(left, right, width, image.shape[1] // 3)
        rows, down = _taps(top, bottom, height, len(image))
        begin, end = np.uint64(3 * columns.min()), np.uint64(3 * columns.max() + 3)
        columns *= np.uint32(3)
        for v in range(height):
            (a, b, c, d), (p, q, r, s) = rows[v], down[v]
            for i in range(begin, end):
                line[i] = p * image[a, i] + q * image[b, i] + r * image[c, i] + s * image[d, i]
            for u in range(width):
                blue = green = red = np.uint64(2**15)
                for k in range(4):
                    i, weight = columns[u, k], across[u, k]
                    blue += weight * line[i]
                    green += weight * line[i + np.uint32(1)]
                    red += weight * line[i + np.uint32(2)]
                for k, total in enumerate((blue, green, red)):
                    crops[n, v, u, k] = total >> np.uint64(16)
    return crops
