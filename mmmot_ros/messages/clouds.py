"""Read the coordinates of a PointCloud2, whatever its layout."""

from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import MAX_POINTS

_FLOATS = {7: "f4", 8: "f8"}  # by PointField.datatype


def read_points(cloud: Any) -> Array:
    """Return a cloud's x, y and z as (N, 3) float32. Invalid points are kept."""
    count = cloud.width * cloud.height
    if count > MAX_POINTS:
        raise InputError(f"its {count} points exceed the limit of {MAX_POINTS}")
    points = np.empty((cloud.height, cloud.width, 3), np.float32)
    if count == 0:
        return points.reshape(0, 3)
    packed_row = cloud.width * cloud.point_step
    row_step = max(cloud.row_step, packed_row)  # some drivers leave it at 0
    needed = (cloud.height - 1) * row_step + packed_row
    if len(cloud.data) < needed:
        raise InputError(f"its data has {len(cloud.data)} bytes, but its header describes {needed}")
    fields = {field.name.lower(): field for field in cloud.fields}
    for axis, name in enumerate("xyz"):
        if name not in fields:
            raise InputError(f"it has no {name!r} field, only {list(fields)}")
        if fields[name].datatype not in _FLOATS:
            raise InputError(f"its {name!r} field is neither float32 nor float64")
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _FLOATS[fields[name].datatype])
        if fields[name].offset + dtype.itemsize > cloud.point_step:
            raise InputError(
                f"its {name!r} field lies outside its point_step of {cloud.point_step}"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            points[..., axis] = np.ndarray(
                points.shape[:2],
                dtype,
                cloud.data,
                fields[name].offset,
                (row_step, cloud.point_step),
            )
    return points.reshape(-1, 3)
