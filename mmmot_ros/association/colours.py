"""Colour histograms of the stripes of a crop, from the shoulders to the shins."""

import numpy as np

from mmmot_ros.arrays import Array, compiled

_STRIPES, _BINS = 6, 6  # the bins of brightness, and of each of two opponent colours
COLOURS = _STRIPES * _BINS**3
_LOGS = np.log(np.arange(256) + 12.0)  # in which a shadow changes the brightness alone
_DARKEST, _BRIGHTNESS_RANGE, _COLOUR_RANGE = 2.5, 3.1, 0.9
_TOP, _BOTTOM, _HEIGHT, _WIDTH = 0.2, 0.83, 0.078, 0.13  # of the stripes, in shares of the crop
_NEGLIGIBLE = 1e-3  # a pixel's share of its row


def colour_histograms(crops: Array, free: Array) -> tuple[Array, Array]:
    """Return the colours of the pixels that `free` weighs, and how much each entry's stripe shows.

    Both are (N, COLOURS). Products of the first are Bhattacharyya coefficients.
    """
    rows, columns = ((np.arange(size) + 0.5) / size for size in crops.shape[1:3])
    down = np.exp(-(((rows - np.linspace(_TOP, _BOTTOM, _STRIPES)[:, None]) / _HEIGHT) ** 2) / 2)
    across = np.exp(-(((columns - 0.5) / _WIDTH) ** 2) / 2)
    weights = free * (across / across.sum()).astype("f4")
    counts = (down / down.sum(1, keepdims=True)).astype("f4") @ _count_rows(crops, weights, _LOGS)
    shares = counts.sum(2, keepdims=True)
    colours = np.sqrt(counts / (_STRIPES * shares + 1e-9)).reshape(len(crops), COLOURS)
    return colours, shares.repeat(_BINS**3, 2).reshape(len(crops), COLOURS)


@compiled
def _count_rows(crops: Array, weights: Array, logs: Array) -> Array:
    """Return the histogram of each row of pixels. Each is shared among eight bins."""
    counts = np.zeros((len(crops), crops.shape[1], _BINS**3), np.float32)
    for n, row in np.ndindex(crops.shape[:2]):
        own = counts[n, row]
        for column in range(crops.shape[2]):
            weight = weights[n, row, column]
            if weight < _NEGLIGIBLE:
                continue
            blue, green = logs[crops[n, row, column, 0]], logs[crops[n, row, column, 1]]
            red = logs[crops[n, row, column, 2]]
            i, x = _bin(((blue + green + red) * (1 / 3) - _DARKEST) * (1 / _BRIGHTNESS_RANGE))
            j, y = _bin((red - green) * (1 / _COLOUR_RANGE) + 0.5)
            k, z = _bin((blue - (green + red) / 2) * (1 / _COLOUR_RANGE) + 0.5)
            for a in range(2):
                for b in range(2):
                    share = weight * (x if a else 1 - x) * (y if b else 1 - y)
                    first = np.uint32(((i + a) * _BINS + j + b) * _BINS + k)
                    own[first] += share * (1 - z)
                    own[first + np.uint32(1)] += share * z
    return counts


@compiled
def _bin(value: float) -> tuple[int, float]:
    """Return the bin below a value in 0..1, and the share of the next one."""
    place = min(max(value, 0.0), 0.9999) * (_BINS - 1)
    return int(place), place - int(place)
