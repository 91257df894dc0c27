"""Write pictures as an H.264 video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from mmmot_ros.drawing.pictures import CAMERA_HEIGHT, MAP_HEIGHT, WIDTH, Painter
from mmmot_ros.errors import optional_import
from mmmot_ros.frame import Frame
from mmmot_ros.objects import Tracks

_TICK = Fraction(1, 1000)  # s


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Frame, Tracks], None]]:
    """Yield a function that draws a frame and adds it to a video, which plays in real time."""
    av = optional_import("av", "writing a video")
    painter, ticks, previous = Painter(), 0, None
    # In fragments, so that a file that is cut short still plays.
    fragments = {"movflags": "frag_keyframe+delay_moov"}
    with av.open(str(path.absolute()), "w", container_options=fragments) as container:
        stream: Any = container.add_stream(
            "libx264", rate=10, options={"preset": "ultrafast", "crf": "26", "g": "50"}
        )
        codec = stream.codec_context
        codec.width, codec.height = WIDTH, CAMERA_HEIGHT + MAP_HEIGHT
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK

        def add(frame: Frame, tracks: Tracks) -> None:
            nonlocal ticks, previous
            if previous is not None:
                ticks += min(max(round((frame.stamp - previous) / _TICK), 1), 1000)
            previous = frame.stamp
            planes = cv2.cvtColor(painter.paint(frame, tracks), cv2.COLOR_BGR2YUV_I420)
            picture = av.VideoFrame.from_ndarray(planes, "yuv420p")
            picture.pts, picture.time_base = ticks, _TICK
            container.mux(stream.encode(picture))

        try:
            yield add
        finally:
            container.mux(stream.encode())
