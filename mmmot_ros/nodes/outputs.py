"""Publish one frame's results. Nothing is built for a topic that nobody listens to."""

import array
import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node

from mmmot_ros.drawing.pictures import camera_view
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.headers import SECOND, frame_of
from mmmot_ros.messages.outputs.autoware import tracked_objects
from mmmot_ros.messages.outputs.markers import marker_array, no_markers
from mmmot_ros.messages.outputs.prediction import MAX_PREDICTION, later_to_output, predicted
from mmmot_ros.messages.outputs.published import PUBLISHED
from mmmot_ros.messages.outputs.style import Trails
from mmmot_ros.messages.outputs.vision import detection_array, rectangle_array
from mmmot_ros.messages.topics import CLOUD, IMAGE
from mmmot_ros.nodes.messages import message_class
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.tracker import Tracker

_OVERLAY_WIDTH = 640
_SAME_CLOCK, _HURRIED_PERIOD = 2.0, 0.2  # s


class Outputs:
    """The node's publishers."""

    def __init__(self, node: Node, tracking: bool) -> None:
        self._node, self.tracking, self.active = node, tracking, False
        self._shown: tuple[int, str] | None = None  # the stamp and frame of the latest markers
        self._drawn = 0.0
        self._publishers = {}
        self._trails = Trails()
        self._run = uuid.uuid4().hex
        for name in PUBLISHED if tracking else ["detections"]:
            kind = PUBLISHED[name][0]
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

    def close(self) -> None:
        """Withdraw the publishers."""
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def warm_up(self) -> None:
        """Compile what a first frame would wait for."""
        tracks = Tracker().update(Detections([[0, 0, 0, 4, 2, 2, 0]], [1], ["car"]), 0.0)
        transform_tracks(np.eye(4), predicted(tracks, 0.0))

    def publish_detections(self, bundle: Bundle, detections: Detections) -> None:
        """Publish the boxes that were found in a cloud, in its frame."""
        local, back = bundle.place.local_frame, bundle.place.to_local
        if back is not None:
            boxes = transform_boxes(back, detections.boxes)
            detections = Detections(boxes, detections.scores, detections.labels)
        self._offer("detections", lambda: detection_array(bundle.stamp, local, detections).data)

    def publish(
        self, bundle: Bundle, frame: Frame, seen: Tracks, to_now: bool, hurried: bool
    ) -> dict[str, float]:
        """Publish a frame's tracks, under its cloud's stamp or predicted; return the timings.

        When `hurried`, what is only for people's eyes is left out of most frames.
        """
        start = time.monotonic()
        drawing = not hurried or start - self._drawn > _HURRIED_PERIOD
        if drawing:
            self._drawn = start
        age = (self._node.get_clock().now().nanoseconds - bundle.stamp) / SECOND
        if seen.in_image:
            camera = frame_of(bundle.message)
            self._offer("image_tracks", lambda: rectangle_array(bundle.stamp, camera, seen).data)
            sent = time.monotonic()
        else:
            # If the sensor is on another clock, the time since arrival is all that is known.
            since = age if 0 <= age < _SAME_CLOCK else start - bundle.arrival
            ahead = min(since, MAX_PREDICTION) * to_now
            sent = self._publish_boxes(bundle, frame, seen, ahead, drawing)
        if drawing and any(camera.image is not None for camera in frame.cameras):
            self._offer("overlay", lambda: _overlay(bundle, frame, seen))
        if bundle.of_cloud or bundle.clouds:
            self._offer("points", lambda: (bundle if bundle.of_cloud else bundle.clouds[0]).message)
        return {
            "publish": time.monotonic() - start,
            "arrival to output": sent - bundle.arrival,
            "sensor to output": age + sent - start,
        }

    def _publish_boxes(
        self, bundle: Bundle, frame: Frame, in_world: Tracks, ahead: float, drawing: bool
    ) -> float:
        """Publish tracks some seconds ahead, and return when the first message had been sent."""
        place, stamp = bundle.place, bundle.stamp
        to_output = place.to_output
        if ahead:
            stamp += round(ahead * SECOND) if stamp else 0
            in_world = predicted(in_world, ahead)
            to_output = later_to_output(place, frame, ahead)
        shown = stamp, place.output_frame, transform_tracks(to_output, in_world)
        self._offer("tracks", lambda: detection_array(*shown).data)
        sent = time.monotonic()

        def markers() -> bytes:
            self._shown = stamp, place.output_frame
            return marker_array(*shown, self._trails.extend(frame.stamp, in_world, to_output)).data

        self._offer("objects", lambda: tracked_objects(*shown, self._run).data)
        if drawing:
            self._offer("markers", markers)
        return sent

    def clear_markers(self) -> None:
        """Take the markers off the screen, where a stopped clock would leave them."""
        shown, self._shown = self._shown, None
        if shown is not None:
            self._publishers["markers"].publish(no_markers(*shown).data)

    def _offer(self, name: str, build: Callable[[], Any]) -> None:
        publisher = self._publishers.get(name)
        if self.active and publisher and publisher.get_subscription_count():
            publisher.publish(build())


def _overlay(bundle: Bundle, frame: Frame, in_world: Tracks) -> Any:
    """Return the image of the camera that looks most nearly ahead, with the tracks drawn in."""
    shown = [camera for camera in frame.cameras if camera.image is not None]
    camera = max(shown, key=lambda camera: camera.extrinsic[2, :3] @ frame.mount[0, :3])
    scale = min(_OVERLAY_WIDTH / camera.calibration.width, 1.0)
    local = in_world if in_world.in_image else transform_tracks(invert(frame.to_world), in_world)
    picture = camera_view(camera, local, scale)
    height, width = picture.shape[:2]
    header = next(part.message.header for part in bundle.images if part.topic == camera.name)
    data = array.array("B", np.ascontiguousarray(picture).tobytes())
    return message_class(IMAGE)(
        header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data
    )
