"""`player_node`: play a bag, or the simulated drive, once a tracker is listening.

Unlike `ros2 bag play` it opens ROS 1 bags and any storage on every distribution, and it loses no
frame to the tracker's start-up.
"""

import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

from mmmot_ros.datasets.salvage import Channel
from mmmot_ros.datasets.storage import Bag, as_cdr
from mmmot_ros.errors import ConfigError, InputError
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD, DETECTION_TYPES, RECTANGLES, is_static
from mmmot_ros.nodes.messages import message_class
from mmmot_ros.nodes.parameters import given_parameters
from mmmot_ros.nodes.running import run_node
from mmmot_ros.simulation.drive import DEMO_FRAMES, DEMO_SEED, record_drive, simulate_drive

_SETTLING = 1.0  # s for the other subscriptions to connect, after the first
_CLOCK_STEP = SECOND // 50


def play(node: Node, path: Path, rate: float, loop: bool, going_on: Callable[[], bool]) -> None:
    """Publish a bag's messages as they were recorded, with /clock."""
    problems = Problems(lambda text: node.get_logger().warning(text))
    bag = Bag(path, problems)
    types = {topic: kind for topic, kind in bag.types.items() if topic != "/clock"}
    publishers = _publishers(node, types)
    leading = [
        publishers[topic]
        for topic in publishers
        if types[topic] in (CLOUD, RECTANGLES, *DETECTION_TYPES)
    ]
    if not leading:
        raise InputError(
            f"{path} has no PointCloud2 or detections among {', '.join(sorted(types))}"
        )

    def publish(channel: Channel, data: bytes) -> None:
        try:
            if channel.topic in publishers:
                publishers[channel.topic].publish(as_cdr(channel, data))
        except InputError as error:
            problems.report(f"left out a message on {channel.topic}", error)

    clock = node.create_publisher(Clock, "/clock", 10)
    names = " or ".join(publisher.topic_name for publisher in leading)
    node.get_logger().info(f"waiting for a subscriber to {names}")
    while going_on() and not any(publisher.get_subscription_count() for publisher in leading):
        time.sleep(0.05)
    for channel, _, data in bag.static:  # they hold from the start, however late they were recorded
        publish(channel, data)
    _sleep_until(time.monotonic() + _SETTLING, going_on)
    while going_on():
        began, ticked = time.monotonic(), 0
        for channel, recorded, data in bag.records(publishers):
            _sleep_until(began + (recorded - bag.start) / SECOND / rate, going_on)
            if not going_on():
                return
            if recorded - ticked >= _CLOCK_STEP:
                tick, ticked = Clock(), recorded
                tick.clock.sec, tick.clock.nanosec = divmod(recorded, SECOND)
                clock.publish(tick)
            publish(channel, data)
        _sleep_until(time.monotonic() + (0.1 / rate if loop else _SETTLING), going_on)
        if not loop:
            for publisher in publishers.values():  # a lost message is still being sent again
                publisher.wait_for_all_acked(Duration(seconds=4))
            node.get_logger().info(f"finished playing {path}")
            return


def _publishers(node: Node, types: dict[str, str]) -> dict[str, Any]:
    publishers = {}
    # Clouds come last, so that a tracker that sees them also sees what goes with them.
    for topic, kind in sorted(types.items(), key=lambda entry: entry[1] == CLOUD):
        durability = (
            DurabilityPolicy.TRANSIENT_LOCAL if is_static(topic) else DurabilityPolicy.VOLATILE
        )
        try:
            publishers[topic] = node.create_publisher(
                message_class(kind),
                f"/{topic.lstrip('/')}",
                QoSProfile(depth=30, durability=durability),
            )
        except (ImportError, AttributeError, ValueError):
            node.get_logger().warning(f"leaving out {topic}: its type {kind} is not installed")
    return publishers


def _sleep_until(moment: float, going_on: Callable[[], bool]) -> None:
    while going_on() and (remaining := moment - time.monotonic()) > 0:
        time.sleep(min(remaining, 0.1))


def _serve(node: Node, going_on: Callable[[], bool]) -> None:
    given = given_parameters(node)
    rate = given.get("rate", 1.0)
    if not isinstance(rate, int | float) or not rate > 0:
        raise ConfigError(f"rate must be a number above 0, not {rate!r}")
    if bag := given.get("bag"):
        play(node, Path(bag).expanduser(), rate, given.get("loop") is True, going_on)
        return
    node.get_logger().info("simulating a drive")
    with tempfile.TemporaryDirectory() as folder:
        drive = simulate_drive(np.random.default_rng(DEMO_SEED), DEMO_FRAMES)
        record_drive(Path(folder), itertools.takewhile(lambda _: going_on(), drive))
        if going_on():
            play(node, Path(folder), rate, True, going_on)


def main() -> int:
    """Run the node."""
    return run_node("mmmot_player", _serve)
