"""Read bag files from front to back, without the index that a recording cut short never got."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame
import zstandard

from mmmot_ros.errors import InputError

MAX_RECORD = 1 << 30  # bytes
_LONGEST_GAP = 1000  # rows of a database
MCAP_MAGIC, _ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 2, 3, 4, 5, 6, 15
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
UNPACKERS: dict[str, Callable[[Any], Any]] = {
    "": lambda stream: stream,
    "bz2": bz2.open,
    "lz4": lz4.frame.open,
    "zstd": lambda stream: zstandard.ZstdDecompressor().stream_reader(
        stream, read_across_frames=True
    ),
}


class Channel(NamedTuple):
    """A topic, and how its messages are serialised."""

    topic: str
    kind: str  # such as "sensor_msgs/msg/Image"
    definition: str  # empty where the file holds none
    ros1: bool


#: A channel, the time of recording in nanoseconds, and the serialised message.
Record = tuple[Channel, int, bytes]


def channel(topic: str, kind: str, definition: str, ros1: bool) -> Channel:
    """Return a channel whose type is named as in ROS 2."""
    package, _, name = kind.replace("/msg/", "/").partition("/")
    return Channel(topic, f"{package}/msg/{name}", definition, ros1)


def scan(path: Path, damage: Callable[[str], None]) -> Iterator[Record]:
    """Yield every readable message in the order of writing. `damage` hears of what is not."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_ROS1_MAGIC))
            if start.startswith(MCAP_MAGIC):
                file.seek(len(MCAP_MAGIC))
                yield from _mcap(file, {}, {}, damage)
            elif start == _ROS1_MAGIC:
                yield from _ros1(file, {}, damage)
            elif start.startswith(b"SQLite format"):
                yield from _sqlite(path)
            else:
                raise InputError("it is neither MCAP, SQLite nor a ROS 1 bag")
    except Exception as error:  # damage surfaces as errors of SQLite, struct, codecs and more
        damage(str(error))


def _exactly(stream: IO[bytes], size: int) -> bytes:
    data = _at_most(stream, size)
    if len(data) < size:
        raise InputError("it is cut short")
    return data


def _at_most(stream: IO[bytes], size: int) -> bytes:
    if size > MAX_RECORD:
        raise InputError(f"a record of {size} bytes exceeds the limit of {MAX_RECORD}")
    return stream.read(size)


def _sized(stream: IO[bytes]) -> bytes:
    return _exactly(stream, int.from_bytes(_exactly(stream, 4), "little"))


def _chunk(records: Iterator[Record], damage: Callable[[str], None]) -> Iterator[Record]:
    """Let a damaged chunk cost only the rest of itself."""
    try:
        yield from records
    except Exception as error:  # as in scan
        damage(str(error))


def _mcap(
    stream: IO[bytes],
    schemas: dict[int, tuple[str, str]],
    channels: dict[int, Channel],
    damage: Callable[[str], None] | None,  # None inside a chunk
) -> Iterator[Record]:
    while (code := stream.read(1)) and code[0] not in (_FOOTER, _DATA_END):
        (size,) = struct.unpack("<Q", _exactly(stream, 8))
        body = io.BytesIO((_at_most if code[0] == _CHUNK else _exactly)(stream, size))
        if code[0] == _SCHEMA:
            (number,) = struct.unpack("<H", body.read(2))
            name, _, definition = (_sized(body).decode() for _ in range(3))
            schemas[number] = name, definition
        elif code[0] == _CHANNEL:
            number, schema = struct.unpack("<HH", body.read(4))
            topic, encoding = (_sized(body).decode() for _ in range(2))
            channels[number] = channel(topic, *schemas.get(schema, ("", "")), encoding == "ros1")
        elif code[0] == _MESSAGE:
            number, _, time, _ = struct.unpack("<HIQQ", body.read(22))
            if number in channels:
                yield channels[number], time, body.read()
        elif code[0] == _CHUNK and damage:
            body.seek(28)
            unpack = UNPACKERS[_sized(body).decode()]
            body.seek(8, io.SEEK_CUR)
            yield from _chunk(_mcap(unpack(body), schemas, channels, None), damage)
    if damage and not code:
        raise InputError("it is cut short")


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, fields[name] = _sized(stream).partition(b"=")
    return fields


def _ros1(
    stream: IO[bytes], channels: dict[bytes, Channel], damage: Callable[[str], None] | None
) -> Iterator[Record]:
    while length := stream.read(4):
        header = _fields(_exactly(stream, int.from_bytes(length, "little")))
        code = header.get(b"op")
        size = int.from_bytes(_exactly(stream, 4), "little")
        if code == _ROS1_CHUNK:
            # A plain chunk's records simply follow. The last chunk's size may not be filled in.
            if (packing := header[b"compression"].decode()) != "none" and damage:
                body = io.BytesIO(_at_most(stream, size or MAX_RECORD))
                yield from _chunk(_ros1(UNPACKERS[packing](body), channels, None), damage)
            continue
        data = _exactly(stream, size)
        if code == _ROS1_CONNECTION:
            about = _fields(data)
            texts = header[b"topic"], about[b"type"], about[b"message_definition"]
            topic, kind, definition = (text.decode() for text in texts)
            channels[header[b"conn"]] = channel(topic, kind, definition, True)
        elif code == _ROS1_MESSAGE and header[b"conn"] in channels:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield channels[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def has_journal(path: Path) -> bool:
    """Say whether a database's latest messages are still in its write-ahead log."""
    journal = path.with_name(f"{path.name}-wal")
    return journal.exists() and journal.stat().st_size > 0


def _sqlite(path: Path) -> Iterator[Record]:
    address = f"{path.resolve().as_uri()}?{'mode=ro' if has_journal(path) else 'immutable=1'}"
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema=ON")  # or a file cut short is refused whole
        topics = database.execute("SELECT id, name, type FROM topics")
        channels = {number: channel(name, kind, "", False) for number, name, kind in topics}
        # Row by row, since a scan would end at the first page that is missing.
        query = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
        error, row, gap = None, 0, 0
        while gap < _LONGEST_GAP:
            row, gap = row + 1, gap + 1
            try:
                found = database.execute(query, (row,)).fetchone()
            except sqlite3.DatabaseError as failure:
                error, found = failure, None
            if found and found[0] in channels:
                gap = 0
                yield channels[found[0]], int(found[1]), bytes(found[2])
        if error:
            raise error
