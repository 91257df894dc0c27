"""A real drive whose clocks, poses and cameras misbehave, tracked with the default settings."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support.bags import detection_message, read_messages
from support.faults import assert_same, changed, matrix_of, of_kind, restamped, without
from support.scenes import car

from mmmot_ros.geometry.poses import invert, planar_pose
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.building import make, make_header, make_vector
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.simulation.drive import transforms

MS = SECOND // 1000


def without_poses(records):
    return [record for record in records if record[0] != "/tf"]


def with_poses(records, change):
    """Replace each pose by the TFMessage that `change` makes of its number, stamp and matrix."""
    poses = [(time, m.transforms[0]) for topic, time, m in records if topic == "/tf"]
    new = [("/tf", time, change(n, stamp_of(t), matrix_of(t))) for n, (time, t) in enumerate(poses)]
    return new + without_poses(records)


def seen_from(frame_of, run):
    return transform_tracks(invert(frame_of(run.frames[-1])), run.tracks[-1])


def assert_identities_hold(run):
    early = run.tracks[2]
    assert np.isin(early.ids[early.scores > 0.95], run.tracks[-1].ids).mean() >= 0.7


def test_a_lidar_that_counts_from_boot_is_tracked_and_the_offset_is_named(tracked, street, clean):
    offset = street[0][1] - 50 * SECOND
    run = tracked(changed(street, "PointCloud2", lambda m: restamped(m, lambda s: s - offset)))
    assert_same(run.tracks[-1], seen_from(lambda frame: frame.pose, clean))
    assert "on another clock: its nearest stamp is +13170419" in run.log
    assert "the poses in 'odom' are 13170419" in run.log


def test_clouds_without_stamps_are_timed_by_their_arrival(tracked, street, clean):
    run = tracked(without_poses(changed(street, "Cloud", lambda m: restamped(m, lambda _: 0))))
    assert_same(run.tracks[-1], seen_from(lambda frame: frame.pose, clean))
    assert "/velodyne_points has no stamps: using the times of arrival" in run.log


@pytest.mark.parametrize("poses", [True, False])
def test_a_looping_bag_starts_afresh_once_and_repeats_itself(tracked, data, poses):
    once = read_messages(data / "recordings/kitti_0001/bag", seconds=1.3)
    once = once if poses else without_poses(once)
    run = tracked(once + [(topic, time + 1300 * MS, message) for topic, time, message in once])
    assert run.log.count("time jumped") == 1 and len(run.tracks) == 26
    for first, second in zip(run.tracks[:13], run.tracks[13:], strict=True):
        np.testing.assert_allclose(first.boxes, second.boxes, atol=0.02)
        assert len(set(second.ids - first.ids)) == 1 and second.ids[0] > first.ids[0]


@pytest.mark.parametrize(
    ("keep", "delay", "views"),
    [(slice(0), 0, 0), (slice(None), 400, 0), (slice(None, None, 3), 0, 7), (slice(3), 0, 4)],
    ids=["absent", "late", "slow", "stopping"],
)
def test_a_poor_camera_costs_no_frame_and_no_identity(tracked, street, clean, keep, delay, views):
    images = [(t, time + delay * MS, m) for t, time, m in of_kind(street, "Image")[keep]]
    run = tracked(without(street, "Image") + images)
    assert len(run.tracks) == 10 and sum(len(frame.cameras) for frame in run.frames) >= views
    assert_same(run.tracks[-1], clean.tracks[-1])
    assert_identities_hold(run)


def test_without_any_tf_the_mounting_and_the_motion_are_estimated(tracked, street, clean):
    run = tracked(of_kind(street, "PointCloud2"))
    assert_same(run.tracks[-1], seen_from(lambda frame: frame.to_world, clean), 0.2, 0.5)
    assert "ego motion is estimated from the clouds. The mounting is estimated: 1.7" in run.log
    assert run.log.count("no odometry") == 1


def test_without_kiss_icp_the_motion_is_estimated_all_the_same(tracked, street, clean, monkeypatch):
    monkeypatch.setitem(sys.modules, "kiss_icp.config", None)
    run = tracked(without_poses(street))
    assert_same(run.tracks[-1], seen_from(lambda frame: frame.pose, clean))


def test_without_ego_motion_velocities_are_relative_and_the_log_says_so(tracked, street):
    run = tracked(without_poses(street), ego_motion=False)
    assert np.median(run.tracks[-1].velocities[:, 0]) == pytest.approx(-11, abs=1.5)
    assert "velocities are relative to 'base_link'" in run.log


def test_poses_that_come_after_their_cloud_are_waited_for(tracked, street, clean):
    run = tracked([(t, time + 40 * MS * (t == "/tf"), message) for t, time, message in street])
    np.testing.assert_array_equal(run.tracks[-1].boxes, clean.tracks[-1].boxes)


@pytest.mark.parametrize("footprint", [False, True])
def test_poses_may_come_as_odometry_alone(tracked, street, clean, footprint):
    def odometry(stamped):
        t = stamped.transform
        position = make(
            "geometry_msgs/msg/Point", x=t.translation.x, y=t.translation.y, z=t.translation.z
        )
        pose = make("geometry_msgs/msg/Pose", position=position, orientation=t.rotation)
        pose = make("geometry_msgs/msg/PoseWithCovariance", pose=pose)
        return make(
            "nav_msgs/msg/Odometry", header=stamped.header, child_frame_id="base_link", pose=pose
        )

    poses = [
        ("/odom", time + 40 * MS, odometry(m.transforms[0])) for t, time, m in street if t == "/tf"
    ]
    above = transforms(0, "base_footprint", base_link=planar_pose(0.1, 0, 0.3, 0.2))
    run = tracked(without_poses(street) + poses + [("/tf_static", street[0][1], above)] * footprint)
    np.testing.assert_allclose(run.tracks[-1].boxes, clean.tracks[-1].boxes, atol=0.01)
    assert not run.log


def test_tf_wins_over_an_odometry_topic_on_another_clock(tracked, street, clean):
    header = make_header(SECOND, "odom")
    other = make("nav_msgs/msg/Odometry", header=header, child_frame_id="base_link")
    run = tracked(street + [("/odom", time + MS, other) for _, time, _ in street])
    np.testing.assert_array_equal(run.tracks[-1].boxes, clean.tracks[-1].boxes)


def test_identities_hold_when_the_poses_begin_late(tracked, street, clean):
    run = tracked([r for r in street if r[0] != "/tf" or r[1] >= street[0][1] + 500 * MS])
    assert_same(run.tracks[-1], clean.tracks[-1])
    assert_identities_hold(run)


@pytest.mark.parametrize("kept", [(0, 1, 2, 4, 5, 6, 7, 9), (1, 3, 5, 7, 9)])
@pytest.mark.parametrize("poses", [True, False])
def test_dropped_clouds_and_lower_rates_give_the_same_speeds(tracked, street, clean, kept, poses):
    clouds = of_kind(street, "PointCloud2")
    records = without(street, "PointCloud2") + [clouds[n] for n in kept]
    run = tracked(records if poses else without_poses(records), output_frame="base_link")
    assert_same(run.tracks[-1], seen_from(lambda frame: frame.pose, clean))


@pytest.mark.parametrize("poses", [True, False])
def test_swapped_and_repeated_clouds_reset_nothing(tracked, street, clean, poses):
    clouds = of_kind(street, "PointCloud2")
    order = [0, 1, 2, 4, 3, 5, 5, 7, 8, 9]
    shuffled = [
        (topic, time, clouds[n][2]) for (topic, time, _), n in zip(clouds, order, strict=True)
    ]
    records = without(street, "PointCloud2") + shuffled
    run = tracked(records if poses else without_poses(records), output_frame="base_link")
    assert "a repeated or late frame" in run.log and "time jumped" not in run.log
    assert_same(run.tracks[-1], seen_from(lambda frame: frame.pose, clean))
    assert_identities_hold(run)


@pytest.mark.parametrize("jump", [-20, 3600])
def test_a_jump_in_time_starts_afresh_once(tracked, street, clean, jump):
    middle = street[0][1] + 400 * MS
    run = tracked(
        changed(street, "", lambda m: restamped(m, lambda s: s + jump * SECOND * (s >= middle)))
    )
    assert run.log.count("time jumped") == 1 and f"{jump + 0.1:+.1f} s" in run.log
    assert run.tracks[4].ids.min() > run.tracks[3].ids.max()
    assert np.isin(run.tracks[5].ids, run.tracks[-1].ids).mean() > 0.7
    assert_same(run.tracks[-1], clean.tracks[-1], speed=1.5)


def test_a_world_in_utm_gives_the_same_tracks_to_the_centimetre(tracked, street, clean):
    utm = planar_pose(691_000, 5_335_000, 510, 0)
    run = tracked(
        with_poses(street, lambda _, stamp, pose: transforms(stamp, "utm", base_link=utm @ pose))
    )
    back = transform_tracks(invert(utm), run.tracks[-1])
    np.testing.assert_allclose(back.boxes, clean.tracks[-1].boxes, atol=0.01)
    np.testing.assert_allclose(back.velocities, clean.tracks[-1].velocities, atol=0.01)


@pytest.mark.parametrize("odom", [True, False])
def test_a_jump_of_the_map_gives_no_false_speed(tracked, street, clean, odom):
    jump = planar_pose(3, 4, 0, 0.1)

    def localised(number, stamp, pose):
        shift = jump if number >= 7 else np.eye(4)
        if not odom:
            return transforms(stamp, "map", base_link=shift @ pose)
        parts = transforms(stamp, "map", odom=shift), transforms(stamp, "odom", base_link=pose)
        return replace(parts[0], transforms=parts[0].transforms + parts[1].transforms)

    run = tracked(with_poses(street, localised), output_frame="map")
    assert_same(
        transform_tracks(invert(jump), run.tracks[-1]),
        clean.tracks[-1],
        0.01 if odom else 0.05,
        0.3,
    )
    assert_identities_hold(run)


def test_a_transform_that_is_not_a_number_costs_only_itself(tracked, street, clean):
    bad = transforms(street[0][1], "odom", base_link=np.eye(4))
    bad.transforms[0].transform.translation = make_vector(np.nan, 0.0, 0.0)
    run = tracked([*street, ("/tf", street[0][1] + 250 * MS, bad)])
    assert "refused a transform on /tf" in run.log
    np.testing.assert_array_equal(run.tracks[-1].boxes, clean.tracks[-1].boxes)


def test_boxes_in_the_world_frame_stand_still_while_our_poses_come_and_go(tracked):
    records = []
    for n in range(40):
        stamp = SECOND + 100 * n * MS
        if n >= 5 and not 15 <= n < 32:
            pose = planar_pose(100 + n, 50, 0, 0)
            records.append(("/tf", stamp, transforms(stamp, "map", base_link=pose)))
        records.append(("/boxes", stamp, detection_message(stamp, "map", [car(120, 55)])))
    for tracks in tracked(records).tracks:
        assert tracks.ids.tolist() == [0] and np.abs(tracks.velocities).max() < 0.2
