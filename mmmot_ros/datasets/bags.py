"""Read frames from ROS 1 and ROS 2 bags, and write ROS 2 bags, without ROS."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.bundle import LOGITS, Bundle
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import choose_inputs, is_static, offers_only_detections

_SUFFIXES = (".mcap", ".db3", ".bag")
_LOGIT_MESSAGES = 3  # this many are no accident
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


def find_bag(path: Path) -> list[Path]:
    """Return what to open for a bag, one of its files, or a recording with a `bag` folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name == "metadata.yaml":
        return [path.parent]
    if path.is_file():
        if path.suffix not in _SUFFIXES:
            raise InputError(f"{path} is not a bag: expected a folder, .mcap, .db3 or .bag")
        return [path]
    for folder in (path, path / "bag"):
        if (folder / "metadata.yaml").exists():
            return [folder]
        # A recording that lost power has its storage files but no metadata.
        if files := sorted(file for file in folder.glob("*") if file.suffix in _SUFFIXES[:2]):
            return files
    raise InputError(f"{path} is not a bag: it holds no metadata.yaml, .mcap or .db3 file")


@contextmanager
def open_bag(path: Path) -> Iterator[AnyReader]:
    """Open a bag for reading."""
    paths = find_bag(path)
    try:
        reader = AnyReader(paths, default_typestore=typestore())
        reader.open()
    except Exception as error:  # damaged files surface as errors of YAML, SQLite, struct and more
        raise InputError(f"{path} is not a readable bag: {' '.join(str(error).split())}") from error
    try:
        yield reader
    finally:
        reader.close()


def bag_records(
    path: Path, reader: AnyReader, topics: set[str]
) -> Iterator[tuple[Any, int, bytes]]:
    """Yield the connection, time and bytes of each message on these topics."""
    try:
        if topics:
            yield from reader.messages([c for c in reader.connections if c.topic in topics])
    except Exception as error:  # as in open_bag
        raise InputError(f"{path} is damaged: {error}") from error


@contextmanager
def bag_writer(path: Path) -> Iterator[Callable[[str, int, Any], None]]:
    """Yield a function that records a topic, a time in nanoseconds and a message into a new bag."""
    connections: dict[str, Any] = {}
    with Writer(
        path, version=8, storage_plugin=StoragePlugin.MCAP
    ) as writer:  # Humble reads up to 8

        def record(topic: str, time: int, message: Any) -> None:
            if topic not in connections:
                qos = [_LATCHED] if is_static(topic) else []
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=typestore(), offered_qos_profiles=qos
                )
            writer.write(
                connections[topic],
                max(time, 0),
                typestore().serialize_cdr(message, message.__msgtype__),
            )

        yield record


class BagFrames:
    """The frames of a bag, assembled as the node would assemble them."""

    def __init__(self, path: Path, config: Config, problems: Problems) -> None:
        self.path, self._config, self._problems = path, config, problems
        with open_bag(path) as reader:
            filled = [connection for connection in reader.connections if connection.msgcount]
            types = {c.topic: c.msgtype for c in filled}
            if offers_only_detections(types) and not config.points:
                config = config.updated({"detector": "external"})
            try:
                self.inputs = choose_inputs(types, config)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            self._count = sum(c.msgcount for c in filled if c.topic == self.inputs.lead)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[Bundle, Frame]]:
        usable = False
        for bundle in self.bundles():
            if frame := bundle.decode(self._problems):
                usable = True
                yield bundle, frame
            elif self._problems.counts[f"{LOGITS} on {bundle.topic}"] >= _LOGIT_MESSAGES:
                raise InputError(f"{self.path}, {bundle.topic}: {self._problems.latest}")
        if not usable:
            raise InputError(f"no frame of {self.path} could be used: {self._problems.latest}")

    def bundles(self) -> Iterator[Bundle]:
        """Yield the frames without decoding their clouds and images."""
        assembler = Assembler(self.inputs, self._config, self._problems)
        latched = {topic for topic in self.inputs.transforms if is_static(topic)}
        # Static transforms hold for the whole bag, however late they were recorded.
        for topics in (latched, self.inputs.topics - latched):
            for topic, message, now in self._messages(topics):
                yield from assembler.ready(now)
                assembler.add(topic, message, now)
        yield from assembler.ready(math.inf)

    def _messages(self, topics: set[str]) -> Iterator[tuple[str, Any, float]]:
        """Yield topic, message and time of arrival. A message that cannot be read comes as None."""
        with open_bag(self.path) as reader:
            for connection, arrival, data in bag_records(self.path, reader, topics):
                try:
                    message = reader.deserialize(data, connection.msgtype)
                except AnyReaderError as error:
                    self._problems.report(f"refused a message on {connection.topic}", error)
                    message = None
                yield connection.topic, message, arrival / SECOND
