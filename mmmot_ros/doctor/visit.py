"""Take in a few seconds of messages as the node would, and keep what the checks need."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.decoder import Decoder
from mmmot_ros.messages.headers import SECOND, frame_of, stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.rates import Rate
from mmmot_ros.messages.topics import CLOUD, Inputs, choose_inputs, of_type, with_implied_detector

_FRAMES = 12  # decoded ones that are kept
_OFFSETS = 1000


class Heard:
    """What came on one topic."""

    def __init__(self) -> None:
        self.rate, self.frame = Rate(), ""
        #: Seconds from each stamp to its arrival.
        self.delays: deque[float] = deque(maxlen=_OFFSETS)

    def add(self, message: Any, arrival: float) -> None:
        """Note a message."""
        self.rate.add(message, arrival)
        for stamped in getattr(message, "transforms", [message])[:1]:
            if hasattr(stamped, "header"):
                self.frame = frame_of(stamped)
                if stamp := stamp_of(stamped):
                    self.delays.append(arrival - stamp / SECOND)


class Visit:
    """The topics of a bag or a graph, and the frames that their messages make."""

    def __init__(self, types: Mapping[str, str], config: Config, problems: Problems) -> None:
        self.types, self.problems = types, problems
        self.heard: defaultdict[str, Heard] = defaultdict(Heard)
        self.unreliable: set[str] = set()
        self.frames: deque[tuple[Bundle, Frame]] = deque(maxlen=_FRAMES)
        #: The latest view of each camera, with its frame.
        self.views: dict[str, tuple[Camera, Frame]] = {}
        self.assembled = self.decoded = 0
        #: Why the node would find no inputs.
        self.refusal = ""
        self.inputs: Inputs | None = None
        self.config = config = with_implied_detector(types, config)
        for choice in [config.points, *of_type(types, CLOUD)[:1]]:  # go on with any cloud
            try:
                self.inputs = choose_inputs(types, config.updated({"points": choice}))
                break
            except InputError as error:
                self.refusal = self.refusal or str(error)
        self.assembler = Assembler(self.inputs or Inputs("", (), {}, ()), config, problems)
        self._decoder = Decoder(config, problems)

    def add(self, topic: str, message: Any, arrival: float) -> None:
        """Take in a message, which arrived at a time on the ROS clock."""
        self.catch_up(arrival)
        self.heard[topic].add(message, arrival)
        self.assembler.add(topic, message, arrival)

    def catch_up(self, now: float = math.inf) -> None:
        """Decode the frames that are due."""
        for bundle in self.assembler.ready(now):
            self.assembled += 1
            if decoded := self._decoder.decode(bundle):
                self.decoded += 1
                self.frames.append(decoded)
                self.views |= {view.name: (view, decoded[1]) for view in decoded[1].cameras}
