"""Play real bags to the node over DDS, and count what it keeps up with.

The player, the node and this listener share the machine. usage: node.py [RATE]
"""

import signal
import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from common import data_folder, header, row
from live import Program
from rosgraph_msgs.msg import Clock

from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.outputs.autoware import TRACKED_OBJECTS
from mmmot_ros.messages.outputs.markers import MARKERS
from mmmot_ros.messages.topics import DETECTIONS
from mmmot_ros.nodes.messages import message_class


def replay(bag: Path, rate: float) -> list[int]:
    """Return the figures of one row, with a subscriber on each of the three outputs."""
    node, ages, offsets = rclpy.create_node("listener"), [], []

    def behind(stamp: int) -> float:
        return time.monotonic() - stamp / SECOND / rate

    node.create_subscription(
        Clock,
        "/clock",
        lambda tick: offsets.append(behind(tick.clock.sec * SECOND + tick.clock.nanosec)),
        10,
    )
    node.create_subscription(
        message_class(DETECTIONS),
        "/mmmot/tracks",
        lambda message: ages.append(behind(stamp_of(message))),
        50,
    )
    for topic, kind in (("objects", TRACKED_OBJECTS), ("markers", MARKERS)):
        node.create_subscription(
            message_class(kind), f"/mmmot/{topic}", lambda _: None, 50, raw=True
        )
    tracker = Program("tracker")
    player = Program("player", f"bag:={bag}", f"rate:={rate}")
    while player.poll() is None and tracker.poll() is None:
        rclpy.spin_once(node, timeout_sec=0.2)
    peak = tracker.memory("VmHWM")
    player.send_signal(signal.SIGINT)
    counts = list(tracker.finish().values())[:3]
    latencies = np.percentile(1000 * (np.array(ages) - min(offsets)), [50, 99])
    node.destroy_node()
    return [*counts, *map(round, latencies), round(peak)]


if __name__ == "__main__":
    rclpy.init()
    header(
        "Bag",
        "Speed",
        "Received",
        "Tracked",
        "Dropped",
        "Median latency, ms",
        "99th percentile",
        "Peak memory, MB",
    )
    for bag, speed in (
        [("kitti_0001", float(sys.argv[1]))]
        if sys.argv[1:]
        else [("kitti_0001", 1), ("kitti_0001", 2), ("kitti_0001", 4), ("lyft", 1)]
    ):
        row(bag, f"{speed:g}x", *replay(data_folder() / "recordings" / bag / "bag", speed))
