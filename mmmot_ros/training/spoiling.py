"""Make crops look like those of a worse camera: aslant, smeared, coarse, dark or overexposed."""

import cv2
import numpy as np

from mmmot_ros.arrays import Array

_ASLANT, _SMEARED, _COARSE, _ILL_EXPOSED = 0.4, 0.2, 0.2, 0.35  # shares of the crops
_ROLL = 0.12  # rad, the standard deviation of a camera's or a road's


def spoiled(rng: np.random.Generator, crops: Array) -> Array:
    """Return (N, height, width, 3) crops, each with its own faults or none."""
    result = crops.copy()
    for own in result:
        if rng.random() < _ASLANT:
            own[:] = _rolled(own, rng.normal(0, _ROLL), np.exp(rng.uniform(-0.7, 1.1)))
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


def _rolled(crop: Array, angle: float, aspect: float) -> Array:
    """Turn what a crop shows a little. Squeezing a wide box into it steepens the slant."""
    turn = np.array([[1, -angle / aspect], [angle * aspect, 1]])
    middle = (np.array(crop.shape[1::-1]) - 1) / 2
    matrix = np.column_stack([turn, middle - turn @ middle])
    return cv2.warpAffine(crop, matrix, crop.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
