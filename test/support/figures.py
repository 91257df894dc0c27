"""Images of people who differ by their clothes."""

import cv2
import numpy as np

from mmmot_ros import Camera, Frame
from support.films import RATE, people

#: Shirts and trousers.
CLOTHES = [
    ((20, 20, 20), (240, 240, 240)),
    ((240, 240, 240), (20, 20, 20)),
    ((40, 40, 200), (150, 80, 30)),
    ((50, 170, 50), (40, 190, 220)),
]


def picture(*boxes, clothes=CLOTHES):
    """Draw a figure in each box, in the clothes of its place in the list."""
    image = cv2.resize(
        np.random.default_rng(0).integers(90, 130, (24, 32, 3), np.uint8), (640, 480)
    )
    for box, (shirt, trousers) in zip(boxes, clothes, strict=False):
        left, top, right, bottom = map(round, box)
        width, height = right - left, bottom - top
        cv2.circle(
            image, (left + width // 2, top + height // 10), height // 11, (120, 150, 200), -1
        )
        image[top + height // 5 : top + height // 2, left + width // 8 : right - width // 8] = shirt
        image[top + height // 2 : bottom, left + width // 5 : right - width // 5] = trousers
    return image


def filmed(number, drawn, detected, clothes=CLOTHES):
    camera = Camera.uncalibrated(
        640,
        480,
        image=picture(*drawn, clothes=clothes),
        detections=people(*detected),
        warp=np.eye(2, 3),
    )
    return Frame(number / RATE, cameras=(camera,))
