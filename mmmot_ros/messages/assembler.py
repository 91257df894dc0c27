"""Pair each cloud with its pose and the nearest image of every camera.

The LiDAR drives the clock. A cloud waits for the rest for `max_wait` at most, so a missing
camera or pose lowers quality but never stops output. Pairing looks at stamps alone, which is
why a bag gives the same frames live and offline.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import is_jump
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.headers import JUMP_BACK, SECOND, frame_of, stamp_of
from mmmot_ros.messages.partners import Part, Partners
from mmmot_ros.messages.places import Places
from mmmot_ros.messages.problems import Problems, SetupError
from mmmot_ros.messages.streams import KEPT
from mmmot_ros.messages.topics import Inputs, is_static
from mmmot_ros.messages.transforms import TransformTree


class Assembler:
    """Collects messages in their order of arrival, and hands out bundles in the clouds' order."""

    def __init__(self, inputs: Inputs, config: Config, problems: Problems) -> None:
        self._config, self._problems = config, problems
        self.tree = TransformTree()
        self._partners = Partners(self.tree, config)
        self._places = Places(self.tree, config)
        self._waiting: deque[tuple[int, float, Any]] = deque()
        self._latest = self.received = self.skipped = 0
        self.set_inputs(inputs)

    def set_inputs(self, inputs: Inputs) -> None:
        """Follow other topics from now on, as when a camera appears."""
        self._inputs, self._infos = inputs, inputs.infos
        self._partners.set_inputs(inputs)

    def add(self, topic: str, message: Any, now: float) -> None:
        """Take in a message that arrived at the time `now`, in seconds on any steady clock."""
        if topic == self._inputs.lead:
            if message is not None:
                self._follow_jump(stamp_of(message))
                self._waiting.append((self.received, now, message))
            self.received += 1
            self.skipped += message is None
        elif message is None:
            return
        elif topic in self._partners.streams:
            self._partners.streams[topic].add(message)
        elif topic in self._infos:
            self._partners.infos[topic] = message
        else:
            try:
                if topic in self._inputs.transforms:
                    self.tree.add(message, is_static(topic))
                elif topic in self._inputs.odometry:
                    self.tree.add_pose(message, self._config.base_frame)
            except InputError as error:
                self._problems.report(f"refused a transform on {topic}", error)

    def _follow_jump(self, stamp: int) -> None:
        """When time starts again, wait for new images rather than trust those of the last pass."""
        step, lead = stamp - self._latest, self._inputs.lead
        if step < -JUMP_BACK:
            for stream in self._partners.streams.values():
                if stream.messages and stream.messages[-1][0] > stamp + JUMP_BACK:
                    stream.messages.clear()
        if self._latest and is_jump(step / SECOND, self._config.memory):
            cause = f"by {step / SECOND:+.1f} s, so tracking starts afresh"
            self._problems.report(f"time jumped on {lead}", cause)
        elif stamp and step <= 0:
            cause = "its stamp is not after the last one's"
            self._problems.report(f"a repeated or late frame on {lead}", cause)
        self._latest = stamp

    @property
    def waiting(self) -> int:
        """The number of clouds that wait for their poses or images."""
        return len(self._waiting)

    @property
    def deadline(self) -> float:
        """When the oldest waiting cloud will have waited long enough."""
        return self._waiting[0][1] + self._config.max_wait if self._waiting else math.inf

    def ready(self, now: float) -> Iterator[Bundle]:
        """Yield the bundles that are complete, or that have waited long enough."""
        while self._waiting:
            index, arrival, message = self._waiting[0]
            stamp = stamp_of(message)
            overdue = now >= self.deadline or len(self._waiting) > KEPT
            placed = self._inputs.in_image or self._places.is_known(frame_of(message), stamp)
            if not overdue and (self._partners.awaited(stamp) or not placed):
                return
            self._waiting.popleft()
            self._partners.give_up(stamp)
            try:
                yield self._bundle(index, arrival, message)
            except InputError as error:
                self.skipped += 1
                self._problems.report("skipped a frame", error)

    def _bundle(self, index: int, arrival: float, message: Any) -> Bundle:
        stamp, inputs = stamp_of(message), self._inputs
        place = self._places.locate(frame_of(message), stamp, inputs.of_detections)
        if stamp == 0:
            advice = SetupError("using the times of arrival", "let its driver fill in header.stamp")
            self._problems.report(f"{inputs.lead} has no stamps", advice)
        parts: list[Part] = []
        for topic in inputs.partners:
            try:
                parts.append(self._partners.find(topic, stamp, place))
            except InputError as error:
                self._problems.report(f"tracking without {topic}", error)
        clouds, images, rectangles = (
            [part for part in parts if part.topic in topics]
            for topics in (inputs.clouds, inputs.cameras, inputs.rectangles)
        )
        return Bundle(
            index,
            stamp,
            arrival,
            inputs.lead,
            message,
            clouds,
            images,
            rectangles,
            place,
            inputs.in_image,
        )
