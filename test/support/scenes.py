"""Boxes in known motion, and ways to run and compare trackers."""

import numpy as np

from mmmot_ros import Detections, Tracker

NOTHING = Detections([], [], [])


def car(x, y=0.0, yaw=0.0, size=(4.4, 1.8, 1.5)):
    return [x, y, size[2] / 2, *size, yaw]


def seen(*boxes, score=0.95, label="car", velocities=None):
    return Detections(boxes, [score] * len(boxes), [label] * len(boxes), velocities)


def traffic(seed, objects=8, frames=25, period=0.1):
    """Return (detections, stamp) of cars and people, with noise, misses and clutter."""
    rng = np.random.default_rng(seed)
    people = rng.random(objects) < 0.4
    places = rng.uniform(-30, 30, (objects, 2))
    yaws = rng.uniform(-np.pi, np.pi, objects)
    speeds = np.where(people, 1.3, rng.uniform(0, 12, objects))
    sizes = np.where(people[:, None], (0.7, 0.6, 1.75), (4.4, 1.8, 1.5))
    scene = []
    for stamp in np.arange(frames) * period:
        now = places + stamp * speeds[:, None] * np.column_stack([np.cos(yaws), np.sin(yaws)])
        boxes = np.column_stack([now, sizes[:, 2] / 2, sizes, yaws]) + rng.normal(
            0, 0.04, (objects, 7)
        )
        found = rng.random(objects) < 0.85
        labels = [*np.where(people, "pedestrian", "car")[found], "car"]
        scores = [*rng.choice([0.6, 0.9, 0.97], found.sum()), 0.1]
        scene.append(
            (Detections([*boxes[found], car(*rng.uniform(-30, 30, 2))], scores, labels), stamp)
        )
    return scene


def run(scene, config=None, **options):
    tracker = Tracker(config)
    return [tracker.update(detections, stamp, **options) for detections, stamp in scene]


def assert_same(first, second, tolerance=1e-9):
    for a, b in zip(first, second, strict=True):
        assert a.ids.tolist() == b.ids.tolist()
        assert a.labels.tolist() == b.labels.tolist()
        for name in ("velocities", "covariances", "scores"):
            np.testing.assert_allclose(getattr(a, name), getattr(b, name), atol=tolerance, rtol=0)
        np.testing.assert_allclose(a.boxes[:, :6], b.boxes[:, :6], atol=tolerance, rtol=0)
        np.testing.assert_allclose(np.sin((a.boxes[:, 6] - b.boxes[:, 6]) / 2), 0, atol=tolerance)


def share_found(wanted, given, within):
    return (np.linalg.norm(wanted[:, None, :2] - given[:, :2], axis=2).min(1) < within).mean()


def assert_similar_detections(pipeline, other, frame):
    ours, theirs = pipeline.detect(frame)[0], other.detect(frame)[0]
    assert share_found(ours.boxes[ours.scores > 0.7], theirs.boxes[theirs.scores > 0.5], 0.3) > 0.93
