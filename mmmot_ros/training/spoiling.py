"""Make crops look like those of a worse camera: smeared, coarse, dark or overexposed."""

import cv2
import numpy as np

from mmmot_ros.arrays import Array

_SMEARED, _COARSE, _ILL_EXPOSED = 0.2, 0.2, 0.35  # shares of the crops


def spoiled(rng: np.random.Generator, crops: Array) -> Array:
    """Return (N, height, width, 3) crops, each with its own faults or none."""
    result = crops.copy()
    for own in result:
        if rng.random() < _SMEARED:
            own[:] = cv2.blur(own, rng.integers((2, 1), (9, 4)).tolist())
        if rng.random() < _COARSE:
            small = cv2.resize(own, (int(rng.integers(10, 24)),) * 2, interpolation=cv2.INTER_AREA)
            own[:] = cv2.resize(small, own.shape[1::-1])
        if rng.random() < _ILL_EXPOSED:
            gamma, gain = np.exp(rng.normal(0, (0.4, 0.6)))
            own[:] = np.clip(
                255 * gain * (own / 255) ** gamma + rng.normal(0, 3, own.shape), 0, 255
            )
    return result
