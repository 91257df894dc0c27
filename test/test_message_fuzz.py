"""Seeded properties of the transform tree and the assembler, and fuzzing of our parsers.

MMMOT_FUZZ sets the number of cases for each parser.
"""

import contextlib
import io
import itertools
import math
import os
import resource
import struct
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from support.bags import detection_message, objects_message, rectangles_message
from support.faults import vendor_cloud
from support.scenes import car

from mmmot_ros import Calibration, Config, MmmotError, Pipeline
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.geometry.poses import checked_pose, invert, planar_pose, pose_from
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.building import make, make_header
from mmmot_ros.messages.cameras import read_image
from mmmot_ros.messages.decoder import Decoder
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.rates import Rate
from mmmot_ros.messages.streams import KEPT
from mmmot_ros.messages.topics import CLOUD, COMPRESSED_IMAGE, IMAGE, Inputs
from mmmot_ros.messages.transforms import MAX_FRAMES, TransformTree
from mmmot_ros.simulation.drive import camera_info, cloud, transforms

CASES = int(os.environ.get("MMMOT_FUZZ", "300"))
OPTICAL = np.array([[0, 0, 1, 2], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1.0]])
WILD = {
    int: [0, 1, 2, 7, 8, 255, 65535, 2**31 - 1],
    float: [0.0, -1.0, 1e-300, 1e30, -1e308, math.inf, math.nan],
    str: ["", "/", "\0", "odom", "base_link", "lidar", "x", "nv12", "mono16", "64FC9", "fisheye"],
    bool: [False, True],
}


@given(st.integers(0, 2**32), st.integers(2, 9))
def test_a_lookup_is_the_product_of_the_links_in_any_tree(seed, count):
    rng, tree, absolute = np.random.default_rng(seed), TransformTree(), [np.eye(4)]
    for child in range(1, count):
        parent, static = rng.integers(child), rng.random() < 0.5
        start, turn = Rotation.from_quat(rng.normal(size=4)), rng.uniform(-1, 1, 3)
        place, velocity = rng.normal(0, 9, (2, 3))

        def pose(time, start=start, turn=turn, place=place, velocity=velocity):
            return pose_from(
                place + time * velocity, (start * Rotation.from_rotvec(time * turn)).as_quat()
            )

        for tenth in rng.permutation(9):
            link = {str(child): pose(0.37 if static else tenth / 10)}
            tree.add(transforms(SECOND + tenth * SECOND // 10, str(parent), **link), static)
        absolute.append(absolute[parent] @ pose(0.37))
    for a, b in itertools.product(range(count), repeat=2):
        found = tree.lookup(str(a), str(b), 137 * SECOND // 100)
        np.testing.assert_allclose(found, invert(absolute[a]) @ absolute[b], atol=1e-7)


def sensors(stamp):
    """Return one sound message for each topic."""
    lidar, camera = make_header(stamp, "lidar"), make_header(stamp, "optical")
    points = np.random.default_rng(0).uniform(-9, 9, (300, 3))
    png = io.BytesIO()
    PIL.Image.new("RGB", (8, 6)).save(png, "png")
    pixels = {"width": 8, "height": 6, "step": 24, "data": np.zeros(144, np.uint8)}
    lens = Calibration(np.array([[9, 0, 4], [0, 9, 3], [0, 0, 1.0]]), 8, 6)
    odometry = make(
        "nav_msgs/msg/Odometry", header=replace(lidar, frame_id="odom"), child_frame_id="base_link"
    )
    return {
        "/tf_static": transforms(0, "base_link", lidar=planar_pose(1, 0, 2, 0), optical=OPTICAL),
        "/tf": transforms(stamp, "odom", base_link=planar_pose(stamp / SECOND, 0, 0, 0)),
        "/odom": odometry,
        "/info": camera_info(camera, lens),
        "/image": make(IMAGE, header=camera, encoding="bgr8", **pixels),
        "/rect": make(
            COMPRESSED_IMAGE, header=camera, data=np.frombuffer(png.getvalue(), np.uint8)
        ),
        "/rectangles": rectangles_message(camera, [[1, 1, 5, 5]]),
        "/rear": vendor_cloud("livox", lidar, points, np.linspace(0, 0.1, 300)),
        "/points": vendor_cloud("ouster", lidar, points, np.linspace(0, 0.1, 300)),
        "/boxes": detection_message(stamp, "lidar", [car(5)]),
        "/objects": objects_message(stamp, "odom", [car(5)], speed=2.0),
    }


def inputs(lead):
    cameras, frames = {"/image": "/info", "/rect": "/info"}, ("/tf", "/tf_static")
    return Inputs(
        lead,
        ("/rear",),
        cameras,
        frames,
        lead != "/points",
        {"/rectangles": ("/info",)},
        ("/odom",),
    )


@given(
    st.lists(
        st.tuples(st.sampled_from([*sensors(1), "/points"]), st.integers(0, 40), st.floats(0, 0.2)),
        max_size=60,
    )
)
def test_every_cloud_comes_out_once_in_order_and_in_time_whatever_else_arrives(events):
    assembler, now, arrivals, bundles = (
        Assembler(inputs("/points"), Config(), Problems(len)),
        0,
        [],
        [],
    )
    for topic, tenths, pause in events:
        now += pause
        assembler.add(topic, sensors(tenths * SECOND // 10)[topic], now)
        arrivals += [now] * (topic == "/points")
        bundles += assembler.ready(now)
        assert len(bundles) >= sum(arrival + 0.15 <= now for arrival in arrivals)
        assert assembler.waiting <= KEPT
    bundles += assembler.ready(math.inf)
    assert [bundle.index for bundle in bundles] == list(range(len(arrivals)))
    for bundle in bundles:
        for part in (*bundle.images, *bundle.clouds, *bundle.rectangles):
            assert abs(stamp_of(part.message) - bundle.stamp) <= 0.11 * SECOND


@given(st.sampled_from([2, 10, 30]), st.sets(st.integers(1, 98), max_size=15))
def test_losses_are_counted_from_the_stamps(hertz, lost):
    lost -= {n for n in lost if {n + 1, n + 2} <= lost}  # or at 2 Hz the gap is a pause
    rate, jitter = Rate(), np.random.default_rng(0).uniform(-0.03, 0.03, 100)
    for n in sorted(set(range(100)) - lost):
        rate.add(
            make(IMAGE, header=make_header(round((n + 5 + jitter[n]) * SECOND / hertz), "")),
            0,
        )
    assert (rate.lost, rate.hertz) == (len(lost), pytest.approx(hertz, rel=0.05))


def mutated(rng, value):
    """Return a copy of a message with one value, however deep, replaced by a wild one."""
    if is_dataclass(value):
        name = rng.choice([field.name for field in fields(value) if field.name[0].islower()])
        return replace(value, **{name: mutated(rng, getattr(value, name))})
    if isinstance(value, list):
        at = rng.integers(len(value) + 1)
        return (
            value[:at]
            + [mutated(rng, entry) for entry in value[at : at + rng.integers(2)]]
            + value[at + 1 :]
        )
    if isinstance(value, np.ndarray) and value.dtype == np.uint8:
        return np.frombuffer(damaged(rng, value.tobytes()), np.uint8)
    if isinstance(value, np.ndarray):
        return np.where(rng.random(len(value)) < 0.3, rng.choice(WILD[float]), value)
    choices = WILD[float if isinstance(value, np.floating) else type(value)]
    return choices[rng.integers(len(choices))]


def damaged(rng, data):
    data = bytearray(data[: rng.integers(len(data) + 1)] if rng.random() < 0.3 else data)
    for at in rng.integers(0, max(len(data), 1), rng.integers(1, 9) * bool(data)):
        data[at] = rng.choice([0, 1, 127, 255, rng.integers(256)])
    return bytes(data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("lead", ["/points", "/boxes", "/objects"])
@pytest.mark.parametrize("poses", [True, False])
def test_wild_messages_raise_nothing_and_leave_sound_frames(lead, poses):
    rng, problems, config = np.random.default_rng(len(lead) + poses), Problems(len), Config()
    assembler, decoder, frames = (
        Assembler(inputs(lead), config, problems),
        Decoder(config, problems),
        0,
    )
    pipeline = Pipeline(Config(detector="external", association="mahalanobis"))
    for n in range(CASES):
        if n % 20 == 0:  # or a wild transform would stay for good
            assembler = Assembler(inputs(lead), config, problems)
        for topic, message in sensors(SECOND + n * SECOND // 10).items():
            if poses or topic not in ("/tf", "/odom"):
                assembler.add(
                    topic, mutated(rng, message) if rng.random() < 0.3 else message, n / 10
                )
        for _, frame in filter(None, map(decoder.decode, assembler.ready(math.inf))):
            checked_pose(frame.to_world)
            frames += 1
            if frame.detections is not None:
                pipeline.process(frame)
    assert frames > CASES / 2 and len(problems.counts) > 5


@pytest.mark.parametrize("form", ["mcap", "db3", "bag"])
def test_damaged_bag_files_give_frames_or_our_own_error(tmp_path, form):
    message = cloud(make_header(SECOND, "lidar"), np.ones((3, 3)))
    data, store = typestore().serialize_cdr(message, CLOUD), typestore()
    if form == "bag":
        store = get_typestore(Stores.ROS1_NOETIC)
        writer, data = rosbag1.Writer(tmp_path / "a.bag"), typestore().cdr_to_ros1(data, CLOUD)
    else:
        storage = rosbag2.StoragePlugin["MCAP" if form == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(tmp_path / "a", version=8, storage_plugin=storage)
    with writer:
        connection = writer.add_connection("/points", CLOUD, typestore=store)
        for n in range(40):
            writer.write(connection, SECOND + n, data)
    (file,) = tmp_path.rglob(f"a.{form}")
    rng, sound, read = np.random.default_rng(0), file.read_bytes(), 0
    for _ in range(CASES // 5):
        file.write_bytes(damaged(rng, sound))
        with contextlib.suppress(MmmotError):
            read += bool(list(BagFrames(file, Config(ego_motion=False), Problems(len))))
    assert read > CASES // 25


def test_transforms_beyond_the_limit_are_refused():
    tree = TransformTree()
    with pytest.raises(MmmotError, match=f"limit of {MAX_FRAMES}"):
        tree.add(transforms(0, "a", **{str(n): np.eye(4) for n in range(MAX_FRAMES + 1)}), True)
    assert tree.connected("a", "7")


def oversized():
    """Print why each input that is beyond a limit is refused, with little memory to spare."""
    from mmmot_ros.messages.clouds import read_points
    from mmmot_ros.messages.detections import read_detections, read_rectangles

    sound, png = sensors(1), io.BytesIO()
    PIL.Image.new("1", (12_000, 12_000)).save(png, "png")
    jpeg = io.BytesIO()
    PIL.Image.new("L", (8, 8)).save(jpeg, "jpeg")
    huge = jpeg.getvalue().replace(
        struct.pack(">BHH", 8, 8, 8), struct.pack(">BHH", 8, 30_000, 30_000)
    )
    cases = [
        (read_points, replace(sound["/points"], width=2**31, height=2**31)),
        (read_points, replace(sound["/points"], width=10_000_001, point_step=0)),
        (read_image, replace(sound["/image"], width=60_000, height=60_000)),
        (read_image, replace(sound["/rect"], data=np.frombuffer(png.getvalue(), np.uint8))),
        (read_image, replace(sound["/rect"], data=np.frombuffer(huge, np.uint8))),
    ]
    for read, topic in ((read_detections, "/boxes"), (read_rectangles, "/rectangles")):
        crowd = replace(sound[topic], detections=sound[topic].detections * 100_001)
        cases.append((lambda message, read=read: read(message, print), crowd))
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (50 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for read, message in cases:
        with pytest.raises(MmmotError) as refusal:
            read(message)
        print(refusal.value)


def test_input_beyond_the_limits_is_refused_within_50_megabytes():
    code = "import test_message_fuzz as tests; tests.oversized()"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    limits = ["10000000"] * 2 + ["50000000 pixels"] * 3 + ["100000"] * 2
    assert all(
        line.endswith(limit) for line, limit in zip(done.stdout.splitlines(), limits, strict=True)
    )
