"""Publish one frame's results. Nothing is built for a topic that nobody listens to."""

import array
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node

from mmmot_ros.drawing.markers import MARKERS, marker_array
from mmmot_ros.drawing.pictures import camera_view
from mmmot_ros.drawing.style import Trails
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import invert
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.topics import CLOUD, IMAGE
from mmmot_ros.messages.tracks import (
    DETECTIONS,
    TRACKED_OBJECTS,
    detection_array,
    make_header,
    tracked_objects,
)
from mmmot_ros.nodes.messages import message_class, ros_message
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.tracker import Tracker

_TYPES = {
    "tracks": DETECTIONS,
    "objects": TRACKED_OBJECTS,
    "markers": MARKERS,
    "overlay": IMAGE,
    "points": CLOUD,
}
_OVERLAY_WIDTH = 640


class Outputs:
    """The node's publishers."""

    def __init__(self, node: Node, tracking: bool) -> None:
        self.tracking = tracking
        self._publishers, self._trails, self._run = {}, Trails(), uuid.uuid4().hex
        for name, kind in ({"detections": DETECTIONS} | (_TYPES if tracking else {})).items():
            try:
                depth = 1 if kind in (IMAGE, CLOUD) else 20
                self._publishers[name] = node.create_publisher(
                    message_class(kind), f"~/{name}", depth
                )
            except ImportError:
                package = kind.partition("/")[0]
                node.get_logger().warning(
                    f"~/{name} is not published: the ROS package {package} is not installed"
                )

    def warm_up(self) -> None:
        """Build each kind of message once, since their packages load on first use."""
        tracker, header = Tracker(), make_header(ros_message, 0, "")
        tracks = tracker.update(Detections([[0, 0, 0, 4, 2, 2, 0]], [1], ["car"]), 0.0)
        tracks = transform_tracks(np.eye(4), tracks)
        for name, build in (("detections", detection_array), ("objects", tracked_objects)):
            if name in self._publishers:
                build(ros_message, header, tracks)
        marker_array(ros_message, header, tracks, Trails().extend(0.0, tracks, np.eye(4)))

    def publish_detections(self, bundle: Bundle, detections: Detections) -> None:
        """Publish the boxes that were found in a cloud, in its frame."""
        header = make_header(ros_message, bundle.stamp, bundle.place.local_frame)
        self._offer("detections", lambda: detection_array(ros_message, header, detections))

    def publish(self, bundle: Bundle, frame: Frame, in_world: Tracks) -> None:
        """Publish the tracks that the pipeline gave for a frame, under its cloud's stamp."""
        make, tracks = ros_message, transform_tracks(bundle.place.to_output, in_world)
        header = make_header(make, bundle.stamp, bundle.place.output_frame)
        self._offer("tracks", lambda: detection_array(make, header, tracks))
        self._offer("objects", lambda: tracked_objects(make, header, tracks, self._run))
        self._offer(
            "markers",
            lambda: marker_array(
                make,
                header,
                tracks,
                self._trails.extend(frame.stamp, in_world, bundle.place.to_output),
            ),
        )
        if frame.cameras:
            self._offer("overlay", lambda: _overlay(bundle, frame, in_world))
        if frame.points is not None:
            self._offer("points", lambda: bundle.message)

    def _offer(self, name: str, build: Callable[[], Any]) -> None:
        if name in self._publishers and self._publishers[name].get_subscription_count():
            self._publishers[name].publish(build())


def _overlay(bundle: Bundle, frame: Frame, in_world: Tracks) -> Any:
    """Return the image of the camera that looks most nearly ahead, with the tracks drawn in."""
    camera = max(frame.cameras, key=lambda camera: camera.extrinsic[2, :3] @ frame.mount[0, :3])
    scale = min(_OVERLAY_WIDTH / camera.calibration.width, 1.0)
    picture = camera_view(camera, transform_tracks(invert(frame.to_world), in_world), scale)
    height, width = picture.shape[:2]
    header = next(part.message.header for part in bundle.images if part.topic == camera.name)
    data = array.array("B", np.ascontiguousarray(picture).tobytes())
    return ros_message(
        IMAGE, header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data
    )
