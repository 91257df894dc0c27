"""Boxes in the image of a camera that drives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.films import person

from mmmot_ros import Camera, Config, ImageDetections, Tracker
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.tracking.offline.hindsight import Hindsight

SIZE, FOCUS = np.array([1240, 375]), 720.0


def street(rate, speed=20.0, turn=0.0, cut=True):
    """Yield each stamp, and by number the boxes of parked cars that a camera passes."""
    for stamp in np.arange(0, 6, 1 / rate):
        boxes = {}
        for n in range(12):
            depth, aside = 25 + 9 * n - speed * stamp, 4.0 if n % 2 else -5.0
            box = FOCUS / max(depth, 1) * np.array([aside - 1, 0.1, aside + 1, 1.6]) + np.tile(
                SIZE / 2, 2
            )
            box[::2] += FOCUS * turn * np.sin(stamp)
            inside = np.clip(box, 0, np.tile(SIZE, 2))
            if 4 < depth < 40 and inside[2] - inside[0] > 0.4 * (box[2] - box[0]):
                boxes[n] = inside if cut else box
        yield stamp, boxes


def follow(tracker, frames, label="car"):
    """Yield each frame's tracks, with the true boxes."""
    rng = np.random.default_rng(0)
    for stamp, boxes in frames:
        noisy = np.reshape(list(boxes.values()), (-1, 4)) + rng.normal(0, 0.7, (len(boxes), 4))
        found = ImageDetections(noisy, [0.97] * len(boxes), [label] * len(boxes))
        yield tracker.update(found, stamp, cameras=[Camera.uncalibrated(*SIZE)]), boxes


def judged(frames):
    """Return the identities for each car, and the overlap of each true box with its track."""
    pairs, overlaps = set(), []
    for tracks, boxes in frames:
        for n, (car, box) in enumerate(boxes.items()):
            own = tracks.detection_indices == n
            pairs |= {(car, identity) for identity in tracks.ids[own]}
            overlaps.append(rectangle_ious(box[None], tracks.boxes[own]).sum())
    return len(pairs) / len({car for car, _ in pairs}), np.array(overlaps)


@pytest.mark.parametrize("label", ["car", "2", "pedestrian"])
@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize(("rate", "turn"), [(10, 0.0), (10, 0.3), (30, 0.3)])
def test_passing_cars_keep_their_identities_whatever_they_are_called(rate, turn, cut, label):
    identities, overlaps = judged(follow(Tracker(), street(rate, turn=turn, cut=cut), label))
    assert identities == 1
    assert overlaps.mean() > 0.9


def test_the_profiles_own_noise_would_lose_them():
    tracker = Tracker(Config(adaptive_noise=False))
    assert judged(follow(tracker, street(10, turn=0.3)))[0] > 2


def jam():
    """Cars stand for ten seconds, and then one comes the other way."""
    standing = {-n: np.array([70.0 * n, 10, 70 * n + 60, 50]) for n in range(1, 13)}
    for stamp in np.arange(0, 10, 0.1):
        yield stamp, standing
    for stamp, boxes in street(10):
        yield 10 + stamp, standing | {0: boxes[0]} if 0 in boxes else standing


def test_standing_cars_are_calm_and_do_not_slow_a_passing_one_down():
    tracker = Tracker()
    assert judged(follow(tracker, jam()))[0] == 1
    assert tracker.table["agility"][:12].max() < 0.2


def test_people_who_turn_round_between_rare_frames_keep_their_identities():
    def strolls():
        for stamp in np.arange(0, 12, 0.25):
            places = 200 + 250 * np.arange(4) + 90 * np.sin(1.5 * stamp + 2 * np.arange(4))
            yield stamp, {n: np.array(person(x, 300.0)) for n, x in enumerate(places)}

    assert judged(follow(Tracker(), strolls(), "pedestrian"))[0] == 1
    assert judged(follow(Tracker(Config(adaptive_noise=False)), strolls(), "pedestrian"))[0] > 1


def test_smoothing_does_not_cut_the_corners_of_their_paths():
    tracker = Tracker()
    hindsight = Hindsight(tracker)
    online = list(follow(tracker, street(10, speed=12.0)))
    overlaps = judged(zip(hindsight.tracks(), (boxes for _, boxes in online), strict=True))[1]
    assert overlaps[overlaps > 0].mean() > judged(online)[1].mean() - 0.005


@given(st.integers(0, 9999), st.sampled_from([0.01, 0.1, 1.0]), st.sampled_from([3, 30, 150]))
def test_wild_boxes_at_the_borders_give_sound_tracks(seed, period, stride):
    rng, tracker = np.random.default_rng(seed), Tracker()
    corners, speeds = rng.uniform(0, SIZE, (8, 2)), rng.normal(0, stride, (8, 2))
    sides = rng.uniform(2, 300, (8, 2))
    for n in range(25):
        corners, sides = corners + speeds, sides * rng.uniform(0.8, 1.25, sides.shape)
        boxes = np.clip(np.hstack([corners, corners + sides]), 0, np.tile(SIZE, 2))
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]
        found = ImageDetections(boxes, rng.uniform(0.3, 1, len(boxes)), ["car"] * len(boxes))
        stamp = period * (n - 2 * (rng.random() < 0.1))
        tracks = tracker.update(found, stamp, cameras=[Camera.uncalibrated(*SIZE)])
        assert np.isfinite(tracks.hypotheses).all()
        assert (tracks.boxes[:, 2:] > tracks.boxes[:, :2]).all()
        assert (np.linalg.eigvalsh(tracks.covariances) > 0).all()
