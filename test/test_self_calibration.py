"""Without a profile, the tracker learns which scores of a detector to doubt."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import assert_same, car, run

from mmmot_ros import Config, Detections, ImageDetections, Tracker
from mmmot_ros.tracking.profile import Profile

OFF = Config(self_calibration=False)
FRAMES, LATE = 200, 120


def scene(*objects):
    """Each object is its place, score, label, and the frames in which it is detected."""
    frames = []
    for n in range(FRAMES):
        own = [(car(*place), score, label) for place, score, label, when in objects if n in when]
        frames.append((Detections(*(zip(*own, strict=True) if own else ([], [], []))), n / 10))
    return frames


def parked(score=0.99, when=range(FRAMES), y=0, label="car"):
    return [((10 * n, y), score, label, when) for n in range(3)]


def ghosts(score=0.8, frames=5, label="car"):
    """Each stays for some frames, in a place of its own beyond y = 50."""
    return [
        ((10 * (n % 20), 60 + n // 2), score, label, range(n, n + frames))
        for n in range(0, FRAMES, 2)
    ]


def count(frames, y_from, y_to=np.inf):
    """Count the boxes of the late frames within a stripe."""
    y = np.concatenate([tracks.boxes[:, 1] for tracks in frames[LATE:]])
    return int(((y >= y_from) & (y < y_to)).sum())


def test_ghosts_of_an_overconfident_detector_stop_being_reported():
    frames = scene(*parked(), *ghosts())
    tracked = run(frames)
    assert count(run(frames, OFF), 50) > 150
    assert count(tracked, 50) == 0
    assert count(tracked, -1, 1) == 3 * (FRAMES - LATE)


@pytest.mark.parametrize("label", ["car", "pedestrian"])
def test_a_steady_object_with_a_doubted_score_is_reported_within_a_second(label):
    newcomer = (0, 30), 0.8, label, range(LATE - 10, FRAMES)
    tracked = run(scene(*parked(), *ghosts(label=label), newcomer))
    assert count(tracked, 29, 31) == FRAMES - LATE


def test_one_class_does_not_suffer_for_the_ghosts_of_another():
    people = parked(0.8, y=20, label="pedestrian")
    newcomer = (0, 30), 0.8, "pedestrian", range(LATE, FRAMES)
    frames = scene(*parked(), *ghosts(), *people, newcomer)
    assert count(run(frames), 29, 31) >= count(run(frames, OFF), 29, 31) - 1 > 70


HONEST = {
    "lone false boxes": [*parked(), *parked(0.8, y=20), *ghosts(frames=1)],
    "only brief objects": ghosts(frames=8),
    "a few brief objects": [*parked(), *ghosts(frames=10)[10:50:10]],
    "obstacles": [*parked(), *ghosts(label="unknown")],
    "flickering objects": [
        *parked(),
        *parked(0.7, [n for n in range(FRAMES) if n % 5 in (0, 1, 3)], y=20),
    ],
}


@pytest.mark.parametrize("objects", HONEST.values(), ids=HONEST)
def test_no_score_is_doubted_without_cause(objects):
    frames = scene(*objects)
    assert_same(run(frames), run(frames, OFF))


def test_ghosts_in_an_image_are_doubted_too():
    def in_image(found):
        boxes = np.tile(20 * found.boxes[:, :2], 2) + np.array([0, 0, 18, 15])
        return ImageDetections(boxes, found.scores, found.labels)

    frames = [(in_image(found), stamp) for found, stamp in scene(*parked(), *ghosts())]
    assert count(run(frames), 1000) < count(run(frames, OFF), 1000) / 4
    assert count(run(frames), -20, 20) == 3 * (FRAMES - LATE)


def test_a_profile_is_taken_at_its_word():
    frames, tracker = scene(*parked(), *ghosts()), Tracker(profile=replace(Profile.load()))
    assert_same([tracker.update(*frame) for frame in frames], run(frames, OFF))


def test_a_reset_forgets_the_doubts():
    frames, tracker = scene(*parked(), *ghosts()), Tracker()
    first = [len(tracker.update(*frame)) for frame in frames]
    tracker.reset()
    assert [len(tracker.update(*frame)) for frame in frames] == first
