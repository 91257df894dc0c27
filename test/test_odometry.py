"""Ego motion from real clouds, with KISS-ICP and without."""

import numpy as np
import pytest

from mmmot_ros.geometry.poses import invert
from mmmot_ros.odometry import registration, scans


@pytest.fixture(params=["Kiss", "Nearest"])
def matcher(request, monkeypatch):
    if request.param == "Kiss":
        pytest.importorskip("kiss_icp", reason="needs Python 3.13 or older, as in make test-oldest")
    monkeypatch.setattr(scans, "best_registration", lambda: getattr(registration, request.param))
    return scans.ScanMatcher()


def errors(matcher, frames):
    """Give each step the one before as its guess. Returns how far those after the first are off."""
    step, found = None, []
    for previous, frame in zip([frames[0], *frames], frames, strict=False):
        step = matcher.step(scans.sample(frame.coordinates()), frame.mount, step)
        true = invert(previous.to_world) @ frame.to_world
        found.append(np.inf if step is None else np.linalg.norm((invert(true) @ step)[:3, 3]))
    return np.array(found[1:])


@pytest.mark.parametrize("every", [1, 3])
def test_steps_agree_with_the_vehicles_odometry(matcher, clean, every):
    assert errors(matcher, clean.frames[::every]).max() < 0.1 + 0.05 * every


def test_a_sensor_that_stands_still_does_not_drift(matcher, clean):
    rng, frame, pose = np.random.default_rng(0), clean.frames[0], np.eye(4)
    for _ in range(30):
        points = scans.sample(rng.permutation(frame.coordinates()))
        step = matcher.step(points, frame.mount, np.eye(4))
        pose = pose if step is None else pose @ step
    assert np.linalg.norm(pose[:3, 3]) < 0.05


@pytest.mark.parametrize("radius", [0.2, 1.0])
def test_the_estimate_recovers_after_the_sensor_was_covered(matcher, clean, radius):
    cover = np.random.default_rng(0).normal(size=(5000, 3)).astype("f4")
    cover *= radius / np.linalg.norm(cover, axis=1, keepdims=True)
    for _ in range(3):
        matcher.step(cover, clean.frames[0].mount, np.eye(4))
    assert errors(matcher, clean.frames).max() < 0.15
