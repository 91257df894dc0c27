"""Boxes as vision_msgs."""

from collections.abc import Iterable

import numpy as np

from mmmot_ros.messages.outputs import cdr
from mmmot_ros.messages.outputs.columns import pose_covariances, poses, row_bytes
from mmmot_ros.messages.topics import DETECTIONS, RECTANGLES
from mmmot_ros.objects import Detections, Tracks


def detection_array(stamp: int, frame: str, objects: Tracks | Detections) -> cdr.Serialised:
    """Return a Detection3DArray. For tracks, its `id` fields hold the identities."""
    if isinstance(objects, Tracks):
        ids = objects.ids.tolist()
        covariances = pose_covariances(objects)
    else:
        ids = [""] * len(objects)
        covariances = np.zeros((len(objects), 36))
    centres = poses(objects.boxes[:, :3], objects.boxes[:, 6])
    numbers = row_bytes(objects.scores, centres, covariances, centres, objects.boxes[:, 3:6])
    return _array(DETECTIONS, cdr.header(stamp, frame), objects.labels, numbers, ids)


def rectangle_array(stamp: int, frame: str, tracks: Tracks) -> cdr.Serialised:
    """Return tracks in an image as a Detection2DArray, whose `id` fields hold the identities."""
    starts, ends = tracks.boxes[:, :2], tracks.boxes[:, 2:]
    zeros = np.zeros((len(tracks), 36))
    unplaced = poses(zeros[:, :3], zeros[:, 0])
    angles = zeros[:, 0]
    numbers = row_bytes(tracks.scores, unplaced, zeros, (starts + ends) / 2, angles, ends - starts)
    return _array(RECTANGLES, cdr.header(stamp, frame), tracks.labels, numbers, tracks.ids.tolist())


def _array(
    kind: str, header: bytes, labels: Iterable[str], numbers: list[bytes], ids: Iterable[object]
) -> cdr.Serialised:
    """Lay out detections that each hold a header, one label, a run of float64 and an id."""
    message = cdr.Writer(header + cdr.count(len(numbers)))
    openings = {label: header + cdr.count(1) + cdr.text(label) for label in set(labels)}
    for label, row, identity in zip(labels, numbers, ids, strict=True):
        message.add(openings[label], row)
        message.add(cdr.text(identity))
    return message.finish(kind)
