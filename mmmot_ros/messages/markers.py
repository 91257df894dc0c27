"""Tracks as RViz markers: box, caption, velocity arrow and trail."""

import math
from typing import Any

from mmmot_ros.arrays import Array
from mmmot_ros.messages.definitions import Factory
from mmmot_ros.messages.style import ARROW_TIME, HIDDEN_OPACITY, MIN_ARROW_SPEED, caption, colour_of
from mmmot_ros.messages.tracks import make_pose, make_vector
from mmmot_ros.objects import Tracks

MARKERS = "visualization_msgs/msg/MarkerArray"
_MARKER = "visualization_msgs/msg/Marker"
_ARROW, _CUBE, _LINE_STRIP, _TEXT = 0, 1, 4, 9
_DELETE_ALL = 3
_LIFETIME = 1  # s, so that nothing stays on screen when tracking stops
_MIN_TRAIL = 0.5  # m


def no_markers(make: Factory, header: Any) -> Any:
    """Return markers that only remove all earlier ones."""
    return make(MARKERS, markers=[make(_MARKER, header=header, action=_DELETE_ALL)])


def marker_array(make: Factory, header: Any, tracks: Tracks, trails: list[Array]) -> Any:
    """Return markers that replace all earlier ones."""
    markers = list(no_markers(make, header).markers)
    lifetime = make("builtin_interfaces/msg/Duration", sec=_LIFETIME)
    shares = [HIDDEN_OPACITY if occluded else 1.0 for occluded in tracks.occluded]
    faded = dict(zip(tracks.ids.tolist(), shares, strict=True))

    def add(
        space: str,
        kind: int,
        identity: int,
        opacity: float,
        scale: tuple[float, ...],
        **fields: Any,
    ) -> None:
        red, green, blue = colour_of(identity)
        colour = make("std_msgs/msg/ColorRGBA", r=red, g=green, b=blue, a=opacity * faded[identity])
        fields |= {
            "header": header,
            "color": colour,
            "scale": make_vector(make, *scale),
            "lifetime": lifetime,
        }
        markers.append(make(_MARKER, ns=space, id=identity % 2**31, type=kind, **fields))

    columns = tracks.ids.tolist(), tracks.labels, tracks.boxes.tolist(), tracks.velocities, trails
    for identity, label, (x, y, z, length, width, height, yaw), velocity, trail in zip(
        *columns, strict=True
    ):
        add(
            "box",
            _CUBE,
            identity,
            0.45,
            (length, width, height),
            pose=make_pose(make, x, y, z, yaw),
        )
        above = make_pose(make, x, y, z + height / 2 + 0.6, 0.0)
        add(
            "caption",
            _TEXT,
            identity,
            1.0,
            (0.3, 0.0, 0.7),
            pose=above,
            text=caption(identity, label, velocity, faded[identity] < 1),
        )
        if (speed := math.hypot(velocity[0], velocity[1])) >= MIN_ARROW_SPEED:
            pointing = make_pose(make, x, y, z + height / 2, math.atan2(velocity[1], velocity[0]))
            add("velocity", _ARROW, identity, 1.0, (speed * ARROW_TIME, 0.2, 0.2), pose=pointing)
        if math.dist(trail[0], trail[-1]) >= _MIN_TRAIL:
            # Relative to the box, because RViz draws in float32 and the world may be UTM.
            points = [
                make("geometry_msgs/msg/Point", x=u, y=v, z=w)
                for u, v, w in (trail - (x, y, z)).tolist()
            ]
            add(
                "trail",
                _LINE_STRIP,
                identity,
                0.8,
                (0.1, 0.0, 0.0),
                pose=make_pose(make, x, y, z, 0.0),
                points=points,
            )
    return make(MARKERS, markers=markers)
