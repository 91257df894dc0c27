"""Offline tracking."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from support.scenes import NOTHING, car, seen

from mmmot_ros import Config, Tracker
from mmmot_ros.tracking import kalman
from mmmot_ros.tracking.offline.hindsight import Hindsight


def both(scene, config=None):
    tracker = Tracker(config)
    hindsight = Hindsight(tracker)
    return [tracker.update(*frame) for frame in scene], list(hindsight.tracks())


def test_smoothing_equals_filterpy():
    rng = np.random.default_rng(0)
    boxes = np.array([car(0.7 * n + rng.normal(0, 0.2)) for n in range(20)])
    config = Config(adaptive_noise=False, turning=False)
    online, offline = both([(seen(box), n / 10) for n, box in enumerate(boxes)], config)

    noise, reference = Tracker().profile.of("car"), KalmanFilter(11, 7)
    reference.F[[0, 1, 2, 6], [7, 8, 9, 10]] = 0.1
    reference.Q = np.zeros((11, 11))
    kalman.add_process_noise(reference.Q, 0.0, 0.1, tuple(noise["acceleration"]), noise["drift"])
    means = np.array([[*t.boxes[0], *t.velocities[0], t.yaw_rates[0]] for t in online])
    expected, spreads, _, _ = reference.rts_smoother(
        means, np.array([t.covariances[0] for t in online])
    )
    np.testing.assert_allclose([t.boxes[0] for t in offline], expected[:, :7], atol=1e-9)
    np.testing.assert_allclose([t.covariances[0] for t in offline], spreads, atol=1e-9)


def test_gaps_are_filled_and_nothing_outlives_its_last_detection():
    online, offline = both(
        [(seen(car(1.0 * n)) if n < 15 or 25 <= n < 40 else NOTHING, n / 10) for n in range(45)]
    )
    assert (len(online[23]), len(online[41])) == (0, 1)
    assert [len(tracks) for tracks in offline] == [1] * 40 + [0] * 5
    assert offline[20].boxes[0, 0] == pytest.approx(20, abs=0.05)
    assert offline[0].velocities[0, 0] == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize(("direction", "expected"), [(1, {0}), (-1, {0, 1})])
def test_a_broken_track_is_joined_only_if_the_motion_fits(direction, expected):
    scene = [(seen(car(0.8 * n)), n / 10) for n in range(20)] + [
        (NOTHING, n / 10) for n in range(20, 35)
    ]
    scene += [(seen(car(28 + direction * 0.8 * n)), 3.5 + n / 10) for n in range(20)]
    online, offline = both(scene, Config(memory=1.0))
    assert online[-1].ids.tolist() == [1]
    assert {identity for tracks in offline for identity in tracks.ids} == expected


def test_a_weak_start_is_reported_once_the_whole_track_is_known():
    scene = [
        (seen(car(0.5 * n, yaw=np.pi * (n == 0)), score=0.3 if n < 3 else 0.97), n / 10)
        for n in range(25)
    ]
    online, offline = both(scene)
    assert (len(online[0]), len(offline[0])) == (0, 1)
    assert offline[0].boxes[0, 6] == pytest.approx(0, abs=0.01)


def test_no_frames_give_no_tracks():
    assert both([]) == ([], [])
    assert [len(tracks) for tracks in both([(NOTHING, 0.0)])[1]] == [0]
