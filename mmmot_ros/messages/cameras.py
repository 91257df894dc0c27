"""Read Image, CompressedImage and CameraInfo messages."""

import io
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import PIL.Image
from rosbags.image import ImageError, image_to_cvimage
from rosbags.image.image import to_cvtype

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Calibration
from mmmot_ros.messages.problems import SetupError

MAX_PIXELS = 50_000_000
_MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant", "fisheye")
_PLAIN = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}


def read_image(message: Any) -> Array:
    """Return an image message as (height, width, 3) uint8 in BGR order."""
    try:
        return _decompress(message) if hasattr(message, "format") else _unpack(message)
    except (ImageError, cv2.error, TypeError) as error:
        raise InputError(f"it cannot be decoded: {' '.join(str(error).split())}") from error


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"its size, {width}x{height}, is not 1 to {MAX_PIXELS} pixels")


def _decompress(message: Any) -> Array:
    unreadable = InputError(f"its data is not a readable {message.format!r} image")
    try:  # the header alone, since a small file can unpack to gigabytes
        size = PIL.Image.open(
            io.BytesIO(message.data), formats=("JPEG", "PNG", "TIFF", "WEBP", "BMP")
        ).size
    except PIL.Image.DecompressionBombError:
        raise InputError(f"its size exceeds the limit of {MAX_PIXELS} pixels") from None
    except Exception as error:  # each format's reader fails in its own way
        raise unreadable from error
    _check_size(*size)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.frombuffer(message.data, np.uint8), flags)
    if image is None:
        raise unreadable
    return image


def _unpack(message: Any) -> Array:
    _check_size(message.width, message.height)
    bits, _, _, channels = to_cvtype(message.encoding)
    if bits > 8 and not message.encoding.endswith("16"):
        raise InputError(f"its encoding, {message.encoding!r}, is not that of a picture")
    row = message.width * channels * bits // 8
    step = max(message.step, row)
    rows = message.height * 3 // 2 if message.encoding in ("nv12", "nv21") else message.height
    if len(message.data) < step * rows:
        raise InputError(
            f"its data has {len(message.data)} bytes, but its header describes {step * rows}"
        )
    padded = np.frombuffer(message.data, np.uint8, step * rows).reshape(rows, step)
    data = np.ascontiguousarray(padded[:, :row])
    encoding = message.encoding
    if encoding.endswith("16"):  # which often carries only 10, 12 or 14 bits
        wide = data.view(">u2" if message.is_bigendian else "<u2")
        depth = max(10, 2 * -(-int(wide.max()).bit_length() // 2))
        data = (wide >> (depth - 8)).astype(np.uint8)
        encoding = encoding.replace("16", "8")
    packed: Any = SimpleNamespace(
        height=rows,
        width=message.width,
        encoding=_PLAIN.get(encoding, encoding),
        is_bigendian=False,
        data=data,
    )
    return np.asarray(image_to_cvimage(packed, "bgr8"))


def image_size(info: Any) -> tuple[int, int]:
    """Return the width and height of the images that a CameraInfo describes."""
    width = (info.roi.width or info.width) // max(info.binning_x, 1)
    height = (info.roi.height or info.height) // max(info.binning_y, 1)
    _check_size(width, height)
    return width, height


@np.errstate(all="ignore")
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
        and (np.abs([*matrix.flat, *pose.flat, *distortion]) < 1e7).all()
    ):
        raise SetupError(
            "its CameraInfo is uncalibrated: k holds no focal length, or a value is not finite",
            "calibrate the camera, and give its driver the file in camera_info_url",
        )
    if any(distortion) and info.distortion_model not in _MODELS:
        raise SetupError(
            f"its CameraInfo has the unknown distortion model {info.distortion_model!r}",
            "name a rectified image in `images`",
        )
    if not np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.005):
        raise SetupError("the r of its CameraInfo is no rotation", "calibrate the camera again")
    matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset
    matrix[0] *= width / (info.roi.width or info.width or width)
    matrix[1] *= height / (info.roi.height or info.height or height)
    fisheye = bool(distortion) and info.distortion_model in ("equidistant", "fisheye")
    return Calibration(matrix, width, height, distortion, fisheye), pose
