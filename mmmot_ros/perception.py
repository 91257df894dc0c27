"""Detection and fusion together: everything between a frame and the tracker that needs torch."""

from dataclasses import replace

import numpy as np
import torch

from mmmot_ros.config import Config
from mmmot_ros.detection.detector import Detector
from mmmot_ros.errors import InputError
from mmmot_ros.frame import MAX_POINTS, Calibration, Camera, Frame
from mmmot_ros.fusion.fusion import Fusion
from mmmot_ros.objects import Detections
from mmmot_ros.tracking.cues import Cues


class Perception:
    """Turns a frame's cloud and images into detections and matching cues."""

    def __init__(self, config: Config) -> None:
        if config.threads:
            torch.set_num_threads(config.threads)
        self.detector = Detector(config)
        self.fusion = (
            Fusion(config, self.detector.device) if config.association == "combined" else None
        )

    def perceive(self, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the frame's detections in the LiDAR's frame, and the cues that go with them."""
        if frame.points is None:
            raise InputError("a frame needs points or detections")
        points = np.asarray(frame.points)
        if points.ndim != 2 or points.shape[1] < 3 or points.dtype.kind not in "fiu":
            raise InputError(
                f"points must be (N, 3 or more) numbers, not {points.shape} {points.dtype}"
            )
        if len(points) > MAX_POINTS:
            raise InputError(f"{len(points)} points exceed the limit of {MAX_POINTS}")
        # One memory layout, so that nothing is compiled again.
        found = self.detector.detect(
            np.require(points[:, :3], np.float32, ["C", "W"]), np.asarray(frame.mount)
        )
        if self.fusion is None:
            return found.detections, None
        return self.fusion.fuse(found, frame.cameras), self.fusion.cues

    @staticmethod
    def practice_frames() -> list[Frame]:
        """Return frames of car-shaped points on a plane, which take the paths of real ones."""
        rng = np.random.default_rng(0)
        ground = rng.uniform((-40, -40, -1.72), (40, 40, -1.68), (20_000, 3))
        shell = rng.uniform(-1, 1, (12, 400, 3))
        shell /= np.abs(shell).max(2, keepdims=True)
        places = [(8.0 + 6 * (n // 2), 8.0 * (n % 2) - 4, -0.9) for n in range(12)]
        cars = shell * (2.0, 0.85, 0.65) + np.array(places)[:, None]
        forward = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
        calibration = Calibration(np.array([[300, 0, 320], [0, 300, 120], [0, 0, 1.0]]), 640, 240)
        camera = Camera(
            "practice", calibration, forward, rng.integers(0, 256, (240, 640, 3), np.uint8)
        )
        frame = Frame(0.0, np.vstack([ground, *cars]), (camera,))
        return [replace(frame, stamp=stamp) for stamp in (0.0, 0.1, 0.2)]
