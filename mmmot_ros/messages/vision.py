"""Boxes as vision_msgs, serialised here.

Building rclpy's objects for 100 tracks takes a third of the time that finding them does.
"""

import struct
from collections.abc import Iterable

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.messages.definitions import Serialised
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.topics import RECTANGLES
from mmmot_ros.messages.tracks import DETECTIONS, pose_covariances
from mmmot_ros.objects import Detections, Tracks

_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
_ONE = struct.pack("<I", 1)


def detection_array(stamp: int, frame: str, objects: Tracks | Detections) -> Serialised:
    """Return a Detection3DArray. For tracks, its `id` fields hold the identities."""
    boxes, count = objects.boxes, len(objects)
    half = boxes[:, 6] / 2
    poses = np.column_stack([boxes[:, :3], np.zeros((count, 2)), np.sin(half), np.cos(half)])
    covariances = (
        pose_covariances(objects) if isinstance(objects, Tracks) else np.zeros((count, 36))
    )
    ids = objects.ids.tolist() if isinstance(objects, Tracks) else [""] * count
    numbers = np.column_stack([objects.scores, poses, covariances, poses, boxes[:, 3:6]])
    return Serialised(DETECTIONS, _array(stamp, frame, objects.labels, numbers, ids))


def rectangle_array(stamp: int, frame: str, tracks: Tracks) -> Serialised:
    """Return tracks in an image as a Detection2DArray, whose `id` fields hold the identities."""
    starts, ends = tracks.boxes[:, :2], tracks.boxes[:, 2:]
    poses = np.zeros((len(tracks), 7 + 36))
    poses[:, 6] = 1
    angles = np.zeros(len(tracks))
    numbers = np.column_stack([tracks.scores, poses, (starts + ends) / 2, angles, ends - starts])
    return Serialised(RECTANGLES, _array(stamp, frame, tracks.labels, numbers, tracks.ids.tolist()))


def _text(value: object) -> bytes:
    """Return a string, padded to four bytes."""
    data = str(value).encode(errors="replace").replace(b"\0", b"") + b"\0"
    return struct.pack("<I", len(data)) + data + bytes(-len(data) % 4)


def _array(
    stamp: int, frame: str, labels: Iterable[str], numbers: Array, ids: list[object]
) -> bytes:
    """Lay out detections that each hold a header, one label, a run of float64 and an id."""
    header = struct.pack("<iI", *divmod(stamp, SECOND)) + _text(frame)
    data = bytearray(header + struct.pack("<I", len(numbers)))
    openings = {label: header + _ONE + _text(label) for label in set(labels)}
    for label, row, identity in zip(labels, numbers.astype("<f8"), ids, strict=True):
        data += openings[label]
        data += bytes(len(data) % 8) + row.tobytes() + _text(identity)
    return _LITTLE_ENDIAN_CDR + data
