"""Frames of a robot without a LiDAR, whose camera detector's boxes are tracked in the image."""

import functools

from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.messages.bundle import Bundle, refuse_lead
from mmmot_ros.messages.cameras import read_image
from mmmot_ros.messages.detections import read_rectangles
from mmmot_ros.messages.problems import Problems


def image_frame(bundle: Bundle, problems: Problems) -> Frame | None:
    """Return the boxes with their image if that is there, or None if they cannot be read."""
    refuse = functools.partial(problems.report, f"left out a detection on {bundle.topic}")
    try:
        found = read_rectangles(bundle.message, refuse)
    except InputError as error:
        refuse_lead(bundle, error, problems)
        return None
    camera = Camera.uncalibrated(0, 0, bundle.topic, detections=found)
    for part in bundle.images[:1]:
        try:
            image = read_image(part.message)
            height, width = image.shape[:2]
            camera = Camera.uncalibrated(width, height, part.topic, detections=found, image=image)
        except InputError as error:
            problems.report(f"refused a message on {part.topic}", error)
    return Frame(bundle.time, cameras=(camera,))
