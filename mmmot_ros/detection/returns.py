"""Pick a cloud's real returns, however its driver marks the missing ones."""

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.poses import transform_point


@compiled
def is_return(x: float, y: float, z: float) -> bool:
    """Say whether a point was measured. Drivers write missing returns as NaN or as zeros."""
    return 0 < abs(x) + abs(y) + abs(z) < 1e9


@compiled
def sampled(points: Array, pose: Array, wanted: int) -> tuple[Array, int]:
    """Return every n-th return in another frame, and that n. It leaves at least `wanted`."""
    valid = 0
    for n in range(len(points)):
        valid += is_return(points[n, 0], points[n, 1], points[n, 2])
    # An odd step passes through every beam of a LiDAR that has a power of two of them.
    step = max((valid // wanted - 1) | 1, 1)
    result = np.empty(((valid + step - 1) // step, 3))
    count = wait = 0
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        if is_return(x, y, z):
            if wait == 0:
                own = result[count]
                own[0], own[1], own[2] = transform_point(pose, x, y, z)
                count, wait = count + 1, step
            wait -= 1
    return result, step
