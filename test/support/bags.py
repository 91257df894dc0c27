"""Read, change and write the messages of bags."""

import itertools
import math

import numpy as np

from mmmot_ros.datasets.bag_writing import bag_writer
from mmmot_ros.datasets.storage import Bag, deserialise
from mmmot_ros.messages.building import make, make_header, make_vector
from mmmot_ros.messages.problems import Problems


def read_messages(bag, seconds=1e9):
    """Return the (topic, time, message) of a bag's first seconds."""
    opened = Bag(bag, Problems(print))
    records = itertools.takewhile(
        lambda record: record[1] < opened.start + seconds * 1e9, opened.records(opened.types)
    )
    return [(channel.topic, time, deserialise(channel, data)) for channel, time, data in records]


def write_messages(bag, records):
    with bag_writer(bag) as record:
        for entry in records:
            record(*entry)
    return bag


def make_pose(x, y, z, yaw):
    turn = make("geometry_msgs/msg/Quaternion", z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    place = make("geometry_msgs/msg/Point", x=x, y=y, z=z)
    return make("geometry_msgs/msg/Pose", position=place, orientation=turn)


def detection_message(stamp, frame, boxes, score=0.95, label="car"):
    header = make_header(stamp, frame)
    hypothesis = make("vision_msgs/msg/ObjectHypothesis", class_id=label, score=score)
    results = [make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=hypothesis)]
    detections = []
    for x, y, z, *size, yaw in boxes:
        bbox = make(
            "vision_msgs/msg/BoundingBox3D",
            center=make_pose(x, y, z, yaw),
            size=make_vector(*size),
        )
        detections.append(
            make("vision_msgs/msg/Detection3D", header=header, results=results, bbox=bbox)
        )
    return make("vision_msgs/msg/Detection3DArray", header=header, detections=detections)


def objects_message(stamp, frame, boxes, speed=None, label=1, shape=None):
    def autoware(name, **fields):
        return make(f"autoware_perception_msgs/msg/{name}", **fields)

    twist = make("geometry_msgs/msg/Twist", linear=make_vector(speed or 0.0, 0.0, 0.0))
    objects = [
        autoware(
            "DetectedObject",
            existence_probability=0.95,
            classification=[autoware("ObjectClassification", label=label, probability=1.0)],
            kinematics=autoware(
                "DetectedObjectKinematics",
                pose_with_covariance=make(
                    "geometry_msgs/msg/PoseWithCovariance", pose=make_pose(x, y, z, yaw)
                ),
                twist_with_covariance=make("geometry_msgs/msg/TwistWithCovariance", twist=twist),
                has_twist=speed is not None,
            ),
            shape=autoware("Shape", dimensions=make_vector(*size), **(shape or {})),
        )
        for x, y, z, *size, yaw in np.array(boxes, float).tolist()
    ]
    return autoware("DetectedObjects", header=make_header(stamp, frame), objects=objects)


def rectangles_message(header, boxes, score=0.9, label="car"):
    hypothesis = make("vision_msgs/msg/ObjectHypothesis", class_id=label, score=score)
    results = [make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=hypothesis)]
    detections = []
    for left, top, right, bottom in np.reshape(boxes, (-1, 4)).astype(float).tolist():
        centre = make("vision_msgs/msg/Point2D", x=(left + right) / 2, y=(top + bottom) / 2)
        bbox = make(
            "vision_msgs/msg/BoundingBox2D",
            center=make("vision_msgs/msg/Pose2D", position=centre),
            size_x=right - left,
            size_y=bottom - top,
        )
        detections.append(
            make("vision_msgs/msg/Detection2D", header=header, results=results, bbox=bbox)
        )
    return make("vision_msgs/msg/Detection2DArray", header=header, detections=detections)
