"""What the node adds to the bare pipeline, from a cloud's arrival to its tracks' publication.

The scene is a real scan whose cars are copied round the LiDAR until there are over 100.
"""

import time

import numpy as np
import rclpy
from common import data_folder, header, row
from live import Program, advertise, connect, serialised, spin

from mmmot_ros import Config, Frame, Pipeline
from mmmot_ros.arrays import Array
from mmmot_ros.datasets.recordings import Recording
from mmmot_ros.geometry.boxes import containing_box
from mmmot_ros.geometry.poses import planar_pose, transform_points
from mmmot_ros.memory import keep_freed_memory
from mmmot_ros.messages.building import make_header
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD, DETECTIONS, TRANSFORMS
from mmmot_ros.nodes.messages import message_class
from mmmot_ros.simulation.drive import cloud, transforms

FRAMES, PERIOD = 110, 0.1


def car_park() -> Array:
    """Return the points of the scene."""
    recording = Recording(data_folder() / "recordings/argoverse", Config(), Problems(print))
    (name,) = recording.lengths
    points = next(recording.steps(name)).frame.points
    truth = recording.truths(name)[0]
    owners = containing_box(points, truth.boxes, 0.1)
    best = np.bincount(owners[(owners >= 0) & (truth.labels[owners] == "car")]).argmax()
    car = points[owners == best][::4]
    centre = truth.boxes[best, :2]
    copies = [points[(owners < 0) & (points[:, 2] < 0)]]
    for radius in (12, 20, 28, 36, 44):
        shifted = car + np.append(centre * (radius / np.hypot(*centre) - 1), 0)
        turns = np.linspace(0, 2 * np.pi, int(0.85 * radius), endpoint=False)
        copies += [transform_points(planar_pose(0, 0, 0, turn), shifted) for turn in turns]
    return np.vstack(copies).astype(np.float32)


def bare(points: Array) -> float:
    """Return the pipeline's median milliseconds, at the same pace and threads as in the node."""
    pipeline, seconds = Pipeline(Config(threads=1)), []
    for n in range(FRAMES):
        start = time.perf_counter()
        pipeline.process(Frame(n * PERIOD, points, pose=np.eye(4)))
        seconds.append(time.perf_counter() - start)
        time.sleep(max(PERIOD - seconds[-1], 0))
    return 1000 * float(np.median(seconds))


def live(points: Array) -> tuple[dict[str, float], int]:
    """Return the node's own median milliseconds by stage, and its number of tracks."""
    node = rclpy.create_node("overhead")
    tracker = Program("tracker", "threads:=1")
    heard = {}
    for topic, kind, raw in (
        ("/mmmot/tracks", DETECTIONS, True),
        ("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", False),
    ):
        keep = lambda message, kind=kind: heard.update({kind == DETECTIONS: message})  # noqa: E731
        node.create_subscription(message_class(kind), topic, keep, 10, raw=raw)
    poses, clouds = advertise(node, "/tf", TRANSFORMS), advertise(node, "/points", CLOUD)
    connect(node, clouds, tracker)
    for n in range(FRAMES):
        stamp = SECOND + round(n * PERIOD * SECOND)
        poses.publish(serialised(transforms(stamp, "odom", base_link=np.eye(4))))
        spin(node, PERIOD / 10)
        clouds.publish(serialised(cloud(make_header(stamp, "base_link"), points)))
        spin(node, 0.9 * PERIOD)
    timing = {pair.key: float(pair.value) for pair in heard[False].status[1].values}
    tracker.finish()
    stages = {key.partition(",")[0]: value for key, value in timing.items() if "median" in key}
    return stages, len(typestore().deserialize_cdr(heard[True], DETECTIONS).detections)


if __name__ == "__main__":
    keep_freed_memory()
    rclpy.init()
    scene = car_park()
    (stages, tracks), alone = live(scene), bare(scene)
    inside = stages["detect"] + stages["track"]
    whole = stages["arrival to output"]
    header("Points", "Tracks", "Bare pipeline, ms", "In the node", "Arrival to tracks", "Added, %")
    row(len(scene), tracks, alone, inside, whole, f"{100 * (whole / alone - 1):.0f}")
