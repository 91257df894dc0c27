"""The messages of a ROS 1 or ROS 2 bag, however it is stored, split, compressed or damaged."""

import functools
import heapq
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mmmot_ros.datasets.salvage import (
    MAX_RECORD,
    UNPACKERS,
    Channel,
    Record,
    channel,
    has_journal,
    scan,
)
from mmmot_ros.errors import InputError
from mmmot_ros.messages.definitions import FIELDS, typestore
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import READABLE, TRANSFORMS, is_static

_ENDINGS = (".mcap", ".db3", ".bag", ".bag.active", ".mcap.zstd", ".db3.zstd")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_IDL_PART = re.compile(r"={80}\nIDL: .*\n")


def find_bag(path: Path) -> list[Path]:
    """Return the files of a bag, given it, one of its files, or a recording with a `bag` folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_file():
        if not path.name.endswith(_ENDINGS):
            raise InputError(f"{path} is not a bag: expected a folder, .mcap, .db3 or .bag")
        return [path]
    for folder in (path, path / "bag"):
        files = {
            file for file in folder.glob("*") if file.name.endswith(_ENDINGS) and file.is_file()
        }
        files -= {file.with_name(f"{file.name}.zstd") for file in files}
        if files:
            return _listed(folder, files) or sorted(files)
    raise InputError(f"{path} is not a bag: it holds no .mcap, .db3 or .bag file")


def _listed(folder: Path, files: set[Path]) -> list[Path]:
    """Return the files that metadata.yaml names. A recording that lost power has none."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        about = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        names = about["rosbag2_bagfile_information"]["relative_file_paths"]
        named = [folder / Path(name).name for name in names]
        named = [file.with_suffix("") if file.with_suffix("") in files else file for file in named]
        if files.intersection(named):
            return named
    return []


class Bag:
    """A bag's topics, and its messages in order of arrival. Damage is reported and skipped."""

    def __init__(self, path: Path, problems: Problems) -> None:
        self.files = [_File(file, problems) for file in find_bag(path)]
        self.counts: Counter[str] = Counter()
        self.types: dict[str, str] = {}
        for file in self.files:
            for found, count in file.counts.items():
                if self.types.setdefault(found.topic, found.kind) == found.kind:
                    self.counts[found.topic] += count
        if not self.counts:
            cause = next((file.damage for file in self.files if file.damage), "it is empty")
            raise InputError(f"{path} is not a readable bag: {cause}")
        for file in self.files:
            file.report()
        self.start = min(file.start for file in self.files if file.counts)
        #: These hold for the whole bag, however late they were recorded.
        self.static = [record for file in self.files for record in file.static]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the messages of these topics, still serialised."""

        def announced(file: _File) -> Iterator[tuple[Channel | None, int, bytes]]:
            yield None, file.start, b""  # so that no file is opened before its turn
            yield from file.records(topics)

        sources = [announced(file) for file in self.files if file.counts]
        for found, time, data in heapq.merge(*sources, key=lambda record: record[1]):
            if found and found.kind == self.types.get(found.topic):
                yield found, time, data


class _File:
    """One storage file. Its index is used if it has a sound one."""

    def __init__(self, path: Path, problems: Problems) -> None:
        self.path, self._problems = path, problems
        self.counts: Counter[Channel] = Counter()
        self.static: list[Record] = []
        self.start, self.damage, self._told = 0, "", False
        with self._unpacked() as plain:
            try:
                self._indexed = not has_journal(plain)
                with _reader(plain) as (reader, channels):
                    self.start = reader.start_time
                    for connection in reader.connections:
                        self.counts += {channels[connection.id]: connection.msgcount}
                    latched = {found.topic for found in self.counts if _is_latched(found)}
                    self.static = list(_indexed(reader, channels, latched))
            except Exception:  # the scan will name the damage
                self._indexed = False
            if not self._indexed:
                self.counts, self.static = Counter(), []
                for found, time, data in scan(plain, self._damaged):
                    self.start = min(self.start, time) if self.counts else time
                    self.counts[found] += 1
                    self.static += [(found, time, data)] * _is_latched(found)

    def _damaged(self, cause: str) -> None:
        self.damage = self.damage or " ".join(cause.split()) or "it is damaged"

    def report(self) -> None:
        """Tell the user of any damage, once."""
        if self.damage and not self._told:
            self._told = True
            self._problems.report(f"read what is left of {self.path.name}", self.damage)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the messages of these topics."""
        given: Counter[Channel] = Counter()
        with self._unpacked() as plain:
            if self._indexed:
                with suppress(Exception), _reader(plain) as (reader, channels):
                    for record in _indexed(reader, channels, topics):
                        given[record[0]._replace(definition="")] += 1
                        yield record
                    return
            for record in scan(plain, self._damaged):
                if record[0].topic in topics:
                    given[key := record[0]._replace(definition="")] -= 1
                    if given[key] < 0:
                        yield record
        if self._indexed:
            self._damaged("its index or a checksum does not fit its data")
        self.report()

    @contextmanager
    def _unpacked(self) -> Iterator[Path]:
        if self.path.suffix != ".zstd" or not self.path.exists():
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            plain = Path(folder, self.path.stem)
            with self.path.open("rb") as source, plain.open("wb") as target:
                try:
                    shutil.copyfileobj(UNPACKERS["zstd"](source), target)
                except zstandard.ZstdError as error:
                    self._damaged(str(error))
            yield plain


def _is_latched(found: Channel) -> bool:
    return found.kind == TRANSFORMS and is_static(found.topic)


@contextmanager
def _reader(path: Path) -> Iterator[tuple[Any, dict[int, Channel]]]:
    ros1 = path.suffix == ".bag"
    with rosbag1.Reader(path) if ros1 else rosbag2.Reader(path) as reader:
        yield (
            reader,
            {c.id: channel(c.topic, c.msgtype, c.msgdef.data, ros1) for c in reader.connections},
        )


def _indexed(
    reader: Any, channels: dict[int, Channel], topics: Collection[str]
) -> Iterator[Record]:
    if wanted := [connection for connection in reader.connections if connection.topic in topics]:
        for connection, time, data in reader.messages(wanted):
            yield channels[connection.id], time, data


def deserialise(found: Channel, data: bytes) -> Any:
    """Return a record's message."""
    with _understanding():
        store = _store(found.kind, found.definition, found.ros1)
        if found.ros1:
            return store.deserialize_ros1(data, found.kind)
        return store.deserialize_cdr(_plain(data), found.kind)


def as_cdr(found: Channel, data: bytes) -> bytes:
    """Return a record's message as ROS 2 sends it."""
    with _understanding():
        if found.ros1:
            return bytes(typestore().ros1_to_cdr(data, found.kind))
        return bytes(_plain(data))


def _plain(data: bytes) -> bytes:
    """Undo rosbag2's compression of single messages."""
    return UNPACKERS["zstd"](data).read(MAX_RECORD) if data[:4] == _ZSTD_MAGIC else data


@contextmanager
def _understanding() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # generated code fails on bad bytes in many ways
        raise InputError(f"it cannot be deserialised: {' '.join(str(error).split())}") from error


@functools.lru_cache(64)
def _store(kind: str, definition: str, ros1: bool) -> Typestore:
    """Return the standard types, which never change, and any others as the bag defines them."""
    if not ros1 and (not definition or kind in typestore().types.keys() - FIELDS.keys()):
        return typestore()
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if kind not in store.types:
        types = {}
        if re.search(r"^module \w+ \{", definition, re.MULTILINE):
            for part in filter(None, _IDL_PART.split(definition)):
                types.update(get_types_from_idl(part))
        types = types or get_types_from_msg(definition, kind)
        store.register({name: own for name, own in types.items() if name not in store.types})
        if store.fielddefs[kind][1][0][0] not in ("header", "transforms") and kind in READABLE:
            raise InputError(f"the bag's definition of {kind} is not the usual one")
    return store
