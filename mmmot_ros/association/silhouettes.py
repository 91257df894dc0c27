"""Which pixels of a crop show its own object, and which whoever stands in front."""

import numpy as np

from mmmot_ros.arrays import Array, compiled

#: Half the width of a standing person, in widths of the box, at shares of its height from the top.
_LEVELS = np.array([-0.02, 0.0, 0.13, 0.22, 0.6, 1.0, 1.02])
_HALF_WIDTHS = np.array([-1.0, 0.12, 0.14, 0.39, 0.39, 0.32, -1.0])
_BROAD = 0.9  # a box of this aspect or more holds no such person, and is taken to be full
_BLUR = 0.2  # of the outline, in widths
_BODY_WIDTH, _BODY_HEIGHT = 0.18, 0.38  # from the middle of a crop, in its own sizes


def free_share(free: Array) -> Array:
    """Return how much of each crop's own object shows, given its `free_pixels`."""
    rows, columns = ((np.arange(size) + 0.5) / size - 0.5 for size in free.shape[1:])
    body = np.outer(np.abs(rows) < _BODY_HEIGHT, np.exp(-((columns / _BODY_WIDTH) ** 2) / 2))
    return np.tensordot(free, (body / body.sum()).astype("f4"))


@compiled
def free_pixels(regions: Array, boxes: Array, in_front: Array, size: tuple[int, int]) -> Array:
    """Return (N, height, width) weights of some regions' pixels: 1 where nobody covers them.

    `in_front` is the chance that each of the boxes stands in front of each region's object. A pixel
    in doubt counts less than its chance, since a neighbour's colours mislead.
    """
    width, height = size
    free = np.ones((len(regions), height, width), np.float32)
    for n, k in np.ndindex(in_front.shape):
        left, top, right, bottom = regions[n]
        box = boxes[k]
        if in_front[n, k] < 0.02 or box[0] > right or box[2] < left:
            continue
        ys = top + (np.arange(height) + 0.5) / height * (bottom - top)
        halves = np.interp((ys - box[1]) / (box[3] - box[1]), _LEVELS, _HALF_WIDTHS)
        broad = box[2] - box[0] >= _BROAD * (box[3] - box[1])
        for row in range(height):
            half = 0.5 if broad and halves[row] > 0 else halves[row]
            for column in range(width):
                x = left + (column + 0.5) / width * (right - left)
                inside = (half - abs((x - box[0]) / (box[2] - box[0]) - 0.5)) / _BLUR + 0.5
                free[n, row, column] *= (1 - in_front[n, k] * min(max(inside, 0.0), 1.0)) ** 2
    return free
