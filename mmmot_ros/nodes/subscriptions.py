"""Subscribe to topics as their publishers require."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from mmmot_ros.messages.problems import Problems, SetupError
from mmmot_ros.messages.topics import (
    CAMERA_INFO,
    DETECTION_TYPES,
    POSE_TYPES,
    TRANSFORMS,
    is_relevant,
    is_static,
)
from mmmot_ros.nodes.messages import message_class

_DEPTH = 10
_DEPTHS = dict.fromkeys((TRANSFORMS, *POSE_TYPES), 100) | dict.fromkeys(DETECTION_TYPES, 50)
_ECHOES = ("/mmmot/points", "/mmmot/overlay", "/mmmot/tracks")  # of other trackers


class Subscriptions:
    """Keeps a node subscribed while publishers come and go.

    `receive` gets each message's topic, the message or None if it is corrupt, and its arrival.
    """

    def __init__(
        self, node: Node, receive: Callable[[str, Any, float], None], problems: Problems
    ) -> None:
        self._node, self._receive, self._problems = node, receive, problems
        self._own = f"{node.get_fully_qualified_name()}/"
        self._current: dict[str, tuple[tuple[str, bool, bool], Any]] = {}

    def graph(self) -> dict[str, str]:
        """Return the types of the topics that could be inputs."""
        return {
            topic: kind
            for topic, kinds in self._node.get_topic_names_and_types()
            for kind in filter(is_relevant, kinds)
            if not (topic.startswith(self._own) or topic.endswith(_ECHOES))
            and (topic in self._current or self._node.count_publishers(topic))
        }

    def follow(self, types: Mapping[str, str]) -> None:
        """Listen to these topics and to no others."""
        for topic in set(self._current) - set(types):
            self._drop(topic)
        for topic, kind in types.items():
            self._subscribe(topic, kind)

    def is_reliable(self, topic: str) -> bool:
        """Say whether a topic's lost messages are sent again."""
        return topic not in self._current or self._current[topic][0][1]

    def _drop(self, topic: str) -> None:
        if subscription := self._current.pop(topic, (None, None))[1]:
            self._node.destroy_subscription(subscription)

    def _subscribe(self, topic: str, kind: str) -> None:
        """Be reliable where the publishers allow it, since best effort loses large messages."""
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latching = [offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers]
        latched = kind in (TRANSFORMS, CAMERA_INFO) and (any if is_static(topic) else all)(latching)
        wanted = kind, reliable, latched
        if not offers or self._current.get(topic, (None,))[0] == wanted:
            return
        self._drop(topic)
        self._current[topic] = wanted, None
        qos = QoSProfile(
            depth=_DEPTHS.get(kind, _DEPTH),
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        try:
            message_type = message_class(kind)
        except (ImportError, AttributeError):
            cause = SetupError(f"its type {kind} is unknown", "install and source that package")
            self._problems.report(f"cannot listen to {topic}", cause)
            return
        take = functools.partial(self._take, topic, message_type)
        self._current[topic] = (
            wanted,
            self._node.create_subscription(message_type, topic, take, qos, raw=True),
        )

    def _take(self, topic: str, message_type: Any, data: bytes) -> None:
        """Deserialise here, where a corrupt message can be counted and its topic named."""
        arrival = time.monotonic()
        try:
            message = deserialize_message(data, message_type)
        except (RuntimeError, ValueError, MemoryError, SystemError) as error:
            self._problems.report(
                f"refused a message on {topic}", f"it cannot be deserialised: {error}"
            )
            message = None
        self._receive(topic, message, arrival)
