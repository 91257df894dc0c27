"""Message types for use without ROS: the standard ones, and the fields of two other packages."""

import functools

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

_POSE = "geometry_msgs/PoseWithCovariance pose_with_covariance"
_TWIST = "geometry_msgs/TwistWithCovariance twist_with_covariance"
_OBJECT = (
    "float32 existence_probability; ObjectClassification[] classification; "
    "{} kinematics; Shape shape"
)

#: The fields of vision_msgs 4.1 and autoware_perception_msgs 1, by type.
FIELDS = {
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
    ),
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "vision_msgs/msg/Point2D": "float64 x; float64 y",
    "vision_msgs/msg/Pose2D": "Point2D position; float64 theta",
    "vision_msgs/msg/BoundingBox2D": "vision_msgs/Pose2D center; float64 size_x; float64 size_y",
    "vision_msgs/msg/Detection2D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id"
    ),
    "vision_msgs/msg/Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "autoware_perception_msgs/msg/ObjectClassification": "uint8 label; float32 probability",
    "autoware_perception_msgs/msg/Shape": (
        "uint8 type; geometry_msgs/Polygon footprint; geometry_msgs/Vector3 dimensions"
    ),
    "autoware_perception_msgs/msg/DetectedObjectKinematics": (
        f"{_POSE}; bool has_position_covariance; uint8 orientation_availability; "
        f"{_TWIST}; bool has_twist; bool has_twist_covariance"
    ),
    "autoware_perception_msgs/msg/DetectedObject": _OBJECT.format("DetectedObjectKinematics"),
    "autoware_perception_msgs/msg/DetectedObjects": (
        "std_msgs/Header header; DetectedObject[] objects"
    ),
    "autoware_perception_msgs/msg/TrackedObjectKinematics": (
        f"{_POSE}; {_TWIST}; geometry_msgs/AccelWithCovariance acceleration_with_covariance; "
        "uint8 orientation_availability; bool is_stationary"
    ),
    "autoware_perception_msgs/msg/TrackedObject": (
        "unique_identifier_msgs/UUID object_id; " + _OBJECT.format("TrackedObjectKinematics")
    ),
    "autoware_perception_msgs/msg/TrackedObjects": (
        "std_msgs/Header header; TrackedObject[] objects"
    ),
}


@functools.cache
def typestore() -> Typestore:
    """Return the types of ROS 2 Jazzy with those of FIELDS."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in FIELDS.items():
        store.register(get_types_from_msg(fields.replace("; ", "\n"), name))
    return store
