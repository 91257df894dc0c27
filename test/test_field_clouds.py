"""A real drive as other LiDARs and drivers would give it, tracked with the default settings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bags import read_messages, write_messages
from support.commands import attempt
from support.faults import (
    VENDORS,
    assert_same,
    changed,
    first,
    matrix_of,
    of_kind,
    packed,
    renamed,
    vendor_cloud,
    without,
)

from mmmot_ros.geometry.poses import invert, planar_pose, pose_from, transform_points
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.clouds import read_points, read_times
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.topics import CLOUD
from mmmot_ros.odometry.motion import advance, twist_of
from mmmot_ros.simulation.drive import cloud, transforms


def with_points(records, change):
    return changed(records, "PointCloud2", lambda m: cloud(m.header, change(read_points(m))))


def mounts(street):
    return {t.child_frame_id: matrix_of(t) for t in street[0][2].transforms}


INVALID = np.repeat([[np.nan] * 3, [np.inf, 1, 1], [0, 0, 0]], 640, axis=0)
LAYOUTS = {
    "invalid points": lambda h, p: packed(h, np.vstack([INVALID, p])),
    "organised": lambda h, p: packed(h, np.vstack([p, INVALID]), step=16, rows=64, padding=10),
    "big-endian": lambda h, p: packed(h, p, kind=">f4"),
    "float64": lambda h, p: packed(h, p, step=24, kind="<f8"),
    "intensity": lambda h, p: packed(
        h, p, {"intensity": ("f4", 12)}, 16, {"intensity": p[:, 0] * 0 + 3300}
    ),
} | {name: lambda h, p, name=name: vendor_cloud(name, h, p, np.zeros(len(p))) for name in VENDORS}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_tracks(tracked, street, clean, layout):
    run = tracked(
        changed(first(street, 2), "Cloud", lambda m: LAYOUTS[layout](m.header, read_points(m)))
    )
    np.testing.assert_allclose(run.tracks[1].boxes, clean.tracks[1].boxes, atol=1e-3)
    assert not run.log


def skewed(street, clean, vendor, times_of):
    """Return the drive as a LiDAR that spins while it moves would have seen it."""
    poses = {
        stamp_of(m): f.to_world
        for (*_, m), f in zip(of_kind(street, CLOUD), clean.frames, strict=True)
    }

    def scan(message):
        points, stamp = read_points(message), stamp_of(message)
        before = max(stamp - SECOND // 10, min(poses))
        twist = twist_of(invert(poses[before]) @ poses[before + SECOND // 10], 0.1)
        slots = np.round(np.arctan2(points[:, 1], points[:, 0]) / np.pi * 20) % 40
        for slot in range(40):
            back = invert(advance(twist, times_of(slot / 40)))
            points[slots == slot] = transform_points(back, points[slots == slot])
        return vendor_cloud(vendor, message.header, points, times_of(slots.astype(float) / 40))

    return changed(street, "PointCloud2", scan)


@pytest.mark.parametrize("vendor", [name for name, (*_, clock) in VENDORS.items() if clock])
def test_each_vendors_point_times_undo_the_skew(tracked, street, clean, vendor):
    def times(turn):
        return 0.1 * (turn - (vendor == "velodyne"))  # which stamps the end of the scan

    records = first(street, 2)
    records = skewed(records, clean._replace(frames=clean.frames[:2]), vendor, times)
    assert np.abs(tracked(records).frames[1].points - clean.frames[1].points).max() < 0.005
    assert (
        np.abs(tracked(records, deskew=False).frames[1].points - clean.frames[1].points).max() > 1
    )


def test_skewed_scans_without_odometry_give_the_same_tracks(tracked, street, clean):
    run = tracked(of_kind(skewed(street, clean, "ouster", lambda turn: 0.1 * turn), CLOUD))
    assert np.abs(run.frames[-1].points - clean.frames[-1].points).mean() < 0.02
    expected = transform_tracks(invert(clean.frames[-1].to_world), clean.tracks[-1])
    assert_same(run.tracks[-1], expected)


def test_a_cloud_that_is_named_as_deskewed_is_left_alone(tracked, street, clean):
    def timed(message):
        return vendor_cloud(
            "ouster", message.header, read_points(message), np.linspace(0, 0.1, message.width)
        )

    records = changed(first(street, 2), "PointCloud2", timed)
    run = tracked(
        [(topic.replace("velodyne_points", "cloud_deskewed"), *rest) for topic, *rest in records]
    )
    np.testing.assert_array_equal(run.frames[1].points, clean.frames[1].points)


def test_real_drivers_messages_give_times_and_tracks(data, tmp_path):
    samples = data / "driver_samples"
    hesai = typestore().deserialize_cdr((samples / "step26_pointcloud2.cdr").read_bytes(), CLOUD)
    (*_, ouster), _ = of_kind(read_messages(samples / "ouster_ros1.mcap"), CLOUD)
    for message, span in ((hesai, 0.05), (ouster, 0.1)):
        times = read_times(message, read_points(message))
        assert (times.min(), times.max()) == pytest.approx((0, span), abs=0.001)
    own = write_messages(tmp_path / "own", [("/points", SECOND, hesai)])
    for bag, frames in (
        (samples / "ouster_ros1.mcap", 2),
        (samples / "velodyne_ros1.bag", 1),
        (own, 1),
    ):
        code, _, (warning,) = attempt("track", bag, "--out", tmp_path / "out")
        assert code == 0
        assert "estimated" in warning or "the cloud's middle" in warning
        assert len(of_kind(read_messages(tmp_path / "out/tracks"), "Detection3DArray")) == frames


def test_an_empty_cloud_ages_the_tracks(tracked, street, clean):
    last = stamp_of(of_kind(street, CLOUD)[-1][2])
    run = tracked(
        changed(
            street,
            "Cloud",
            lambda m: cloud(m.header, np.zeros((0, 3))) if stamp_of(m) == last else m,
        )
    )
    before, after = run.tracks[-2:]
    kept = np.isin(before.ids, after.ids)
    assert (
        len(run.tracks) == 10 and kept.sum() == len(after) and (after.detection_indices < 0).all()
    )
    assert after.scores.sum() < before.scores.sum()


@pytest.mark.parametrize(
    ("angles", "lift", "base"),
    [((45, 0, 0), -1.33, 0), ((180, 0, 0), 1.27, 0.5), ((0, 25, 0), 0, 1.0)],
)
def test_the_mounting_does_not_move_the_boxes(tracked, street, clean, angles, lift, base):
    change = pose_from(
        np.array([0, 0, lift]), Rotation.from_euler("ZYX", angles, degrees=True).as_quat()
    )
    raised, fixed = planar_pose(0, 0, base, 0), mounts(street)
    fixed["velodyne"] = fixed["velodyne"] @ change
    static = transforms(
        0, "base_link", **{name: invert(raised) @ pose for name, pose in fixed.items()}
    )

    def pose(message):
        stamped = message.transforms[0]
        return transforms(stamp_of(stamped), "odom", base_link=matrix_of(stamped) @ raised)

    records = with_points(
        first(street, 5)[1:], lambda points: transform_points(invert(change), points)
    )
    run = tracked([("/tf_static", street[0][1], static), *changed(records, "TFMessage", pose)])
    assert_same(run.tracks[-1], clean.tracks[4])


def test_a_slope_does_not_move_the_boxes(tracked, street, clean):
    slope = pose_from(np.zeros(3), Rotation.from_euler("y", -np.arctan(0.1)).as_quat())

    def uphill(message):
        stamped = message.transforms[0]
        return transforms(stamp_of(stamped), "odom", base_link=slope @ matrix_of(stamped))

    run = tracked([street[0], *changed(street[1:], "TFMessage", uphill)])
    assert_same(transform_tracks(invert(slope), run.tracks[-1]), clean.tracks[-1])


def test_a_pitched_lidar_without_tf_is_tracked_level(tracked, street, clean):
    pitch = pose_from(np.zeros(3), Rotation.from_euler("y", 25, degrees=True).as_quat())
    run = tracked(with_points(of_kind(street, CLOUD), lambda p: transform_points(invert(pitch), p)))
    expected = transform_tracks(invert(clean.frames[-1].to_world), clean.tracks[-1])
    assert_same(transform_tracks(pitch, run.tracks[-1]), expected)
    assert np.degrees(np.arccos(run.frames[-1].to_world[2, 2])) == pytest.approx(25, abs=2)


@pytest.mark.parametrize("frame", ["map", "near_field"])
def test_a_cloud_in_a_distant_fixed_frame_is_tracked_without_tf(tracked, street, clean, frame):
    far, clouds = planar_pose(430, -1220, -3, 0), []
    for (topic, time, message), seen in zip(of_kind(street, CLOUD), clean.frames, strict=True):
        points = transform_points(far @ seen.to_world, seen.points)
        clouds.append((topic, time, renamed(cloud(message.header, points), frame)))
    run = tracked(clouds)
    assert_same(transform_tracks(invert(far), run.tracks[-1]), clean.tracks[-1])
    assert "taking the cloud's middle for the LiDAR" in run.log


def test_two_lidars_give_one_set_of_tracks(tracked, street, clean):
    rear, records = planar_pose(-2, 0, -0.5, np.pi), first(street, 5)
    behind = with_points(
        of_kind(records, CLOUD), lambda p: transform_points(invert(rear), p[p[:, 0] < 10])
    )
    run = tracked(
        [
            ("/tf_static", street[0][1], transforms(0, "velodyne", rear=rear)),
            *with_points(records, lambda points: points[points[:, 0] > 0]),
            *[
                ("/rear", time + SECOND // 50, renamed(message, "rear"))
                for _, time, message in behind
            ],
        ],
        points="/velodyne_points,/rear",
    )
    assert_same(run.tracks[-1], clean.tracks[4])
    assert abs(len(run.tracks[-1]) - len(clean.tracks[4])) <= 2


def test_our_own_roof_and_bonnet_make_no_track(tracked, street):
    rng = np.random.default_rng(0)
    roof = rng.uniform((-1.3, -0.7, -0.32), (0.6, 0.7, -0.28), (3000, 3))
    bonnet = rng.uniform((1.3, -0.8, -0.85), (2.4, 0.8, -0.8), (1500, 3))
    records = with_points(first(street, 5), lambda points: np.vstack([points, roof, bonnet]))
    for tracks in tracked(records, output_frame="velodyne").tracks:
        assert not ((np.abs(tracks.boxes[:, 0]) < 3) & (np.abs(tracks.boxes[:, 1]) < 1.2)).any()


def test_bad_messages_are_refused_by_name_and_the_rest_is_tracked(tracked, street, clean):
    clouds, images = of_kind(street, CLOUD), of_kind(street, "Image")
    clouds[2] = (*clouds[2][:2], replace(clouds[2][2], data=clouds[2][2].data[:99]))
    clouds[4] = (*clouds[4][:2], replace(clouds[4][2], fields=clouds[4][2].fields[1:]))
    images[6] = (*images[6][:2], replace(images[6][2], data=images[6][2].data[50:]))
    run = tracked(without(without(street, CLOUD), "Image") + clouds + images)
    for cause in ("its data has 99 bytes", "it has no 'x' field", "not a readable 'png' image"):
        assert cause in run.log
    assert len(run.tracks) == 8
    assert_same(run.tracks[-1], clean.tracks[-1])
