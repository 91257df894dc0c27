"""Clustering, and a user's own detector."""

from dataclasses import replace

import numpy as np
import pytest
from support.commands import mmmot, mmmot_without, refusal, rows
from support.scenes import car, seen

from mmmot_ros import Config, Frame, MmmotError, Pipeline
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.messages.problems import Problems


def crate(x, y, z=0.0, size=(1.2, 0.6, 0.5)):
    return np.random.default_rng(0).uniform((-0.5, -0.5, 0), (0.5, 0.5, 1), (300, 3)) * size + (
        x,
        y,
        z,
    )


def test_clustering_tracks_what_stands_on_a_slope_but_no_wall_or_branch():
    ground = np.random.default_rng(0).uniform((-30, -30, 0), (30, 30, 0.02), (30_000, 3))
    wall = np.linspace((-20, 12, 0.3), (20, 12, 2), 2000)
    pipeline = Pipeline(Config(detector="cluster"))
    for n in range(15):
        points = np.vstack([ground, wall, crate(5, -9, z=1.8), crate(10 + n / 5, 3)])
        points[:, 2] += 0.1 * points[:, 0] - 1.5
        tracks = pipeline.process(Frame(n / 10, points, pose=np.eye(4)))
    assert (tracks.labels.tolist(), tracks.ids.tolist()) == (["unknown"], [0])
    assert tracks.boxes[0, :6] == pytest.approx([12.8, 3, 0.03, 1.2, 0.6, 0.5], abs=0.1)
    assert tracks.velocities[0, 0] == pytest.approx(2, abs=0.1)
    assert len(pipeline.process(Frame(9.0, np.zeros((0, 3))))) == 0


def test_obstacles_are_found_beside_the_networks_objects(pipeline, drive):
    both, place = Pipeline(Config(obstacles=True, device="cpu")), (9.0, -1.75)
    for frame, _ in drive[:5]:
        frame = replace(
            frame,
            points=np.vstack(
                [frame.points, transform_points(invert(frame.to_world), crate(*place))]
            ),
        )
        alone, tracks = pipeline.process(frame), both.process(frame)
    known = tracks.labels != "unknown"
    assert tracks.labels[np.hypot(*(tracks.boxes[:, :2] - place).T) < 0.5].tolist() == ["unknown"]
    np.testing.assert_allclose(tracks.boxes[known], alone.boxes)


def test_clustering_needs_no_torch(recording, tmp_path):
    mmmot_without("torch", "track", recording, "--set", "detector=cluster", "--out", tmp_path)
    assert {row["label"] for row in rows(tmp_path)} == {"unknown"}


def ahead(frame):
    return seen(car(10.0 + len(frame.cameras)))


def test_an_own_detector_is_named_in_a_setting_or_passed_in(recording, tmp_path):
    mmmot(
        "track",
        recording,
        "--set",
        f"detector={__name__}:ahead",
        "--set",
        "output_frame=lidar",
        "--out",
        tmp_path,
    )
    assert float(rows(tmp_path)[0]["x"]) == 11
    assert Pipeline(detector=ahead).process(Frame(0.0, np.ones((1, 3)))).boxes[0, 0] == 10
    with pytest.raises(MmmotError, match="returned list, not Detections"):
        Pipeline(detector=lambda frame: []).process(Frame(0.0, np.ones((1, 3))))
    assert "did you mean 'cluster'" in refusal(
        "track", recording, "--set", "detector=clusters", "--out", tmp_path
    )
    assert "cannot import" in refusal(
        "track", recording, "--set", "detector=no.such:thing", "--out", tmp_path
    )


def test_an_own_detector_gets_the_drivers_intensities(data):
    _, frame = next(iter(BagFrames(data / "recordings/kitti_0001/bag", Config(), Problems(print))))
    scan = np.fromfile(data / "kitti_tracking/training/velodyne/0001/000000.bin", "<f4").reshape(
        -1, 4
    )
    np.testing.assert_array_equal(frame.intensities, scan[:, 3])


def test_frames_with_and_without_their_own_detections_may_alternate(pipeline, drive):
    for n, (frame, _) in enumerate(drive[:6]):
        tracks = pipeline.process(
            replace(frame, detections=seen(car(0.0, 30.0 + n))) if n % 2 == 0 else frame
        )
    assert len(tracks) > 15
