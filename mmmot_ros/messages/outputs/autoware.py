"""Tracks as Autoware's TrackedObjects."""

import functools
import struct
import uuid

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.messages.outputs import cdr
from mmmot_ros.messages.outputs.columns import pose_covariances, poses, row_bytes, six_by_six
from mmmot_ros.objects import Tracks, our_label
from mmmot_ros.tracking.records import TURN, VX, VY, VZ

TRACKED_OBJECTS = "autoware_perception_msgs/msg/TrackedObjects"
#: Our labels, by Autoware's ObjectClassification.label.
AUTOWARE_LABELS = (
    "unknown",
    "car",
    "truck",
    "bus",
    "trailer",
    "motorcycle",
    "cyclist",
    "pedestrian",
)

_SIGN_UNKNOWN, _AVAILABLE = 1, 2
_STATIONARY, _UNDER_WAY = 0.5, 2.0  # m/s
_UUID_NAMESPACE = uuid.UUID("5f0c7d52-3b1e-4c0a-9a57-6d6d6d6f7400")
#: The UUID, the existence, and a list of one label with its probability.
_OPENING = struct.Struct("<16sfIB3xf")
#: How sure the heading is, whether it stands still, and a box-shaped Shape without a footprint.
_CLOSING = struct.Struct("<B?2x4x")


def tracked_objects(stamp: int, frame: str, tracks: Tracks, run: str = "") -> cdr.Serialised:
    """Return TrackedObjects. UUIDs follow from the identity and the name of the run."""
    boxes = tracks.boxes
    accelerations = np.zeros((len(tracks), 6 + 36))
    motions = row_bytes(
        poses(boxes[:, :3], boxes[:, 6]), pose_covariances(tracks), _twists(tracks), accelerations
    )
    speeds = np.hypot(tracks.velocities[:, 0], tracks.velocities[:, 1])
    facts = zip(tracks.ids.tolist(), tracks.scores.tolist(), tracks.labels, strict=True)
    message = cdr.Writer(cdr.header(stamp, frame) + cdr.count(len(tracks)))
    for (identity, score, label), motion, speed, size in zip(
        facts, motions, speeds.tolist(), row_bytes(boxes[:, 3:6]), strict=True
    ):
        message.add(_OPENING.pack(_uuid(run, identity), score, 1, _number(label), 1.0), motion)
        heading = _AVAILABLE if speed > _UNDER_WAY else _SIGN_UNKNOWN
        message.add(_CLOSING.pack(heading, speed < _STATIONARY), size)
    return message.finish(TRACKED_OBJECTS)


@functools.lru_cache(4096)
def _uuid(run: str, identity: int) -> bytes:
    return uuid.uuid5(_UUID_NAMESPACE, f"{run}/{identity}").bytes


def _number(label: str) -> int:
    known = our_label(label)
    return AUTOWARE_LABELS.index(known) if known in AUTOWARE_LABELS else 0


def _twists(tracks: Tracks) -> Array:
    """Return the twists and their covariances in each object's own frame, as Autoware expects."""
    cos, sin = np.cos(tracks.boxes[:, 6]), np.sin(tracks.boxes[:, 6])
    turn = np.tile(np.eye(6), (len(tracks), 1, 1))
    turn[:, 0, 0] = cos
    turn[:, 0, 1] = sin
    turn[:, 1, 0] = -sin
    turn[:, 1, 1] = cos
    twists = np.column_stack([tracks.velocities, np.zeros((len(tracks), 2)), tracks.yaw_rates])
    covariances = turn @ six_by_six(tracks.covariances, [VX, VY, VZ, TURN]) @ turn.swapaxes(1, 2)
    return np.column_stack([(turn @ twists[..., None])[..., 0], covariances.reshape(-1, 36)])
