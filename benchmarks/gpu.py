"""From a cloud and an image to tracks, beside our own eager float32 path. It needs no data.

usage: gpu.py [DEVICE]
"""

import sys
import time
from dataclasses import replace

import cv2
import numpy as np
from common import header, row

from mmmot_ros import Config, Frame, Pipeline
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.memory import keep_freed_memory

POINTS, FRAMES = 120_000, 60


def frames() -> list[Frame]:
    """Return made-up frames with as many points and pixels as KITTI's."""
    rng = np.random.default_rng(0)
    small, _ = practice_frames(with_boxes=False)
    (camera,) = small.cameras
    result = []
    matrix = camera.calibration.matrix * [[2], [2], [1]]
    calibration = replace(camera.calibration, matrix=matrix, width=1280, height=480)
    for number in range(FRAMES):
        points = np.resize(small.points, (POINTS, 3)) + rng.normal(0, 0.02, (POINTS, 3))
        image = cv2.resize(np.roll(camera.image, number, axis=1), (1280, 480))
        large = replace(camera, calibration=calibration, image=image)
        result.append(Frame(number / 10, points.astype(np.float32), (large,), pose=np.eye(4)))
    return result


def main(device: str) -> None:
    """Print the median time of both paths."""
    keep_freed_memory()
    header("Path", "ms a frame", "Times faster")
    inputs, medians = frames(), []
    for eager in (True, False):
        pipeline = Pipeline(Config(device=device, eager=eager))
        times = []
        for frame in inputs:
            start = time.perf_counter()
            pipeline.process(frame)
            times.append(1000 * (time.perf_counter() - start))
        medians.append(float(np.median(times)))
        name = f"{pipeline.perception.finder.builtin.device}{', eager' * eager}"
        row(name, medians[-1], medians[0] / medians[-1])


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cuda")
