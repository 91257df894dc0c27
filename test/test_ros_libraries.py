"""Our readers beside ROS's own, where those are installed. pip cannot supply them."""

import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.faults import VENDORS, by_frame, changed, first, of_kind, vendor_cloud

from mmmot_ros import Config
from mmmot_ros.geometry.poses import pose_from
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.building import make
from mmmot_ros.messages.cameras import read_image
from mmmot_ros.messages.clouds import read_points
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD, DETECTIONS, IMAGE, choose_inputs
from mmmot_ros.messages.transforms import TransformTree


def library(name):
    if name == "cv_bridge" and int(np.__version__[0]) > 1:
        pytest.skip("the packaged cv_bridge crashes under NumPy 2")
    return pytest.importorskip(name, reason=f"needs {name} from a ROS 2 installation")


def native(message):
    """Return a bag's message as rclpy gives it."""
    from rclpy.serialization import deserialize_message

    from mmmot_ros.nodes.messages import message_class

    kind = message.__msgtype__
    return deserialize_message(bytes(typestore().serialize_cdr(message, kind)), message_class(kind))


@pytest.mark.parametrize("vendor", VENDORS)
def test_clouds_agree_with_sensor_msgs_py(street, vendor):
    theirs, (*_, real) = library("sensor_msgs_py.point_cloud2"), of_kind(street, CLOUD)[0]
    points = read_points(real)[::50]
    message = native(vendor_cloud(vendor, real.header, points, np.zeros(len(points))))
    table = theirs.read_points(message, ["x", "y", "z"])
    np.testing.assert_array_equal(read_points(message), np.column_stack([table[n] for n in "xyz"]))
    np.testing.assert_array_equal(
        read_points(theirs.create_cloud_xyz32(message.header, points)), points
    )


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "bgra8", "mono8", "mono16", "bayer_rggb8"])
def test_images_agree_with_cv_bridge(street, encoding):
    bridge, picture = library("cv_bridge").CvBridge(), read_image(of_kind(street, "Image")[0][2])
    pixels = {
        "bgra8": cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
        "mono8": picture[..., 1],
        "mono16": picture[..., 1].astype(np.uint16) * 257,
        "bayer_rggb8": picture[..., 1],
    }.get(encoding, picture)
    message = bridge.cv2_to_imgmsg(pixels, encoding)
    assert (
        np.abs(read_image(message) - bridge.imgmsg_to_cv2(message, "bgr8").astype(int)).max() <= 1
    )
    packed = bridge.cv2_to_compressed_imgmsg(picture, "png")
    np.testing.assert_array_equal(read_image(packed), picture)


def test_transforms_agree_with_tf2(street):
    buffer, tree = library("tf2_ros").Buffer(), TransformTree()
    from rclpy.time import Time

    for topic, _, message in of_kind(street, "TFMessage"):
        tree.add(native(message), topic == "/tf_static")
        for stamped in native(message).transforms:
            add = buffer.set_transform_static if topic == "/tf_static" else buffer.set_transform
            add(stamped, "test")
    for stamp in range(street[0][1], street[0][1] + 9 * SECOND // 10, SECOND // 37):
        for target, source in (("odom", "velodyne"), ("camera_optical", "odom")):
            found = buffer.lookup_transform(target, source, Time(nanoseconds=stamp)).transform
            t, q = found.translation, found.rotation
            expected = pose_from(np.array([t.x, t.y, t.z]), np.array([q.x, q.y, q.z, q.w]))
            np.testing.assert_allclose(tree.lookup(target, source, stamp), expected, atol=1e-6)


def test_pairs_agree_with_message_filters(peer, street):
    filters = library("message_filters")
    inputs = choose_inputs({topic: message.__msgtype__ for topic, _, message in street}, Config())
    sources = {topic: filters.SimpleFilter() for topic in (inputs.lead, *inputs.cameras)}
    pairing = filters.ApproximateTimeSynchronizer(list(sources.values()), 10, 0.05)
    theirs, ours, assembler = [], [], Assembler(inputs, Config(), Problems(pytest.fail))
    pairing.registerCallback(lambda cloud, image: theirs.append((stamp_of(cloud), stamp_of(image))))
    for topic, time, message in street:
        assembler.add(topic, native(message), time / SECOND)
        ours += [(b.stamp, stamp_of(b.images[0].message)) for b in assembler.ready(time / SECOND)]
        if topic in sources:
            sources[topic].signalMessage(native(message))
    assert ours == theirs and len(ours) == 10


def test_the_example_pairs_our_tracks_with_their_cloud_and_image(peer, street, tmp_path):
    for name in ("message_filters", "sensor_msgs_py", "cv_bridge", "tf2_ros"):
        library(name)

    def unpacked(message):
        size = {"height": 375, "width": 1242, "step": 3 * 1242, "encoding": "bgr8"}
        return make(IMAGE, header=message.header, data=read_image(message).ravel(), **size)

    records = [
        (t.removesuffix("/compressed"), *rest)
        for t, *rest in changed(first(street, 3), "Image", unpacked)
    ]
    names = {
        "points": "/velodyne_points",
        "image": "/camera/image_rect_color",
        "camera_info": "/camera/camera_info",
    }
    remaps = [part for name, topic in names.items() for part in ("-r", f"{name}:={topic}")]
    peer.start("tracker", max_wait=5)
    tracks, log = peer.listen("/mmmot/tracks", DETECTIONS), tmp_path / "log"
    command = [
        sys.executable,
        Path(__file__).parents[1] / "examples/paired_tracks.py",
        "--ros-args",
    ]
    with log.open("w") as file, subprocess.Popen([*command, *remaps], stderr=file) as example:
        try:
            peer.until(lambda: peer.node.count_subscribers("/mmmot/tracks") == 2)
            peer.advertise(records)
            peer.until(lambda: peer.node.count_subscribers("/velodyne_points") == 2)
            peer.idle(1.0)
            total = sum(len(peer.step(frame, tracks).detections) for frame in by_frame(records))
            peer.until(lambda: log.read_text().count(" m away") == total)
        finally:
            example.send_signal(signal.SIGINT)
    assert log.read_text().count("colour") > 6 and log.read_text().count(" 0 points") < total / 5
