"""Find the input topics on the live graph, and subscribe to each as its publishers require."""

import functools
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError, MmmotError
from mmmot_ros.messages.topics import (
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    DETECTION_TYPES,
    IMAGE,
    TRANSFORMS,
    Inputs,
    choose_inputs,
    offers_only_detections,
)
from mmmot_ros.nodes.messages import message_class

_DEPTHS = {
    CLOUD: 10,
    IMAGE: 10,
    COMPRESSED_IMAGE: 10,
    CAMERA_INFO: 5,
    TRANSFORMS: 100,
} | dict.fromkeys(DETECTION_TYPES, 50)
_ECHOES = ("/mmmot/points", "/mmmot/overlay", "/mmmot/tracks")  # of other trackers


class Subscriptions:
    """Keeps the node subscribed to its inputs while publishers come and go."""

    def __init__(self, node: Node, config: Config, receive: Callable[[str, Any], None]) -> None:
        self._node, self._receive = node, receive
        resolve = node.resolve_topic_name
        try:
            self._config = config.updated(
                {
                    "points": [resolve(name) for name in config.points],
                    "images": [name if name == "none" else resolve(name) for name in config.images],
                    "detections": config.detections and resolve(config.detections),
                }
            )
        except Exception as error:  # rclpy does not export the type
            raise MmmotError(
                f"a topic in `points`, `images` or `detections` is invalid: {error}"
            ) from error
        self._own = f"{node.get_fully_qualified_name()}/"
        self._current: dict[str, tuple[tuple[Any, Any], Any]] = {}
        self.inputs: Inputs | None = None

    def refresh(self) -> Inputs:
        """Look at the graph again. Raises InputError while there is nothing to track."""
        types = {
            topic: kinds[0]
            for topic, kinds in self._node.get_topic_names_and_types()
            if kinds[0] in _DEPTHS
            and not (topic.startswith(self._own) or topic.endswith(_ECHOES))
            and (topic in self._current or self._node.count_publishers(topic))
        }
        inputs = self._choose(types)
        for topic in set(self._current) - inputs.topics:
            self._node.destroy_subscription(self._current.pop(topic)[1])
        # The leading topic comes last, so that its first message finds the others.
        for topic in sorted(inputs.topics & set(types), key=lambda topic: topic == inputs.lead):
            self._subscribe(topic, types[topic])
        self.inputs = inputs
        return inputs

    def _choose(self, types: dict[str, str]) -> Inputs:
        config = self._config
        if self.inputs is not None and not (config.points or self.inputs.of_detections):
            # Stay with the chosen cloud for as long as it is published, whatever else appears.
            others = [
                topic
                for topic, kind in types.items()
                if kind == CLOUD and topic != self.inputs.lead
            ]
            moved = len(others) == 1 and not self._node.count_publishers(self.inputs.lead)
            config = config.updated({"points": others if moved else [self.inputs.lead]})
        # A named camera or second LiDAR that is not there yet must not hold up the rest.
        types = (
            dict.fromkeys(set(config.images) - {"none"}, IMAGE)
            | dict.fromkeys(config.points[1:], CLOUD)
            | types
        )
        try:
            return choose_inputs(types, config)
        except InputError as error:
            if offers_only_detections(types) and not config.detections:
                raise InputError(
                    f"{error}; to track another detector's topic, name it in `detections`"
                ) from error
            raise

    def _subscribe(self, topic: str, kind: str) -> None:
        """Be reliable where the publishers allow it, since best effort loses large messages."""
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
        if not offers:
            return
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = kind in (TRANSFORMS, CAMERA_INFO) and all(
            offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers
        )
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if topic in self._current:
            if self._current[topic][0] == policies:
                return
            self._node.destroy_subscription(self._current.pop(topic)[1])
        qos = QoSProfile(depth=_DEPTHS[kind], reliability=policies[0], durability=policies[1])
        try:
            message_type = message_class(kind)
        except ImportError as error:
            raise MmmotError(f"{topic} needs the ROS package {kind.partition('/')[0]}") from error
        self._current[topic] = (
            policies,
            self._node.create_subscription(
                message_type, topic, functools.partial(self._receive, topic), qos
            ),
        )
