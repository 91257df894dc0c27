"""Stamps and frame names of message headers."""

from typing import Any

from mmmot_ros import frame

SECOND = 1_000_000_000
JUMP_BACK = round(frame.JUMP_BACK * SECOND)


def stamp_of(message: Any) -> int:
    """Return a message's stamp in nanoseconds."""
    return int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)


def frame_of(message: Any) -> str:
    """Return a message's frame, without the leading slash that ROS 1 allowed."""
    return str(message.header.frame_id).lstrip("/")
