"""The messages and poses of one frame, and their decoding."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import MAX_POINTS, Camera, Frame
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.messages.cameras import image_size, read_calibration, read_image
from mmmot_ros.messages.clouds import read_intensities, read_points, read_times
from mmmot_ros.messages.detections import LogitError, read_detections, read_rectangles
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.partners import Part
from mmmot_ros.messages.places import Place
from mmmot_ros.messages.problems import Problems
from mmmot_ros.odometry.motion import advance, deskew

LOGITS = "refused logit scores"
#: Words in the names of topics whose clouds keep their point times, but are deskewed already.
_CORRECTED = ("deskew", "undistort", "rectified", "compensated", "concatenated", "registered")


@dataclass(frozen=True)
class Bundle:
    """One frame, still as messages."""

    index: int  # counts the leading topic's messages from 0
    stamp: int  # nanoseconds
    arrival: float  # seconds
    topic: str
    message: Any
    clouds: list[Part]
    images: list[Part]
    rectangles: list[Part]
    place: Place
    in_image: bool = False  # the leading message holds a camera detector's boxes

    @property
    def time(self) -> float:
        """The stamp in seconds or, if that is 0, the arrival."""
        return self.stamp / SECOND or self.arrival

    @property
    def of_cloud(self) -> bool:
        """Whether the leading message is a cloud, and not detections."""
        return hasattr(self.message, "point_step")

    def decode(self, problems: Problems, deskewing: bool = True) -> Frame | None:
        """Return the frame without its bad messages, or None if the leading one is bad."""
        place, scans, detections = self.place, [], None
        try:
            if self.of_cloud:
                scans.append(self._scan(self.topic, self.message, place.into_vehicle, deskewing))
            else:
                refuse = functools.partial(problems.report, f"left out a detection on {self.topic}")
                detections = read_detections(self.message, refuse, place.into_vehicle)
        except InputError as error:
            refuse_lead(self, error, problems)
            return None
        cameras: dict[tuple[int, float], Camera] = {}  # by calibration and moment
        for part in (*self.clouds, *self.images, *self.rectangles):
            try:
                if part.info is None:
                    held = sum(len(points) for points, _ in scans)
                    if held + part.message.width * part.message.height > MAX_POINTS:
                        raise InputError(f"with it the points exceed the limit of {MAX_POINTS}")
                    pose = self._motion(part) @ part.pose
                    scans.append(self._scan(part.topic, part.message, pose, deskewing))
                else:
                    cameras[id(part.info), part.delay] = self._camera(part, cameras, problems)
            except InputError as error:
                problems.report(f"refused a message on {part.topic}", error)
        points, intensities = (_joined([scan[n] for scan in scans]) for n in (0, 1))
        views = tuple(cameras.values())
        return Frame(self.time, points, views, place.mount, place.pose, detections, intensities)

    def _motion(self, part: Part) -> Array:
        """Return the vehicle's estimated motion up to a part's stamp, which TF knows nothing of."""
        if self.place.pose is not None or self.place.twist is None:
            return np.eye(4)
        return advance(self.place.twist, part.delay)

    def _scan(
        self, topic: str, cloud: Any, pose: Array | None, deskewing: bool
    ) -> tuple[Array, Array | None]:
        points, twist = read_points(cloud), self.place.twist
        skewed = deskewing and not any(word in topic.lower() for word in _CORRECTED)
        times = read_times(cloud, points) if skewed and twist is not None else None
        if pose is not None:
            with np.errstate(all="ignore"):
                moved = transform_points(pose, points).astype(np.float32)
            moved[~points.any(axis=1)] = np.nan  # zeros stand for no return
            points = moved
        if times is not None and twist is not None:
            deskew(points, times, twist)
        return points, read_intensities(cloud)

    def _camera(
        self, part: Part, earlier: dict[tuple[int, float], Camera], problems: Problems
    ) -> Camera:
        """Return the view of an image or of a detector, joined with that of the same moment."""
        image, found, source = None, None, part.topic
        if not hasattr(part.message, "detections"):
            image = read_image(part.message)
            size = image.shape[1], image.shape[0]
        else:
            refuse = functools.partial(problems.report, f"left out a detection on {part.topic}")
            found = read_rectangles(part.message, refuse)
            views = [view for (info, _), view in earlier.items() if info == id(part.info)]
            if any(view.detections is not None for view in views):
                raise InputError("its camera has another detector; choose in `camera_detections`")
            if same := earlier.get((id(part.info), part.delay)):
                return replace(same, detections=found)
            if views:
                source = views[0].name
                size = (views[0].calibration.width, views[0].calibration.height)
            else:
                size = image_size(part.info)
        rectified = "rect" in source.removesuffix("/compressed").rsplit("/", 1)[-1]
        calibration, to_optical = read_calibration(part.info, rectified, *size)
        extrinsic = to_optical @ part.pose @ invert(self._motion(part))
        return Camera(part.topic, calibration, extrinsic, image, found, part.delay)


def refuse_lead(bundle: Bundle, error: InputError, problems: Problems) -> None:
    """Report why a bundle's leading message cannot be used."""
    kind = LOGITS if isinstance(error, LogitError) else "refused a message"
    problems.report(f"{kind} on {bundle.topic}", error)


def _joined(arrays: list[Any]) -> Array | None:
    if not arrays or any(array is None for array in arrays):
        return None
    return np.concatenate(arrays) if len(arrays) > 1 else np.asarray(arrays[0])
