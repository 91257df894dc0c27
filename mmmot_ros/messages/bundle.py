"""The messages and poses of one frame, and their decoding."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.geometry.poses import transform_points
from mmmot_ros.messages.cameras import read_calibration, read_image
from mmmot_ros.messages.clouds import read_points
from mmmot_ros.messages.detections import read_detections
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems


class Part(NamedTuple):
    """A message of another sensor, paired with the leading one."""

    topic: str
    message: Any
    pose: Array  # from the leading message's frame into an image's, or from a cloud's into it
    info: Any = None


@dataclass(frozen=True)
class Bundle:
    """One frame, still as messages. Decoding waits until it is certain to be tracked."""

    index: int  # counts the leading topic's messages from 0
    stamp: int  # nanoseconds
    topic: str
    message: Any
    clouds: list[Part]
    images: list[Part]
    mount: Array
    pose: Array | None
    world_frame: str  # where tracking runs
    output_frame: str
    to_output: Array  # from the world frame

    def decode(self, problems: Problems) -> Frame | None:
        """Return the frame without its bad messages, or None if the leading one is bad."""
        try:
            if not hasattr(self.message, "point_step"):
                refuse = functools.partial(problems.report, f"left out a detection on {self.topic}")
                detections = read_detections(self.message, refuse)
                return Frame(
                    self.stamp / SECOND, mount=self.mount, pose=self.pose, detections=detections
                )
            points = read_points(self.message)
        except InputError as error:
            problems.report(f"refused a message on {self.topic}", error)
            return None
        clouds, cameras = [points], []
        for part in (*self.clouds, *self.images):
            try:
                if part.info is None:
                    clouds.append(_other_cloud(part))
                else:
                    cameras.append(_camera(part))
            except InputError as error:
                problems.report(f"refused a message on {part.topic}", error)
        points = np.concatenate(clouds) if len(clouds) > 1 else points
        return Frame(self.stamp / SECOND, points, tuple(cameras), self.mount, self.pose)


def _other_cloud(part: Part) -> Array:
    points = read_points(part.message)
    valid = points.any(axis=1) & np.isfinite(points).all(axis=1)
    return transform_points(part.pose, points[valid]).astype(np.float32)


def _camera(part: Part) -> Camera:
    image = read_image(part.message)
    rectified = "rect" in part.topic.removesuffix("/compressed").rsplit("/", 1)[-1]
    calibration, to_optical = read_calibration(part.info, rectified, image.shape[1], image.shape[0])
    return Camera(part.topic, calibration, to_optical @ part.pose, image)
