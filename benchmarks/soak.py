"""Loop a real bag to the node for a long time, with every kind of trouble.

The camera comes and goes, poses come late or not at all, and some messages are corrupt. Ends with
an error unless every frame is accounted for and the memory stays flat.
usage: soak.py [MINUTES [CLOUDS_A_SECOND]]
"""

import itertools
import sys
import time
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import rclpy
from common import data_folder, header, row
from live import Program, advertise, connect, serialised, spin

from mmmot_ros.datasets.bags import bag_messages
from mmmot_ros.datasets.storage import Bag
from mmmot_ros.messages.outputs.autoware import TRACKED_OBJECTS
from mmmot_ros.messages.outputs.markers import MARKERS
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD, DETECTIONS, IMAGE, of_type
from mmmot_ros.nodes.messages import message_class

OUTPUTS = {"tracks": DETECTIONS, "objects": TRACKED_OBJECTS, "markers": MARKERS, "overlay": IMAGE}
CORRUPT, LATE = 0.03, 0.3  # shares of the messages, and of the poses


def spoiled(rng: np.random.Generator, message: Any) -> bytes:
    """Return a message that cannot be used, in one of several ways."""
    way = rng.integers(3)
    if way == 0 and hasattr(message, "data"):
        return serialised(replace(message, data=message.data[:100]))
    if way == 1 and hasattr(message, "fields"):
        return serialised(replace(message, fields=message.fields[1:]))
    return serialised(message)[:24]


def soak(minutes: float, rate: float) -> None:
    """Print the account of one run."""
    problems, rng = Problems(print), np.random.default_rng(0)
    bag = Bag(data_folder() / "recordings/argoverse/bag", problems)
    records = list(bag_messages(bag, bag.types, problems))
    (lead,) = of_type(bag.types, CLOUD)
    camera = [topic for topic in bag.types if "camera" in topic]
    node = rclpy.create_node("soak")
    tracker = Program("tracker")
    counts = Counter()
    sizes = []
    for name, kind in OUTPUTS.items():
        count = lambda _, name=name: counts.update([name])  # noqa: E731
        node.create_subscription(message_class(kind), f"/mmmot/{name}", count, 50, raw=True)
    publishers = {topic: advertise(node, topic, kind) for topic, kind in bag.types.items()}
    connect(node, publishers[lead], tracker)
    end, held = time.monotonic() + 60 * minutes, []
    for topic, message, _ in itertools.cycle(records):
        bad = topic != "/tf_static" and rng.random() < CORRUPT
        data = spoiled(rng, message) if bad else serialised(message)
        if topic == "/tf" and counts["sent"] % 230 >= 200:
            continue
        if topic == "/tf" and rng.random() < LATE:
            held.append(data)
        elif topic in publishers:
            publishers[topic].publish(data)
        if topic != lead:
            continue
        counts.update(sent=1, corrupt=int(bad))
        spin(node, delay := rng.uniform(0.1, 1) / rate)
        while held:
            publishers["/tf"].publish(held.pop(0))
        spin(node, 1 / rate - delay)
        for name in camera:
            if counts["sent"] % 70 == 50:
                node.destroy_publisher(publishers.pop(name))
            elif counts["sent"] % 70 == 0:
                publishers[name] = advertise(node, name, bag.types[name])
        if tracker.poll() is not None or time.monotonic() > end:
            break
        sizes.append((tracker.memory(), tracker.memory("RssAnon")))
    spin(node, 2.0)
    account = tracker.finish()
    tenths, own = np.array([np.median(part, 0) for part in np.array_split(sizes, 10)]).T
    spread = 100 * (max(tenths[1:]) / min(tenths[1:]) - 1)  # the first tenth meets each new case
    header("Minutes", "Sent", "Corrupt", *map(str.capitalize, account), "Heard", "Memory spread, %")
    row(minutes, counts["sent"], counts["corrupt"], *account.values(), counts["tracks"], spread)
    print("\nmemory by tenths, MB:", *(f"{size:.0f}" for size in tenths))
    print("of which not files or DDS segments:", *(f"{size:.0f}" for size in own))
    whole = account["tracked"] + account["dropped"] + account["refused"]
    if not counts["sent"] == account["frames received"] == whole or spread > 5:
        sys.exit("frames are unaccounted for, or the memory is not flat")
    if counts["tracks"] != account["tracked"]:
        sys.exit("some tracks never arrived")


if __name__ == "__main__":
    rclpy.init()
    soak(*map(float, [*sys.argv[1:], *("30", "10")[len(sys.argv) - 1 :]]))
