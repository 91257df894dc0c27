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
from mmmot_ros.messages.clouds import read_intensities, read_points
from mmmot_ros.messages.detections import LogitError, read_detections
from mmmot_ros.messages.places import Place
from mmmot_ros.messages.problems import Problems
from mmmot_ros.objects import Detections

LOGITS = "refused logit scores"
_UPRIGHT = 0.8  # the cosine of the tilt


class Part(NamedTuple):
    """A message of another sensor, paired with the leading one."""

    topic: str
    message: Any
    pose: Array  # from the leading message's frame into an image's, or from a cloud's into it
    info: Any = None


@dataclass(frozen=True)
class Bundle:
    """One frame, still as messages."""

    index: int  # counts the leading topic's messages from 0
    stamp: int  # nanoseconds
    time: float  # seconds: the stamp or, if that is 0, the arrival
    topic: str
    message: Any
    clouds: list[Part]
    images: list[Part]
    place: Place

    def decode(self, problems: Problems) -> Frame | None:
        """Return the frame without its bad messages, or None if the leading one is bad."""
        place = self.place
        try:
            if not hasattr(self.message, "point_step"):
                return Frame(self.time, None, (), *self._located(problems))
            points = read_points(self.message)
        except InputError as error:
            kind = LOGITS if isinstance(error, LogitError) else "refused a message"
            problems.report(f"{kind} on {self.topic}", error)
            return None
        if place.into_vehicle is not None:
            points = _moved(place.into_vehicle, points)
        clouds, intensities, cameras = [points], [read_intensities(self.message)], []
        for part in (*self.clouds, *self.images):
            try:
                if part.info is None:
                    clouds.append(_moved(part.pose, read_points(part.message)))
                    intensities.append(read_intensities(part.message))
                else:
                    cameras.append(_camera(part))
            except InputError as error:
                problems.report(f"refused a message on {part.topic}", error)
        points = np.concatenate(clouds) if len(clouds) > 1 else points
        known = [values for values in intensities if values is not None]
        merged = np.concatenate(known) if len(known) == len(clouds) else None
        return Frame(self.time, points, tuple(cameras), place.mount, place.pose, None, merged)

    def _located(self, problems: Problems) -> tuple[Array, Array | None, Detections]:
        """Return the mount, the pose and the detections, in a frame whose z is up."""
        mount, change = self.place.mount, self.place.into_vehicle
        if mount[2, 2] < _UPRIGHT:  # such as a camera's optical frame
            mount, change = np.eye(4), mount
        refuse = functools.partial(problems.report, f"left out a detection on {self.topic}")
        return mount, self.place.pose, read_detections(self.message, refuse, change)


def _moved(pose: Array, points: Array) -> Array:
    with np.errstate(all="ignore"):
        moved = transform_points(pose, points).astype(np.float32)
    moved[~points.any(axis=1)] = np.nan  # zeros stand for no return
    return moved


def _camera(part: Part) -> Camera:
    image = read_image(part.message)
    rectified = "rect" in part.topic.removesuffix("/compressed").rsplit("/", 1)[-1]
    calibration, to_optical = read_calibration(part.info, rectified, image.shape[1], image.shape[0])
    return Camera(part.topic, calibration, to_optical @ part.pose, image)
