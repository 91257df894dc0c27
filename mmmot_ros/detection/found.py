"""What a detector hands to the fusion."""

from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Detections


class Found(NamedTuple):
    """Detections in the LiDAR's frame, and the bird's-eye features of those that have any."""

    detections: Detections
    rows: Array = np.zeros(0, np.int64)
    features: Array = np.zeros((0, 0), np.float32)  # the 3x3 cells around each of those centres
