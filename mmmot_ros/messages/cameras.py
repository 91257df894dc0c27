"""Read Image, CompressedImage and CameraInfo messages."""

from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from rosbags.image import ImageError, image_to_cvimage
from rosbags.image.image import to_cvtype

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Calibration

MAX_PIXELS = 50_000_000
_MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant", "fisheye")


def read_image(message: Any) -> Array:
    """Return an image message as (height, width, 3) uint8 in BGR order."""
    try:
        return _decompress(message) if hasattr(message, "format") else _unpack(message)
    except (ImageError, cv2.error, TypeError) as error:
        raise InputError(f"it cannot be decoded: {' '.join(str(error).split())}") from error


def _decompress(message: Any) -> Array:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    image = (
        cv2.imdecode(np.frombuffer(message.data, np.uint8), flags) if len(message.data) else None
    )
    if image is None:
        raise InputError(f"its data is not a readable {message.format!r} image")
    return image


def _unpack(message: Any) -> Array:
    if not 0 < message.width * message.height <= MAX_PIXELS:
        raise InputError(
            f"its size, {message.width}x{message.height}, is not 1 to {MAX_PIXELS} pixels"
        )
    bits, _, _, channels = to_cvtype(message.encoding)
    row = message.width * channels * bits // 8
    step = max(message.step, row)
    rows = message.height * 3 // 2 if message.encoding in ("nv12", "nv21") else message.height
    if len(message.data) < step * rows:
        raise InputError(
            f"its data has {len(message.data)} bytes, but its header describes {step * rows}"
        )
    padded = np.frombuffer(message.data, np.uint8, step * rows).reshape(rows, step)
    packed: Any = SimpleNamespace(
        height=rows,
        width=message.width,
        encoding=message.encoding,
        is_bigendian=bool(message.is_bigendian),
        data=np.ascontiguousarray(padded[:, :row]),
    )
    return np.asarray(image_to_cvimage(packed, "bgr8"))


def read_calibration(
    info: Any, rectified: bool, width: int, height: int
) -> tuple[Calibration, Array]:
    """Return the calibration of an image of this size, and the pose into its optical frame.

    The pose starts from the frame that the header names. It is the identity for raw images.
    """
    k, r, p = (
        np.asarray(getattr(info, name, getattr(info, name.upper(), ())), float) for name in "krp"
    )
    distortion = tuple(map(float, getattr(info, "d", getattr(info, "D", ()))))
    pose = np.eye(4)
    if rectified and p[0] > 0 and p[5] > 0:
        matrix, distortion = p.reshape(3, 4)[:, :3].copy(), ()
        pose[:3, :3] = r.reshape(3, 3) if r.any() else np.eye(3)
        pose[:3, 3] = (p[3] - p[2] * p[11]) / p[0], (p[7] - p[6] * p[11]) / p[5], p[11]
    else:
        matrix = k.reshape(3, 3).copy()
    if not (
        matrix[0, 0] > 0
        and matrix[1, 1] > 0
        and np.isfinite([*matrix.flat, *pose.flat, *distortion]).all()
    ):
        raise InputError(
            "its CameraInfo is uncalibrated: k holds no focal length, or a value is not finite"
        )
    if any(distortion) and info.distortion_model not in _MODELS:
        raise InputError(
            f"its CameraInfo has the unknown distortion model {info.distortion_model!r}"
        )
    matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset
    matrix[0] *= width / (info.roi.width or info.width or width)
    matrix[1] *= height / (info.roi.height or info.height or height)
    fisheye = bool(distortion) and info.distortion_model in ("equidistant", "fisheye")
    return Calibration(matrix, width, height, distortion, fisheye), pose
