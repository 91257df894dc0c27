"""Made-up frames for warming up."""

from dataclasses import replace

import numpy as np

from mmmot_ros.frame import Frame
from mmmot_ros.objects import Detections, ImageDetections
from mmmot_ros.tracking.rehearsal import PRACTICE_CAMERA


def practice_frames(with_boxes: bool) -> list[Frame]:
    """Return frames of car-shaped points on a plane, which take the paths of real ones."""
    rng = np.random.default_rng(0)
    ground = rng.uniform((-40, -40, -1.72), (40, 40, -1.68), (20_000, 3))
    shell = rng.uniform(-1, 1, (12, 400, 3))
    shell /= np.abs(shell).max(2, keepdims=True)
    places = [(8.0 + 6 * (n // 2), 8.0 * (n % 2) - 4, -0.9) for n in range(12)]
    cars = shell * (2.0, 0.85, 0.65) + np.array(places)[:, None]
    image = rng.integers(0, 256, (240, 640, 3), np.uint8)
    camera = replace(PRACTICE_CAMERA, image=image, delay=0.05)
    points = np.vstack([ground, *cars])
    boxes = Detections([(*place, 4, 1.7, 1.3, 0) for place in places], [0.9] * 12, ["car"] * 12)
    return [
        Frame(t, points, (camera,), detections=boxes if with_boxes else None) for t in (-9.0, -8.9)
    ]


def practice_film() -> list[Frame]:
    """Return frames of image boxes, the second of which goes undetected at the end."""
    image = np.random.default_rng(0).integers(0, 256, (240, 640, 3), np.uint8)
    boxes, frames = np.array([[100, 40, 160, 200], [140, 50, 200, 220.0]]), []
    for n, count in enumerate([2] * 10 + [1]):
        found = ImageDetections(boxes[:count], [0.9] * count, ["pedestrian"] * count)
        camera = replace(PRACTICE_CAMERA, image=image, detections=found, warp=np.eye(2, 3))
        frames.append(Frame(n / 30, cameras=(camera,)))
    return frames
