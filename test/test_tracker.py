"""What the tracker does in situations with a known right answer."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.scenes import NOTHING, assert_same, car, run, seen

from mmmot_ros import Config, Detections, MmmotError, Tracker
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose

PUBLISHED = Config.load(Path(__file__).parents[1] / "config/chiu2020.yaml")


def identities(results):
    return {identity for tracks in results for identity in tracks.ids}


def test_a_confident_detection_is_reported_at_once():
    tracks = Tracker().update(Detections([[10, 2, 0.8, 4.5, 1.9, 1.6, 0.3]], [0.9], ["car"]), 5.0)
    assert tracks.boxes.tolist() == [pytest.approx([10, 2, 0.8, 4.5, 1.9, 1.6, 0.3])]
    assert (
        tracks.labels.tolist(),
        tracks.occluded.tolist(),
        tracks.detection_indices.tolist(),
    ) == (["car"], [False], [0])
    assert (tracks.velocities.shape, tracks.covariances.shape) == ((1, 3), (1, 11, 11))


def test_scattered_weak_detections_are_never_reported():
    assert not identities(
        run([(seen(car(17.0 * (n % 7), 9.0 * n), score=0.3), n / 10) for n in range(40)])
    )


@pytest.mark.parametrize("rate", [2, 5, 10, 20])
@pytest.mark.parametrize(
    ("label", "size", "speed"), [("car", (4.4, 1.8, 1.5), 28), ("pedestrian", (0.7, 0.6, 1.7), 1.5)]
)
def test_velocity_is_right_at_any_rate_with_dropped_frames(rate, label, size, speed):
    stamps = [n / rate for n in range(4 * rate) if n % 7 != 5]
    results = run([(seen(car(speed * t, size=size), label=label), t) for t in stamps])
    assert identities(results) == {0}
    assert results[-1].velocities[0] == pytest.approx([speed, 0, 0], abs=0.05)


def test_a_measured_velocity_counts_from_the_first_frame_and_turns_with_the_pose():
    detections = seen(car(0), car(20), velocities=[[8, 0], [np.nan, np.nan]])
    tracks = Tracker().update(detections, 0.0, planar_pose(0, 0, 0, np.pi / 2))
    assert tracks.velocities[np.argsort(tracks.detection_indices)] == pytest.approx(
        np.array([[0, 8, 0], [0, 0, 0]])
    )


@pytest.mark.parametrize("yaw", [0.0, 1.0, np.pi / 2])
def test_a_new_parked_car_does_not_slide_onto_the_one_beside_it(yaw):
    first, beside = car(0, 0, yaw), car(-2.8 * np.sin(yaw), 2.8 * np.cos(yaw), yaw)
    frames = [seen(first), seen(beside), seen(first, beside), seen(first, beside)]
    results = run([(found, 0.4 * n) for n, found in enumerate(frames)], pose=np.eye(4))
    last = results[-1]
    assert last.ids[np.argsort(last.detection_indices)].tolist() == [0, 1]
    assert np.abs(last.velocities).max() < 0.01


def test_a_new_track_does_not_take_a_poor_box_of_a_known_car():
    frames = [seen(car(0))] * 5 + [seen(car(0), car(5, 0.8)), seen(car(0.3, 0.8), score=0.999)]
    last = run([(found, 0.4 * n) for n, found in enumerate(frames)], pose=np.eye(4))[-1]
    assert last.ids[last.detection_indices == 0].tolist() == [0]


@pytest.mark.parametrize("rate", [2, 10])
@pytest.mark.parametrize(("pose", "yaw"), [(np.eye(4), 0.0), (np.eye(4), 0.1), (None, np.pi / 2)])
def test_a_new_car_may_be_fast_and_without_a_pose_even_sideways(rate, pose, yaw):
    speed = 12 if pose is None else 28
    results = run([(seen(car(speed * n / rate, yaw=yaw)), n / rate) for n in range(8)], pose=pose)
    assert identities(results) == {0}


def test_a_turning_car_is_predicted_along_its_arc():
    def at(t):
        return car(20 * np.sin(0.4 * t), 20 - 20 * np.cos(0.4 * t), 0.4 * t)

    scene = [(seen(at(n / 10)) if n < 40 else NOTHING, n / 10) for n in range(45)]
    errors = [
        np.hypot(*(run(scene, Config(turning=on))[-1].boxes[0, :2] - at(4.4)[:2]))
        for on in (True, False)
    ]
    assert errors[0] < 0.1 < 0.5 < errors[1]


def test_the_heading_follows_the_motion_through_flipped_yaws():
    results = run([(seen(car(0.8 * n, yaw=np.pi * (n % 5 == 0))), n / 10) for n in range(40)])
    assert identities(results) == {0}
    assert all(abs(tracks.boxes[0, 6]) < 0.05 for tracks in results[3:])


def test_a_parked_car_keeps_its_heading_as_we_pass_without_odometry():
    results = run([(seen(car(30 - 0.8 * n, 4)), n / 10) for n in range(30)], moving=True)
    assert results[-1].boxes[0, 6] == pytest.approx(0, abs=0.01)
    assert results[-1].velocities[0, 0] == pytest.approx(-8, abs=0.1)


def test_a_jumping_bus_keeps_one_identity():
    scene = [
        (seen(car(1.5 * (n // 6 % 2), size=(12, 2.6, 3.2)), label="bus"), n / 10) for n in range(60)
    ]
    assert identities(run(scene)) == {0}


def test_a_flickering_class_is_settled_by_vote():
    results = run(
        [(seen(car(0.3 * n), label="truck" if n % 3 == 0 else "car"), n / 10) for n in range(30)]
    )
    assert identities(results) == {0}
    assert {tracks.labels[0] for tracks in results[5:]} == {"car"}


def test_two_boxes_on_one_object_make_one_track_and_neighbours_make_two():
    assert (
        len(identities(run([(seen(car(n / 2), car(n / 2 + 0.5, 0.2)), n / 10) for n in range(20)])))
        == 1
    )
    walkers = [
        (
            seen(*(car(n / 8, y, size=(0.7, 0.6, 1.7)) for y in (0, 0.55)), label="pedestrian"),
            n / 10,
        )
        for n in range(20)
    ]
    assert [len(tracks) for tracks in run(walkers)] == [2] * 20


def test_a_parked_car_hidden_while_we_turn_stays_still_under_its_identity():
    tracker, results = Tracker(), []
    for n in range(30):
        pose = planar_pose(20 * np.sin(0.03 * n), 20 - 20 * np.cos(0.03 * n), 0, 0.03 * n)
        box = transform_boxes(invert(pose), np.array([car(15, -4, 0.5)]))
        results.append(tracker.update(NOTHING if 12 <= n < 17 else seen(*box), n / 10, pose))
    assert identities(results) == {0}
    assert max(np.abs(tracks.velocities).max() for tracks in results) < 1e-6


def test_lifetimes_are_in_seconds():
    for rate in (5, 20):
        stamps = np.arange(9 * rate) / rate
        results = run(
            [
                (seen(car(0), score=1.0) if t < 1 or 3 <= t < 4 or t >= 8 else NOTHING, t)
                for t in stamps
            ]
        )
        shown = {
            round(t, 2): tracks.ids.tolist() for t, tracks in zip(stamps, results, strict=True)
        }
        assert [shown[t] for t in (1.2, 1.8, 3.0, 8.0)] == [[0], [], [0], [1]]


def test_repeated_and_swapped_frames_change_nothing_and_jumps_start_afresh():
    scene = [(seen(car(1.0 * n)), 100 + n / 10) for n in range(10)]
    shaken = run([*scene[:6], scene[5], scene[4], *scene[6:]])
    assert_same(shaken[-4:], run(scene)[-4:])
    assert shaken[7].boxes[0, 0] == pytest.approx(4, abs=0.1)
    jumps = run([*scene, (seen(car(9)), 80.0), (seen(car(9)), 3700.0)])
    assert [tracks.ids.tolist() for tracks in jumps[-3:]] == [[0], [1], [2]]


def test_gaining_odometry_starts_afresh():
    tracker = Tracker()
    results = [tracker.update(seen(car(0)), n / 10, moving=n < 2) for n in range(4)]
    assert [tracks.ids.tolist() for tracks in results] == [[0], [0], [1], [1]]


def test_reset_forgets_tracks_but_not_identities():
    tracker = Tracker()
    first = tracker.update(seen(car(0)), 1.0)
    tracker.reset()
    assert (
        first.ids[0],
        tracker.update(seen(car(0)), 1.0).ids[0],
        Tracker().update(seen(car(0)), 0).ids[0],
    ) == (0, 1, 0)


def test_other_labels_pass_through_and_stay_apart():
    tracks = Tracker().update(
        Detections([car(0)] * 3, [0.99, 0.98, 0.97], ["forklift", 7, "Car"]), 0.0
    )
    assert tracks.labels.tolist() == ["forklift", "7", "Car"]


def test_the_published_tracker_counts_hits_and_misses():
    boxes = [[car(0)] * (n < 8) + [car(30)] * (n >= 4) for n in range(11)]
    results = run([(seen(*own, score=0.2), n / 10) for n, own in enumerate(boxes)], PUBLISHED)
    assert [tracks.ids.tolist() for tracks in results] == [[0]] * 6 + [[0, 1]] * 3 + [[1]] * 2
    assert results[-1].scores.tolist() == [0.2]


def test_the_published_tracker_turns_its_yaw_to_the_detection():
    results = run([(seen(car(0, yaw=3.0 - np.pi * (n == 5))), n / 10) for n in range(6)], PUBLISHED)
    assert results[-1].boxes[0, 6] == pytest.approx(3.0 - np.pi)


def test_cues_decide_between_detections_that_motion_cannot():
    class Prefer:
        reach = 1.0

        def __init__(self, row):
            self.row = row

        def costs(self, ids, rows, plain):
            return plain + np.where(rows == self.row, -1.0, 1.0)

        def remember(self, ids, rows):
            self.rows = dict(zip(ids, rows, strict=True))

    for row in (0, 1):
        tracker, cues = Tracker(), Prefer(row)
        tracker.update(seen(car(0)), 0.0)
        tracker.update(seen(car(0, -1), car(0, 1)), 0.2, cues=cues)
        assert cues.rows == {0: row, 1: 1 - row}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2, 3]], [0.5], ["car"]), r"shape \(N, 7\)"),
        (([car(0)], [0.5, 0.6], ["car"]), "1 boxes, 2 scores"),
        (([car(0)], [3.2], ["car"]), "logits through a sigmoid"),
        (([car(np.nan)], [0.5], ["car"]), "not a finite number"),
        (([car(0, size=(0, 1, 1))], [0.5], ["car"]), "must be above 0"),
        (([car(0)], [0.5], "c"), "one name per box"),
        (([["a"] * 7], [0.5], ["car"]), "array of numbers"),
        ((np.ones((100_001, 7)), np.ones(100_001), ["car"] * 100_001), "exceed the limit"),
    ],
)
def test_bad_detections_are_refused_by_name(arguments, cause):
    with pytest.raises(MmmotError, match=cause):
        Detections(*arguments)


@pytest.mark.parametrize(
    ("stamp", "pose", "cause"),
    [
        (np.nan, None, "stamp"),
        (None, None, "stamp"),
        (1.7e18, None, "seconds"),
        (1, np.eye(3), "shape"),
        (1, 2 * np.eye(4), "rotation"),
        (1, np.eye(4) * np.nan, "rotation"),
    ],
)
def test_a_refused_frame_loses_nothing(stamp, pose, cause):
    tracker = Tracker()
    tracker.update(seen(car(0)), 0.9)
    with pytest.raises(MmmotError, match=cause):
        tracker.update(seen(car(0)), stamp, pose)
    assert tracker.update(seen(car(0)), 1.0).ids.tolist() == [0]


def test_a_pile_of_boxes_in_one_place_is_refused_before_it_fills_memory():
    tracker = Tracker()
    tracker.update(seen(car(0)), 0.0)
    with pytest.raises(MmmotError, match="too many boxes"):
        tracker.update(seen(*[car(50)] * 20_000), 0.1)
    assert tracker.update(seen(car(0)), 0.2).ids.tolist() == [0]


def test_the_tracker_does_not_load_torch():
    code = "import sys, mmmot_ros as m; m.Tracker(); print({'torch', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_box_on_another_storey_does_not_continue_a_track():
    tracker = Tracker()
    for n in range(10):
        tracker.update(seen(car(10)), n / 10)
    above = np.add(car(10), (0, 0, 8, 0, 0, 0, 0))
    tracks = tracker.update(seen(above), 1.0)
    assert not ((tracks.ids == 0) & (tracks.detection_indices == 0)).any()
