"""Objects that the LiDAR cannot see."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import mmmot, rows, scores
from support.scenes import NOTHING, assert_same, car, seen

from mmmot_ros import Config, Detections, MmmotError, Tracker
from mmmot_ros.datasets.hypotheses import HYPOTHESIS_COLUMNS, hypothesis_rows, read_hidden
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose, pose_from, transform_points
from mmmot_ros.messages.problems import Problems
from mmmot_ros.simulation.screens import screened
from mmmot_ros.simulation.sensors import lidar_directions
from mmmot_ros.tracking.boxes.rays import nearest_returns, survey
from mmmot_ros.tracking.offline.hindsight import Hindsight

LIDAR = planar_pose(0, 0, 1.8, 0)
BEAMS = lidar_directions(32, -15, 3, 900)
VAN = [10, 0, 1.3, 2, 6, 2.6, 0]


def cloud(*boxes):
    """Return what a LiDAR sees of a road, a wall all round, and boxes that lie along x."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ranges = np.minimum(np.where(BEAMS[:, 2] < 0, -1.8 / BEAMS[:, 2], np.inf), 60)
        for box in np.array(boxes):
            ends = [(box[:3] - (0, 0, 1.8) + side * box[3:6] / 2) / BEAMS for side in (-1, 1)]
            enter, leave = np.minimum(*ends).max(1), np.maximum(*ends).min(1)
            ranges = np.where((enter > 0) & (enter < leave), np.minimum(ranges, enter), ranges)
    return BEAMS * ranges[:, None] + (0, 0, 1.8)


def update(tracker, n, found, points, lidar=LIDAR):
    local = Detections(transform_boxes(invert(lidar), found.boxes), found.scores, found.labels)
    return tracker.update(local, n / 10, lidar, points=transform_points(invert(lidar), points))


def parked(after, frames, tracker=None, lidar=LIDAR):
    """See a car for a second; then miss it in the cloud `after`."""
    tracker, shown = tracker or Tracker(), cloud(car(20))
    for n in range(10):
        update(tracker, n, seen(car(20), score=0.98), shown, lidar)
    return tracker, [update(tracker, 10 + n, NOTHING, after, lidar) for n in range(frames)]


TILTED = pose_from(np.array([0, 0, 1.8]), np.array([0, 0.2, 1, 0.3]))


@pytest.mark.parametrize("lidar", [LIDAR, TILTED], ids=["level", "tilted"])
def test_a_hidden_car_is_reported_in_place_and_keeps_its_identity(lidar):
    tracker, results = parked(cloud(car(20), VAN), 45, lidar=lidar)
    for tracks in results:
        assert tracks.ids.tolist() == [0] and tracks.occluded.all()
        np.testing.assert_allclose(tracks.boxes[0, :2], (20, 0), atol=0.05)
    assert (np.diff([tracks.covariances[0, 0, 0] for tracks in results]) > 0).all()
    assert (np.diff([0.9, *(tracks.scores[0] for tracks in results)]) < 0).all()
    again = update(tracker, 55, seen(car(20)), cloud(car(20)), lidar)
    assert again.ids.tolist() == [0] and not again.occluded.any()


def test_it_is_given_up_after_max_hidden():
    tracker, results = parked(cloud(VAN), 35, Tracker(Config(max_hidden=3)))
    assert sum(map(len, results)) == 30 and not len(tracker.table)


def test_a_car_that_the_lidar_sees_through_is_deleted():
    tracker, results = parked(cloud(), 6)
    assert not len(tracker.table) and not any(tracks.occluded.any() for tracks in results)


@pytest.mark.parametrize("after", [cloud(car(20)), np.zeros((0, 3)), np.full((9, 3), np.nan)])
def test_returns_on_it_or_none_at_all_change_nothing(after):
    tracker, results = parked(after, 10)
    assert_same(results, parked(after, 10, Tracker(Config(occlusion=False)))[1])
    assert len(tracker.table) == 1


def walk_behind_the_van(tracker, frames):
    for n in range(frames):
        box = car(14, -6.5 + 0.15 * n, size=(0.6, 0.6, 1.75))
        hidden = abs(box[1]) < 4.4
        found = NOTHING if hidden else seen(box, score=0.98, label="pedestrian")
        yield update(tracker, n, found, cloud(box, VAN)), box, hidden


def test_a_pedestrian_is_followed_behind_a_van_online_and_offline():
    tracker = Tracker()
    hindsight, steps = Hindsight(tracker), list(walk_behind_the_van(tracker, 80))
    for offline, (online, box, hidden) in list(zip(hindsight.tracks(), steps, strict=True))[3:]:
        for tracks in (online, offline):
            assert tracks.ids.tolist() == [0]
            assert tracks.occluded[0] == hidden or abs(abs(box[1]) - 4.6) < 0.5
            assert np.hypot(*(tracks.boxes[0, :2] - box[:2])) < 0.5


def test_hypotheses_lie_in_the_shadow_and_can_be_saved(tmp_path):
    *_, (tracks, _, _) = walk_behind_the_van(Tracker(), 35)
    (places,) = tracks.hypotheses
    np.testing.assert_array_equal(places[0], tracks.boxes[0, :3])
    assert len(np.unique(places, axis=0)) == 5
    assert (np.abs(places[:, 1] / places[:, 0]) < 3 / 9 + 0.02).all()
    with (tmp_path / "hypotheses.csv").open("w", newline="") as file:
        csv.writer(file).writerows([HYPOTHESIS_COLUMNS, *hypothesis_rows(7, tracks)])
    (tmp_path / "tracks.csv").write_text("frame,id,label,x,y,z,occluded\n7,0,pedestrian,1,2,3,1\n")
    np.testing.assert_allclose(read_hidden(tmp_path / "tracks.csv")[7][1][0], places, atol=1e-4)


@given(st.floats(-np.pi, np.pi), st.floats(-np.pi, np.pi), st.floats(8, 40))
def test_rays_are_counted_alike_at_every_bearing(bearing, yaw, distance):
    box = np.array([distance * np.cos(bearing), distance * np.sin(bearing), -0.5, 4, 2, 1.5, yaw])
    for radius, kind in ((4, 0), (50, 2)):
        points = (radius * BEAMS).astype(np.float32)
        counts = survey((nearest_returns(points, np.eye(4)), points, np.eye(4)), box, 8)
        assert counts[kind] == sum(counts) > 0


def test_a_bad_cloud_is_refused():
    with pytest.raises(MmmotError, match="points must be"):
        Tracker().update(NOTHING, 0, points=np.zeros(5))


def test_real_parked_cars_behind_a_screen(data, pipeline):
    recording = open_dataset(
        data / "recordings/argoverse/bag", Config(images="none"), Problems(print)
    )
    frames = [step.frame for step, _ in zip(recording.steps("bag"), range(92), strict=False)][45:]
    results = [
        pipeline.process(screened(frame, 0.5, 0.35) if 15 <= n < 40 else replace(frame, cameras=()))
        for n, frame in enumerate(frames)
    ]
    before, last, after = results[14], results[39], results[-1]
    still = before.ids[(np.hypot(*before.velocities[:, :2].T) < 0.5) & (before.scores > 0.95)]
    hidden = np.intersect1d(still, last.ids[last.occluded & (last.labels == "car")])
    # Other cars go on hiding the furthest of them.
    assert np.isin(hidden, after.ids).all() and np.isin(hidden, after.ids[~after.occluded]).any()
    moved = (
        last.boxes[np.isin(last.ids, hidden), :2] - before.boxes[np.isin(before.ids, hidden), :2]
    )
    assert np.abs(moved).max() < 0.5


def test_eval_scores_the_hidden_objects_of_a_recording(recording, tmp_path):
    mmmot("track", recording / "bag", "--set", "images=none", "--out", tmp_path)
    assert {row["occluded"] for row in rows(tmp_path)} == {"0", "1"}
    f1 = scores(recording, tmp_path, "--hidden")["F1"]
    assert f1["all"]["Top-5"] >= f1["all"]["Top-1"] > f1["occluded"]["Top-1"] > 0
