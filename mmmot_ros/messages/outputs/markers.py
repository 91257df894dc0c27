"""Tracks as RViz markers: box, caption, velocity arrow and trail."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mmmot_ros.arrays import Array
from mmmot_ros.messages.outputs import cdr
from mmmot_ros.messages.outputs.style import (
    ARROW_TIME,
    HIDDEN_OPACITY,
    MIN_ARROW_SPEED,
    caption,
    colour_of,
)
from mmmot_ros.objects import Tracks

MARKERS = "visualization_msgs/msg/MarkerArray"
_ARROW, _CUBE, _LINE_STRIP, _TEXT = 0, 1, 4, 9
_ADD, _DELETE_ALL = 0, 3
_LIFETIME = 1  # s, so that nothing stays on screen when tracking stops
_MIN_TRAIL = 0.5  # m

# A Marker's fields, which are the same from Humble to Kilted.
_ID_TYPE_ACTION = struct.Struct("<3i")
_POSE_SCALE = struct.Struct("<10d")
_COLOUR_LIFETIME_POINTS = struct.Struct("<4fi4x4xI")  # with `frame_locked` off
_NO_TEXTURE = b"".join(
    [cdr.count(0), cdr.text(""), cdr.header(0, ""), cdr.text(""), cdr.count(0), cdr.count(0)]
)
_NO_MESH = 2 * cdr.text("") + cdr.count(0) + bytes(4)


class _Marker(NamedTuple):
    space: bytes
    kind: int
    opacity: float
    pose: tuple[float, float, float, float]  # x, y, z and yaw
    scale: tuple[float, float, float]
    text: bytes = cdr.text("")
    points: bytes = b""
    action: int = _ADD


_BOX, _CAPTION, _VELOCITY, _TRAIL = map(cdr.text, ("box", "caption", "velocity", "trail"))
_CLEAR = _Marker(cdr.text(""), 0, 0.0, (0, 0, 0, 0), (0, 0, 0), action=_DELETE_ALL)


def no_markers(stamp: int, frame: str) -> cdr.Serialised:
    """Return markers that only remove all earlier ones."""
    return _array(cdr.header(stamp, frame), [])


def marker_array(stamp: int, frame: str, tracks: Tracks, trails: Sequence[Array]) -> cdr.Serialised:
    """Return markers that replace all earlier ones."""
    columns = tracks.ids, tracks.labels, tracks.occluded, tracks.boxes, tracks.velocities
    groups = []
    for identity, label, occluded, box, velocity, trail in zip(
        *(column.tolist() for column in columns), trails, strict=True
    ):
        markers = _markers(box, velocity, caption(identity, label, velocity, occluded), trail)
        groups.append((identity, HIDDEN_OPACITY if occluded else 1.0, list(markers)))
    return _array(cdr.header(stamp, frame), groups)


def _markers(box: list[float], velocity: list[float], text: str, trail: Array) -> Iterator[_Marker]:
    x, y, z, length, width, height, yaw = box
    top = z + height / 2
    speed = math.hypot(velocity[0], velocity[1])
    yield _Marker(_BOX, _CUBE, 0.45, (x, y, z, yaw), (length, width, height))
    yield _Marker(_CAPTION, _TEXT, 1.0, (x, y, top + 0.6, 0), (0.3, 0, 0.7), cdr.text(text))
    if speed >= MIN_ARROW_SPEED:
        course = math.atan2(velocity[1], velocity[0])
        yield _Marker(_VELOCITY, _ARROW, 1.0, (x, y, top, course), (speed * ARROW_TIME, 0.2, 0.2))
    if math.dist(trail[0], trail[-1]) >= _MIN_TRAIL:
        # Relative to the box, because RViz draws in float32 and the world may be UTM.
        points = (trail - (x, y, z)).astype("<f8").tobytes()
        yield _Marker(_TRAIL, _LINE_STRIP, 0.8, (x, y, z, 0), (0.1, 0, 0), points=points)


def _array(header: bytes, groups: list[tuple[int, float, list[_Marker]]]) -> cdr.Serialised:
    """Lay out each identity's markers at its opacity, after one that clears the screen."""
    groups = [(0, 0.0, [_CLEAR]), *groups]
    message = cdr.Writer(cdr.count(sum(len(markers) for *_, markers in groups)))
    for identity, share, markers in groups:
        colour = colour_of(identity)
        for space, kind, opacity, (x, y, z, yaw), scale, text, points, action in markers:
            message.add(
                header + space + _ID_TYPE_ACTION.pack(identity % 2**31, kind, action),
                _POSE_SCALE.pack(x, y, z, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2), *scale),
            )
            look = _COLOUR_LIFETIME_POINTS.pack(
                *colour, opacity * share, _LIFETIME, len(points) // 24
            )
            message.add(look, points)
            message.add(_NO_TEXTURE + text + _NO_MESH)
    return message.finish(MARKERS)
