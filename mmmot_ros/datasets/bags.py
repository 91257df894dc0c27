"""Read frames from ROS 1 and ROS 2 bags, without ROS."""

import itertools
import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from mmmot_ros.config import Config
from mmmot_ros.datasets.storage import Bag, deserialise
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.bundle import LOGITS, Bundle
from mmmot_ros.messages.decoder import Decoder
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import choose_inputs, with_implied_detector

_LOGIT_MESSAGES = 3  # this many are no accident


def bag_messages(
    bag: Bag, topics: Collection[str], problems: Problems
) -> Iterator[tuple[str, Any, float]]:
    """Yield topic, message and time of arrival, the static transforms first.

    A message that cannot be read comes as None.
    """
    static = [record for record in bag.static if record[0].topic in topics]
    others = bag.records(set(topics) - {record[0].topic for record in static})
    for channel, arrival, data in itertools.chain(static, others):
        try:
            message = deserialise(channel, data)
        except InputError as error:
            problems.report(f"refused a message on {channel.topic}", error)
            message = None
        yield channel.topic, message, arrival / SECOND


class BagFrames:
    """The frames of a bag, assembled as the node would assemble them."""

    def __init__(self, path: Path, config: Config, problems: Problems) -> None:
        self.path, self._config, self._problems = path, config, problems
        self._bag = Bag(path, problems)
        config = with_implied_detector(self._bag.types, config)
        try:
            self.inputs = choose_inputs(self._bag.types, config)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def __len__(self) -> int:
        return self._bag.counts[self.inputs.lead]

    def __iter__(self) -> Iterator[tuple[Bundle, Frame]]:
        usable, decoder = False, Decoder(self._config, self._problems)
        for bundle in self.bundles():
            if decoded := decoder.decode(bundle):
                usable = True
                yield decoded
            elif self._problems.counts[f"{LOGITS} on {bundle.topic}"] >= _LOGIT_MESSAGES:
                raise InputError(f"{self.path}, {bundle.topic}: {self._problems.latest}")
        if not usable:
            raise InputError(f"no frame of {self.path} could be used: {self._problems.latest}")

    def bundles(self) -> Iterator[Bundle]:
        """Yield the frames without decoding their clouds and images."""
        assembler = Assembler(self.inputs, self._config, self._problems)
        for topic, message, now in bag_messages(self._bag, self.inputs.topics, self._problems):
            yield from assembler.ready(now)
            assembler.add(topic, message, now)
        yield from assembler.ready(math.inf)
