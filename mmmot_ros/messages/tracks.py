"""Tracks as Autoware messages, and the parts that messages share."""

import math
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import quaternion_of
from mmmot_ros.messages.definitions import Factory
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.topics import TRANSFORMS
from mmmot_ros.messages.transforms import Joint
from mmmot_ros.objects import Tracks, our_label

DETECTIONS = "vision_msgs/msg/Detection3DArray"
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
_TILT_VARIANCE = 0.01  # for roll, pitch and their rates, which are not estimated
_UUID_NAMESPACE = uuid.UUID("5f0c7d52-3b1e-4c0a-9a57-6d6d6d6f7400")


def make_header(make: Factory, stamp: int, frame: str) -> Any:
    """Return a Header for a stamp in nanoseconds."""
    time = make("builtin_interfaces/msg/Time", sec=stamp // SECOND, nanosec=stamp % SECOND)
    return make("std_msgs/msg/Header", stamp=time, frame_id=frame)


def make_vector(make: Factory, x: float, y: float, z: float) -> Any:
    """Return a Vector3."""
    return make("geometry_msgs/msg/Vector3", x=x, y=y, z=z)


def make_pose(make: Factory, x: float, y: float, z: float, yaw: float) -> Any:
    """Return an upright Pose."""
    return make(
        "geometry_msgs/msg/Pose",
        position=make("geometry_msgs/msg/Point", x=x, y=y, z=z),
        orientation=make("geometry_msgs/msg/Quaternion", z=math.sin(yaw / 2), w=math.cos(yaw / 2)),
    )


def tf_message(make: Factory, stamp: int, joints: Iterable[Joint]) -> Any:
    """Return a TFMessage."""
    stamped = []
    for parent, child, pose, _ in joints:
        x, y, z, w = quaternion_of(pose).tolist()
        transform = make(
            "geometry_msgs/msg/Transform",
            translation=make_vector(make, *pose[:3, 3].tolist()),
            rotation=make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w),
        )
        stamped.append(
            make(
                "geometry_msgs/msg/TransformStamped",
                header=make_header(make, stamp, parent),
                child_frame_id=child,
                transform=transform,
            )
        )
    return make(TRANSFORMS, transforms=stamped)


def _six_by_six(covariances: Array, entries: list[int]) -> Array:
    """Lay out the covariance of x, y, z and yaw, or of their rates, as ROS does."""
    full = np.zeros((len(covariances), 6, 6))
    places = np.array([0, 1, 2, 5])
    full[:, places[:, None], places] = covariances[:, entries][:, :, entries]
    full[:, 3, 3] = full[:, 4, 4] = _TILT_VARIANCE
    return full


def pose_covariances(tracks: Tracks) -> Array:
    """Return the (N, 36) covariances of the tracks' poses."""
    return _six_by_six(tracks.covariances, [0, 1, 2, 6]).reshape(-1, 36)


def _poses(make: Factory, tracks: Tracks) -> list[Any]:
    return [
        make(
            "geometry_msgs/msg/PoseWithCovariance",
            pose=make_pose(make, *place),
            covariance=covariance,
        )
        for place, covariance in zip(
            tracks.boxes[:, [0, 1, 2, 6]].tolist(), pose_covariances(tracks), strict=True
        )
    ]


def _twists(make: Factory, tracks: Tracks) -> list[Any]:
    """Return the twists in each object's own frame, as Autoware expects."""
    cos, sin = np.cos(tracks.boxes[:, 6]), np.sin(tracks.boxes[:, 6])
    turn = np.tile(np.eye(6), (len(tracks), 1, 1))
    turn[:, 0, 0], turn[:, 0, 1], turn[:, 1, 0], turn[:, 1, 1] = cos, sin, -sin, cos
    linear = (turn[:, :3, :3] @ tracks.velocities[:, :, None])[:, :, 0]
    covariances = turn @ _six_by_six(tracks.covariances, [7, 8, 9, 10]) @ turn.transpose(0, 2, 1)
    return [
        make(
            "geometry_msgs/msg/TwistWithCovariance",
            twist=make(
                "geometry_msgs/msg/Twist",
                linear=make_vector(make, *velocity),
                angular=make_vector(make, 0.0, 0.0, rate),
            ),
            covariance=covariance,
        )
        for velocity, rate, covariance in zip(
            linear.tolist(), tracks.yaw_rates.tolist(), covariances.reshape(-1, 36), strict=True
        )
    ]


def tracked_objects(make: Factory, header: Any, tracks: Tracks, run: str = "") -> Any:
    """Return Autoware's TrackedObjects. UUIDs follow from the identity and the name of the run."""
    objects = []
    speeds = np.hypot(tracks.velocities[:, 0], tracks.velocities[:, 1]).tolist()
    columns = (
        tracks.ids.tolist(),
        tracks.labels,
        tracks.scores.tolist(),
        tracks.boxes[:, 3:6].tolist(),
        speeds,
    )
    for identity, label, score, size, speed, pose, twist in zip(
        *columns, _poses(make, tracks), _twists(make, tracks), strict=True
    ):
        known = our_label(label)
        number = AUTOWARE_LABELS.index(known) if known in AUTOWARE_LABELS else 0
        name = np.frombuffer(uuid.uuid5(_UUID_NAMESPACE, f"{run}/{identity}").bytes, np.uint8)
        kinematics = make(
            "autoware_perception_msgs/msg/TrackedObjectKinematics",
            pose_with_covariance=pose,
            twist_with_covariance=twist,
            orientation_availability=_AVAILABLE if speed > _UNDER_WAY else _SIGN_UNKNOWN,
            is_stationary=speed < _STATIONARY,
        )
        objects.append(
            make(
                "autoware_perception_msgs/msg/TrackedObject",
                object_id=make("unique_identifier_msgs/msg/UUID", uuid=name),
                existence_probability=score,
                classification=[
                    make(
                        "autoware_perception_msgs/msg/ObjectClassification",
                        label=number,
                        probability=1.0,
                    )
                ],
                kinematics=kinematics,
                shape=make(
                    "autoware_perception_msgs/msg/Shape", dimensions=make_vector(make, *size)
                ),
            )
        )
    return make(TRACKED_OBJECTS, header=header, objects=objects)
