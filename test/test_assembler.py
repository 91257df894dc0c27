"""Choosing topics, the transform tree, and pairing messages into frames."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmmot_ros import Config, MmmotError
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.building import make, make_header
from mmmot_ros.messages.headers import stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import (
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    IMAGE,
    Inputs,
    choose_inputs,
)
from mmmot_ros.messages.transforms import TransformTree
from mmmot_ros.simulation.drive import cloud, transforms

MS = 10**6
START = 50_000  # ms
INPUTS = Inputs("/points", (), {"/image": "/info"}, ("/tf", "/tf_static"))
MOUNTS = transforms(
    0,
    "base_link",
    lidar=planar_pose(1, 0, 2, 0),
    optical=np.array([[0, 0, 1, 2], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1.0]]),
    rear=planar_pose(-3, 0, 2, 0),
)


def clouds(times, topic="/points", frame="lidar"):
    return [(t, topic, cloud(make_header((START + t) * MS, frame), np.ones((1, 3)))) for t in times]


def images(times, delay=0):
    return [
        (t + delay, "/image", make(IMAGE, header=make_header((START + t) * MS, "optical")))
        for t in times
    ]


def poses(times, delay=0):
    """The vehicle drives at 10 m/s."""
    return [
        (
            t + delay,
            "/tf",
            transforms((START + t) * MS, "odom", base_link=planar_pose(t / 100, 0, 0, 0)),
        )
        for t in times
    ]


def assemble(events, inputs=INPUTS, **settings):
    """Return each bundle with the millisecond at which it came out, and the warnings."""
    warnings, bundles = [], []
    assembler = Assembler(inputs, Config(**settings), Problems(warnings.append))
    events = [
        (-1, "/tf_static", MOUNTS),
        (-1, "/info", make(CAMERA_INFO)),
        *sorted(events, key=lambda event: event[0]),
    ]
    for time, topic, message in events:
        assembler.add(topic, message, time / 1000)
        bundles += [(time, bundle) for bundle in assembler.ready(time / 1000)]
    return bundles + [(math.inf, bundle) for bundle in assembler.ready(math.inf)], warnings


def image_times(bundles):
    return [
        stamp_of(bundle.images[0].message) // MS - START if bundle.images else None
        for _, bundle in bundles
    ]


@given(
    st.sampled_from([33, 50, 100, 200]), st.integers(0, 99), st.integers(0, 40), st.integers(0, 60)
)
def test_each_cloud_gets_the_nearest_image_and_its_pose_whatever_the_delays(
    period, phase, delay, pose_delay
):
    scans, shots = range(0, 1000, 100), range(phase - 400, 1400, period)
    bundles, warnings = assemble(
        clouds(scans) + images(shots, delay) + poses(range(-10, 1100, 20), pose_delay)
    )
    assert [bundle.index for _, bundle in bundles] == list(range(10))
    for scan, shot, (_, bundle) in zip(scans, image_times(bundles), bundles, strict=True):
        assert abs(shot - scan) == min(abs(other - scan) for other in shots)
        assert bundle.place.pose[0, 3] == pytest.approx(scan / 100)
        assert bundle.images[0].pose[2, 3] == pytest.approx(-1 - (shot - scan) / 100)
    assert not warnings


def test_a_camera_that_stops_delays_one_frame_and_is_used_again_when_it_returns():
    shots = [t for t in range(0, 3000, 100) if not 500 <= t < 2500]
    bundles, warnings = assemble(
        images(shots) + poses(range(0, 3000, 10)) + clouds(range(0, 3000, 100))
    )
    assert image_times(bundles) == [
        0,
        100,
        200,
        300,
        400,
        400,
        *[None] * 19,
        2500,
        2600,
        2700,
        2800,
        2900,
    ]
    assert [bundle.index for time, bundle in bundles if time > 100 * bundle.index] == [5, 6]
    assert "tracking without /image" in warnings[0]


def test_the_first_frame_waits_for_camera_info_but_no_later_one_does():
    assembler = Assembler(INPUTS, Config(), Problems(print))
    assembler.add("/tf_static", MOUNTS, 0.0)
    counts = []
    for time in (0, 200):
        for _, topic, message in poses([time]) + images([time]) + clouds([time]):
            assembler.add(topic, message, time / 1000)
        counts += [len(list(assembler.ready(time / 1000 + wait))) for wait in (0, 0.16)]
    assert counts == [0, 1, 1, 0]


def test_a_looping_bag_is_paired_alike_on_every_pass():
    once = poses(range(0, 3000, 100)) + images(range(10, 3000, 100)) + clouds(range(0, 3000, 100))
    bundles, _ = assemble(once + [(time + 3000, topic, message) for time, topic, message in once])
    assert image_times(bundles) == [*range(10, 3000, 100)] * 2
    assert [bundle.place.pose[0, 3] for _, bundle in bundles] == pytest.approx([*range(30)] * 2)


def test_without_odometry_tracking_runs_in_the_vehicles_frame_and_says_so():
    bundles, warnings = assemble(images(range(0, 900, 10)) + clouds(range(0, 900, 100)))
    assert {(bundle.place.world_frame, bundle.place.pose) for _, bundle in bundles} == {
        ("base_link", None)
    }
    assert [bundle.index for time, bundle in bundles if time > 100 * bundle.index] == [0, 1]
    assert not warnings and "no fixed frame above 'base_link'" in str(bundles[0][1].place.lack)


def test_poses_on_another_clock_are_not_used_and_the_offset_is_named():
    late = [
        (t, topic, message)
        for t, (_, topic, message) in zip(
            range(0, 900, 100), poses(range(9000, 9900, 100)), strict=True
        )
    ]
    bundles, warnings = assemble(
        late + clouds(range(0, 900, 100)), Inputs("/points", (), {}, INPUTS.transforms)
    )
    assert {bundle.place.world_frame for _, bundle in bundles} == {"base_link"}
    assert not warnings and "the poses in 'odom' are 8.00 s" in str(bundles[0][1].place.lack)


def test_a_cloud_in_the_world_frame_is_brought_to_the_vehicle():
    ((_, bundle),), _ = assemble(poses([500]) + clouds([500], frame="odom"))
    frame = bundle.decode(Problems(print))
    assert (frame.points.tolist(), frame.to_world[0, 3]) == ([[-4, 1, 1]], 5)


def test_a_second_lidar_is_merged_in_the_first_ones_frame():
    inputs = Inputs("/points", ("/rear",), {}, INPUTS.transforms)
    ((_, bundle),), _ = assemble(
        poses([-100, 0]) + clouds([0]) + clouds([20], "/rear", "rear"), inputs
    )
    assert bundle.decode(Problems(print)).points == pytest.approx(
        np.array([[1, 1, 1], [1 - 4 + 0.2, 1, 1]])
    )


def test_an_unknown_output_frame_is_named():
    bundles, warnings = assemble(poses([0]) + clouds([0]), output_frame="mars")
    assert not bundles and "output_frame 'mars'" in warnings[0]


def test_the_tree_interpolates_and_refuses_loops_and_nan():
    tree = TransformTree()
    tree.add(MOUNTS, static=True)
    for time, pose in ((1000, planar_pose(2, 0, 0, -3.0)), (900, planar_pose(0, 0, 0, 3.0))):
        tree.add(transforms(time * MS, "/odom", base_link=pose), static=False)
    np.testing.assert_allclose(
        tree.lookup("odom", "lidar", 950 * MS), planar_pose(0, 0, 2, np.pi), atol=1e-9
    )
    with pytest.raises(MmmotError, match="loop"):
        tree.add(transforms(0, "lidar", odom=np.eye(4)), static=True)
    with pytest.raises(MmmotError, match="not finite"):
        tree.add(transforms(0, "odom", base_link=planar_pose(np.nan, 0, 0, 0)), static=False)
    assert tree.ancestors("lidar") == ["lidar", "base_link", "odom"]


def test_topics_are_found_unaided():
    types = {
        "/scan": CLOUD,
        "/cam/image_raw": IMAGE,
        "/cam/image_raw/compressed": COMPRESSED_IMAGE,
        "/cam/camera_info": CAMERA_INFO,
        "/debug/image": IMAGE,
        "/depth/image": IMAGE,
        "/depth/camera_info": CAMERA_INFO,
    }
    assert choose_inputs(types, Config()) == Inputs(
        "/scan", (), {"/cam/image_raw": "/cam/camera_info"}, ()
    )
    assert not choose_inputs(types, Config(images="none")).cameras
    with pytest.raises(MmmotError, match=r"several PointCloud2 topics \(/scan, /scan2\)"):
        choose_inputs(types | {"/scan2": CLOUD}, Config())
    with pytest.raises(MmmotError, match="did you mean '/scan'"):
        choose_inputs(types, Config(points="/scann"))
