"""What the sensors saw at one moment."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.objects import Detections, ImageDetections

MAX_POINTS = 10_000_000
#: Seconds. A stamp this much older than the last means that time started again, as in a looped bag.
JUMP_BACK = 1.0
#: Seconds. After a longer pause, nothing that was measured before it predicts the present.
LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Calibration:
    """How a camera maps its optical frame (x right, y down, z forward) to pixels."""

    matrix: Array  # 3x3
    width: int
    height: int
    #: OpenCV's k1, k2, p1, p2 and optionally k3 to k6; or k1 to k4 for a fisheye.
    distortion: tuple[float, ...] = ()
    fisheye: bool = False


@dataclass(frozen=True)
class Camera:
    """One camera's view of a frame."""

    name: str
    calibration: Calibration
    #: 4x4, from the LiDAR's frame at the scan's time to the optical frame at the image's time.
    extrinsic: Array
    #: (height, width, 3) uint8 in BGR order; None where only the geometry is known.
    image: Array | None = None
    #: A camera detector's boxes in this view; None if no such detector has looked at it.
    detections: ImageDetections | None = None
    #: Seconds from the scan to the image, in which objects move on.
    delay: float = 0.0
    #: For tracking in the image. 2x3, from the previous image's pixels to this one's.
    warp: Array | None = None
    #: For the same. Distances over the whole view, in any unit and resolution; 0 where unknown.
    depth: Array | None = None

    @classmethod
    def uncalibrated(cls, width: int, height: int, name: str = "", **fields: Any) -> "Camera":
        """Return a camera of which only the image's size is known, for tracking in the image."""
        matrix = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])
        return cls(name, Calibration(matrix, width, height), np.eye(4), **fields)


@dataclass(frozen=True)
class Frame:
    """A LiDAR scan, or another detector's boxes, with the images and poses that belong to it."""

    stamp: float  # seconds
    points: Array | None = None  # (N, 3 or more): x, y, z in the LiDAR's frame
    cameras: tuple[Camera, ...] = ()
    #: 4x4, from the LiDAR's frame to the vehicle's, whose z axis points up.
    mount: Array = field(default_factory=lambda: np.eye(4))
    #: 4x4, from the vehicle's frame to the world. None without odometry.
    pose: Array | None = None
    #: Boxes in the LiDAR's frame, to track in place of the built-in detector's.
    detections: Detections | None = None
    #: (N,) as the driver gave them, for a user's own detector. None if the cloud has none.
    intensities: Array | None = None

    def coordinates(self) -> Array:
        """Return the points' x, y and z, checked, in the one memory layout that is compiled for."""
        if self.points is None:
            raise InputError("a frame needs points or detections")
        return checked_points(self.points)

    @property
    def in_image(self) -> bool:
        """Whether there is nothing but a camera's boxes, which are then tracked in its image."""
        flat = self.points is None and self.detections is None
        return flat and any(camera.detections is not None for camera in self.cameras)

    @property
    def sensed(self) -> bool:
        """Whether it has a cloud or an image, and not just boxes."""
        return self.points is not None or any(camera.image is not None for camera in self.cameras)

    @property
    def to_world(self) -> Array:
        """From the LiDAR's frame to that of the tracks: the world, or else the vehicle."""
        return self.mount if self.pose is None else self.pose @ self.mount


def checked_points(values: Any) -> Array:
    """Return a caller's points as contiguous float32 x, y and z."""
    points = np.asarray(values)
    if points.ndim != 2 or points.shape[1] < 3 or points.dtype.kind not in "fiu":
        raise InputError(
            f"points must be (N, 3 or more) numbers, not {points.shape} {points.dtype}"
        )
    if len(points) > MAX_POINTS:
        raise InputError(f"{len(points)} points exceed the limit of {MAX_POINTS}")
    return np.require(points[:, :3], np.float32, ["C", "W"])


def is_jump(dt: float, memory: float = 0.0) -> bool:
    """Say whether a step between stamps breaks off a stream, for one who remembers so long."""
    return not -JUMP_BACK <= dt <= max(memory, LONGEST_STEP)
