"""Small messages as rosbags' objects, for writing bags."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from mmmot_ros.geometry.poses import quaternion_of
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.topics import TRANSFORMS
from mmmot_ros.messages.transforms import Joint


def make(name: str, /, **fields: Any) -> Any:
    """Return a message of the named type. The fields that are not given get defaults."""
    return typestore().types[name](**(_defaults(name) | fields))


def make_header(stamp: int, frame: str) -> Any:
    """Return a Header for a stamp in nanoseconds."""
    time = make("builtin_interfaces/msg/Time", sec=stamp // SECOND, nanosec=stamp % SECOND)
    return make("std_msgs/msg/Header", stamp=time, frame_id=frame)


def make_vector(x: float, y: float, z: float) -> Any:
    """Return a Vector3."""
    return make("geometry_msgs/msg/Vector3", x=x, y=y, z=z)


def tf_message(stamp: int, joints: Iterable[Joint]) -> Any:
    """Return a TFMessage."""
    stamped = []
    for parent, child, pose, _ in joints:
        x, y, z, w = quaternion_of(pose).tolist()
        transform = make(
            "geometry_msgs/msg/Transform",
            translation=make_vector(*pose[:3, 3].tolist()),
            rotation=make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w),
        )
        stamped.append(
            make(
                "geometry_msgs/msg/TransformStamped",
                header=make_header(stamp, parent),
                child_frame_id=child,
                transform=transform,
            )
        )
    return make(TRANSFORMS, transforms=stamped)


@functools.cache
def _defaults(name: str) -> dict[str, Any]:
    def default(node: Any) -> Any:
        kind, detail = node
        if kind == Nodetype.NAME:
            return make(detail)
        if kind == Nodetype.BASE:
            return "" if detail[0] == "string" else 0
        (element_kind, element), length = detail
        if element_kind == Nodetype.NAME or element[0] == "string":
            return []
        return np.zeros(length if kind == Nodetype.ARRAY else 0, element[0])

    if name == "geometry_msgs/msg/Quaternion":
        return {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0}
    return {field: default(node) for field, node in typestore().fielddefs[name][1]}
