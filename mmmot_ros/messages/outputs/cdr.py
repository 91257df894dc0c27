"""Write the messages that hold every track, as ROS 2 sends and records them.

Building rclpy's objects for 100 tracks takes as long as finding them does.
"""

import struct
from typing import NamedTuple

from mmmot_ros.messages.headers import SECOND

_LITTLE_ENDIAN = b"\x00\x01\x00\x00"


class Serialised(NamedTuple):
    """A message's type and its bytes."""

    kind: str
    data: bytes


def count(length: int) -> bytes:
    """Return the length that opens a sequence."""
    return struct.pack("<I", length)


def text(value: object) -> bytes:
    """Return a string, padded to four bytes."""
    data = str(value).encode(errors="replace").replace(b"\0", b"") + b"\0"
    return count(len(data)) + data + bytes(-len(data) % 4)


def header(stamp: int, frame: str) -> bytes:
    """Return a Header for a stamp in nanoseconds."""
    return struct.pack("<iI", *divmod(stamp, SECOND)) + text(frame)


class Writer:
    """Collects a message's fields in order. Only runs of float64 need aligning."""

    def __init__(self, opening: bytes) -> None:
        self._data = bytearray(opening)

    def add(self, words: bytes, doubles: bytes = b"") -> None:
        """Append fields that fill a multiple of four bytes, and then float64 values."""
        self._data += words
        if doubles:
            self._data += bytes(len(self._data) % 8) + doubles

    def finish(self, kind: str) -> Serialised:
        """Return the message."""
        return Serialised(kind, _LITTLE_ENDIAN + self._data)
