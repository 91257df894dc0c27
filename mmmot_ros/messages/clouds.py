"""Read the coordinates, intensities and times of a PointCloud2, whatever its layout."""

from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import MAX_POINTS
from mmmot_ros.messages.headers import SECOND, stamp_of

_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}  # by datatype
_TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time")
_LONGEST_SCAN = 0.55  # s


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


def time_field(cloud: Any) -> str:
    """Return the name of the field that holds each point's time, if there is one."""
    names = {field.name.lower() for field in cloud.fields}
    return next((name for name in _TIME_FIELDS if name in names), "")


def read_times(cloud: Any, points: Array) -> Array | None:
    """Return the seconds from a cloud's stamp to each of its points, if it has usable times.

    Drivers count in seconds or nanoseconds, from the stamp or from any epoch, under the same field
    names. The span of the values tells the unit, and their distance from the stamp the origin.
    """
    try:
        values = _read_fields(cloud, (time_field(cloud),), np.float64)[:, 0]
    except InputError:
        return None
    few = slice(None, None, 2 * (len(values) // 2000) + 1)  # odd, so as to visit every ring
    real = np.isfinite(points[few]).all(1) & points[few].any(1) & (np.abs(values[few]) < 1e20)
    if not real.any():
        return None
    first = values[few][real].min()
    span = np.ptp(values[few][real])
    unit = next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 0 < span * unit < _LONGEST_SCAN), 0)
    if not unit:
        return None
    origins = (0.0, stamp_of(cloud) / SECOND, first * unit)
    origin = next(origin for origin in origins if abs(first * unit - origin) < _LONGEST_SCAN)
    with np.errstate(all="ignore"):
        return values * unit - origin


def _read_fields(cloud: Any, names: tuple[str, ...], kind: type = np.float32) -> Array:
    count = cloud.width * cloud.height
    if count > MAX_POINTS:
        raise InputError(f"its {count} points exceed the limit of {MAX_POINTS}")
    if count == 0:
        return np.zeros((0, len(names)), kind)
    packed_row = cloud.width * cloud.point_step
    row_step = max(cloud.row_step, packed_row)  # some drivers leave it at 0
    needed = (cloud.height - 1) * row_step + packed_row
    if len(cloud.data) < needed:
        raise InputError(f"its data has {len(cloud.data)} bytes, but its header describes {needed}")
    fields = {field.name.lower(): field for field in cloud.fields if field.datatype in _TYPES}
    for name in names:
        if name not in fields:
            raise InputError(f"it has no {name!r} field, only {list(fields)}")
    values: Array = np.empty((cloud.height, cloud.width, len(names)), kind)
    for column, name in enumerate(names):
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
