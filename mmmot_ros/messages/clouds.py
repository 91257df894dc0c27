"""Read the coordinates of a PointCloud2, whatever its layout."""

from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import MAX_POINTS

_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}  # by datatype


def read_points(cloud: Any) -> Array:
    """Return a cloud's x, y and z as (N, 3) float32. Invalid points are kept."""
    for field in cloud.fields:
        if field.name.lower() in ("x", "y", "z") and _TYPES.get(field.datatype, "?")[0] != "f":
            raise InputError(f"its {field.name!r} field is neither float32 nor float64")
    return _read_fields(cloud, ("x", "y", "z"))


def read_intensities(cloud: Any) -> Array | None:
    """Return a cloud's intensities as (N,) float32, or None if it has no usable ones."""
    try:
        return _read_fields(cloud, ("intensity",))[:, 0]
    except InputError:
        return None


def _read_fields(cloud: Any, names: tuple[str, ...]) -> Array:
    count = cloud.width * cloud.height
    if count > MAX_POINTS:
        raise InputError(f"its {count} points exceed the limit of {MAX_POINTS}")
    if count == 0:
        return np.zeros((0, len(names)), np.float32)
    packed_row = cloud.width * cloud.point_step
    row_step = max(cloud.row_step, packed_row)  # some drivers leave it at 0
    needed = (cloud.height - 1) * row_step + packed_row
    if len(cloud.data) < needed:
        raise InputError(f"its data has {len(cloud.data)} bytes, but its header describes {needed}")
    fields = {field.name.lower(): field for field in cloud.fields if field.datatype in _TYPES}
    values = np.empty((cloud.height, cloud.width, len(names)), np.float32)
    for column, name in enumerate(names):
        if name not in fields:
            raise InputError(f"it has no {name!r} field, only {list(fields)}")
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES[fields[name].datatype])
        if fields[name].offset + dtype.itemsize > cloud.point_step:
            raise InputError(
                f"its {name!r} field lies outside its point_step of {cloud.point_step}"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            values[..., column] = np.ndarray(
                values.shape[:2],
                dtype,
                cloud.data,
                fields[name].offset,
                (row_step, cloud.point_step),
            )
    return values.reshape(count, -1)
