"""Write ROS 2 bags without ROS."""

import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from mmmot_ros.datasets.salvage import MCAP_MAGIC
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.outputs.cdr import Serialised
from mmmot_ros.messages.topics import is_static

_HEADER = 1
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)
#: The end of an MCAP file without an index: the records Data End and Footer, and the magic.
_ENDING = struct.pack("<BQIBQQQI", 15, 4, 0, 2, 20, 0, 0, 0) + MCAP_MAGIC


@contextmanager
def bag_writer(path: Path) -> Iterator[Callable[[str, int, Any], None]]:
    """Yield a function that records a topic, a time in nanoseconds and a message into a new bag.

    Whatever ends the block, even a full disk, the file is left readable.
    """
    connections: dict[str, Any] = {}
    writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)  # Humble reads up to 8

    def record(topic: str, time: int, message: Any) -> None:
        if not isinstance(message, Serialised):
            kind = message.__msgtype__
            message = Serialised(kind, bytes(typestore().serialize_cdr(message, kind)))
        if topic not in connections:
            qos = [_LATCHED] if is_static(topic) else []
            connections[topic] = writer.add_connection(
                topic, message.kind, typestore=typestore(), offered_qos_profiles=qos
            )
        writer.write(connections[topic], max(time, 0), message.data)

    writer.open()
    try:
        try:
            yield record
        finally:
            if not isinstance(sys.exc_info()[1], OSError):
                writer.close()
    except OSError:
        with suppress(OSError):
            writer.abort()
        with suppress(OSError):
            _seal(path / f"{path.name}.mcap")
        raise


def _seal(path: Path) -> None:
    """End an unfinished MCAP file after its last whole record, where there is room."""
    room = path.stat().st_size - len(_ENDING)
    end = len(MCAP_MAGIC)
    with path.open("r+b", buffering=0) as file:
        file.seek(end)
        while len(start := file.read(9)) == 9:
            code, size = struct.unpack("<BQ", start)
            if code == _ENDING[0] or (end + 9 + size > room and code != _HEADER):
                break
            end = file.seek(end + 9 + size)
        file.seek(end)
        file.write(_ENDING)
        file.truncate()
