"""The doctor's checks of the cameras and of the device."""

import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mmmot_ros.doctor.findings import ERROR, OK, WARNING, Finding
from mmmot_ros.doctor.visit import Visit
from mmmot_ros.drawing.pictures import cloud_view
from mmmot_ros.errors import MmmotError, missing_library
from mmmot_ros.geometry.projection import project_points
from mmmot_ros.messages.topics import COMPRESSED_IMAGE, IMAGE, of_type
from mmmot_ros.pipeline import Pipeline

_MIN_CONTRAST = 3.0  # grey levels


def cameras(visit: Visit, folder: Path) -> Iterator[Finding]:
    """Describe each camera, and draw the cloud into its image."""
    subject, inputs = "Cameras", visit.inputs
    if inputs and inputs.in_image:
        yield Finding(OK, subject, f"the boxes of {inputs.lead} are tracked in their image")
        return
    if inputs and not inputs.cameras and not visit.config.images:
        for topic in of_type(visit.types, IMAGE, COMPRESSED_IMAGE):
            text = f"{topic} is not used: it is a depth image, or has no camera_info beside it"
            yield Finding(OK, subject, text)
    for topic in (*inputs.cameras, *inputs.rectangles) if inputs and visit.frames else ():
        found = topic in visit.views or any(
            p.topic == topic for b, _ in visit.frames for p in b.rectangles
        )
        if not found:
            yield Finding(WARNING, subject, f"{topic} could never be used", "see under Frames")
    for number, (name, (camera, frame)) in enumerate(visit.views.items(), 1):
        lens = camera.calibration
        width = np.degrees(2 * np.arctan(lens.width / 2 / lens.matrix[0, 0]))
        heading = frame.mount[:3, :3] @ camera.extrinsic[2, :3]
        text = (
            f"{name}: {lens.width}x{lens.height}, about {width:.0f} degrees wide, looking "
            f"{np.degrees(np.arctan2(heading[1], heading[0])):+.0f} degrees from ahead, "
            + ("with" if any(lens.distortion) else "without")
            + " distortion"
        )
        yield Finding(OK, subject, text)
        if camera.image is None or frame.points is None:
            continue
        if camera.image[::8, ::8].std() < _MIN_CONTRAST:
            yield Finding(WARNING, subject, "its image is blank", "check the lens and the exposure")
        with np.errstate(all="ignore"):
            pixels = project_points(camera, frame.points)
        inside = ((pixels >= 0) & (pixels < (lens.width, lens.height))).all(1)
        file = f"camera_{number}_{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')[:80]}.jpg"
        picture = cloud_view(camera.image, pixels[inside], frame.points[inside])
        (folder / file).write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
        text = f"{inside.sum()} points fall into it; in {file} they should lie on their objects"
        fix = "check the camera's pose in TF, unless the LiDAR does not look that way"
        yield Finding(OK if inside.any() else WARNING, subject, text, fix)


def device(visit: Visit) -> Iterator[Finding]:
    """Load the pipeline, and see whether it keeps up on the frames that were kept."""
    subject, seconds, count = "Device", [], 0
    try:
        pipeline = Pipeline(visit.config)
        for _, frame in visit.frames:
            start = time.perf_counter()
            count = len(pipeline.process(frame))
            seconds.append(time.perf_counter() - start)
    except ModuleNotFoundError as error:
        yield Finding(ERROR, subject, f"{error.name} is missing", missing_library(error))
        return
    except MmmotError as error:
        yield Finding(ERROR, subject, str(error), "change that setting, or install what it needs")
        return
    finder = pipeline.perception.finder
    where = f"runs on {finder.builtin.device}" if finder.is_builtin else "is not the built-in one"
    yield Finding(OK, subject, f"the detector {where}")
    if seconds and visit.inputs:
        each = statistics.median(seconds)
        hertz = visit.heard[visit.inputs.lead].rate.hertz
        text = f"a frame takes {1000 * each:.0f} ms, and the last has {count} tracks"
        fix = f"to keep up with {hertz:.0f} Hz, use a GPU, fewer `images` or less detection_range"
        yield Finding(WARNING if each * hertz > 1 else OK, subject, text, fix)
