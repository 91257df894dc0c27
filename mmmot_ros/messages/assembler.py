"""Pair each cloud with its pose and the nearest image of every camera.

The LiDAR drives the clock. A cloud waits for the rest for `max_wait` at most, so a missing
camera or pose lowers quality but never stops output. Pairing looks at stamps alone, which is
why a bag gives the same frames live and offline.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.messages.bundle import Bundle, Part
from mmmot_ros.messages.headers import JUMP_BACK, SECOND, frame_of, stamp_of
from mmmot_ros.messages.places import Places
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import Inputs, is_static
from mmmot_ros.messages.transforms import TransformTree

_KEPT = 32  # messages of each camera, and clouds that wait


@dataclass
class _Stream:
    """The latest messages of a camera or of a further LiDAR."""

    messages: deque[tuple[int, Any]] = field(default_factory=lambda: deque(maxlen=_KEPT))
    #: It let a cloud wait in vain. No other waits for it until it speaks again.
    silent: bool = False

    def add(self, message: Any) -> None:
        stamp = stamp_of(message)
        if self.messages and stamp < self.messages[-1][0] - JUMP_BACK:
            self.messages.clear()
        self.messages.append((stamp, message))
        self.silent = False

    def settled(self, stamp: int, tolerance: int) -> bool:
        """Say whether no later message could be a better partner for a stamp."""
        if not self.messages:
            return False
        newest = self.messages[-1][0]
        period = newest - self.messages[-2][0] if len(self.messages) > 1 else 0
        expected = newest + 0.9 * period
        return not 0 < stamp - newest < JUMP_BACK or expected - stamp > min(
            stamp - newest, tolerance
        )

    def nearest(self, stamp: int) -> tuple[int, Any]:
        """Return the nearest message with its stamp, and forget the older ones."""
        best = min(reversed(self.messages), key=lambda entry: abs(entry[0] - stamp))
        while len(self.messages) > 2 and self.messages[1][0] < min(best[0], stamp):
            self.messages.popleft()
        return best


class Assembler:
    """Collects messages in their order of arrival, and hands out bundles in the clouds' order."""

    def __init__(self, inputs: Inputs, config: Config, problems: Problems) -> None:
        self._config, self._problems = config, problems
        self._tolerance = round(config.max_image_offset * SECOND)
        self._tree = TransformTree()
        self._streams: dict[str, _Stream] = {}
        self._infos: dict[str, Any] = {}
        self._waiting: deque[tuple[int, float, Any]] = deque()
        self._places = Places(self._tree, config, problems)
        self._latest = self.received = 0
        self.set_inputs(inputs)

    def set_inputs(self, inputs: Inputs) -> None:
        """Follow other topics from now on, as when a camera appears."""
        self._inputs = inputs
        partners = (*inputs.clouds, *inputs.cameras)
        self._streams = {topic: self._streams.get(topic, _Stream()) for topic in partners}

    def add(self, topic: str, message: Any, now: float) -> None:
        """Take in a message that arrived at the time `now`, in seconds on any steady clock."""
        if topic == self._inputs.lead:
            if message is not None:
                self._follow_jump(stamp_of(message))
                self._waiting.append((self.received, now, message))
            self.received += 1
        elif message is None:
            return
        elif topic in self._streams:
            self._streams[topic].add(message)
        elif topic in self._inputs.transforms:
            try:
                self._tree.add(message, is_static(topic))
            except InputError as error:
                self._problems.report(f"refused a transform on {topic}", error)
        elif topic in self._inputs.cameras.values():
            self._infos[topic] = message

    def _follow_jump(self, stamp: int) -> None:
        """When time starts again, wait for new images rather than trust those of the last pass."""
        if stamp < self._latest - JUMP_BACK:
            for stream in self._streams.values():
                if stream.messages and stream.messages[-1][0] > stamp + JUMP_BACK:
                    stream.messages.clear()
        elif 0 < stamp <= self._latest:
            cause = "its stamp is not after the last one's"
            self._problems.report(f"a repeated or late frame on {self._inputs.lead}", cause)
        self._latest = stamp

    @property
    def deadline(self) -> float:
        """When the oldest waiting cloud will have waited long enough."""
        return self._waiting[0][1] + self._config.max_wait if self._waiting else math.inf

    def ready(self, now: float) -> Iterator[Bundle]:
        """Yield the bundles that are complete, or that have waited long enough."""
        while self._waiting:
            index, arrival, message = self._waiting[0]
            stamp, sensor = stamp_of(message), frame_of(message)
            late = [s for s in self._streams.values() if not s.settled(stamp, self._tolerance)]
            unheard = set(self._inputs.cameras.values()) - set(self._infos)
            complete = (
                all(s.silent for s in late) and not unheard and self._places.is_known(sensor, stamp)
            )
            overdue = now >= self.deadline or len(self._waiting) > _KEPT
            if not (complete or overdue):
                return
            self._waiting.popleft()
            self._infos |= dict.fromkeys(unheard)  # waited for once
            for stream in late:
                stream.silent = True
            try:
                yield self._bundle(index, arrival, message)
            except InputError as error:
                self._problems.report("skipped a frame", error)

    def _bundle(self, index: int, arrival: float, message: Any) -> Bundle:
        stamp = stamp_of(message)
        place = self._places.locate(frame_of(message), stamp)
        if stamp == 0:
            self._problems.report(
                f"{self._inputs.lead} has no stamps", "using the times of arrival"
            )
        clouds: list[Part] = []
        images: list[Part] = []
        for topic in self._streams:
            try:
                part = self._partner(topic, place.local_frame, stamp, place.world_frame)
            except InputError as error:
                self._problems.report(f"tracking without {topic}", error)
            else:
                (images if topic in self._inputs.cameras else clouds).append(part)
        time = stamp / SECOND or arrival
        return Bundle(index, stamp, time, self._inputs.lead, message, clouds, images, place)

    def _partner(self, topic: str, sensor: str, stamp: int, world: str) -> Part:
        if not self._streams[topic].messages:
            raise InputError("no message has arrived yet")
        other_stamp, message = self._streams[topic].nearest(stamp)
        if abs(other_stamp - stamp) > self._tolerance:
            raise InputError(
                f"its nearest stamp is {(other_stamp - stamp) / SECOND:+.3f} s from the cloud's"
            )
        if topic not in self._inputs.cameras:
            return Part(
                topic, message, self._between(sensor, stamp, frame_of(message), other_stamp, world)
            )
        info = self._infos.get(self._inputs.cameras[topic])
        if info is None:
            raise InputError(f"no CameraInfo has arrived on {self._inputs.cameras[topic]}")
        optical = frame_of(message) or frame_of(info)
        return Part(topic, message, self._between(optical, other_stamp, sensor, stamp, world), info)

    def _between(
        self, target: str, target_stamp: int, source: str, source_stamp: int, world: str
    ) -> Array:
        """Return the pose between two sensors at two times, allowing for the vehicle's motion."""
        if not self._tree.connected(target, source):
            raise InputError(f"TF has no transform from {source!r} to {target!r}")
        into_target = self._tree.lookup(target, world, target_stamp)
        return np.matmul(into_target, self._tree.lookup(world, source, source_stamp))
