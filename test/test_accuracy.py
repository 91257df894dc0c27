"""Accuracy on the validation data may not fall below the main figures in docs/benchmarks.md.

Each floor lies a little under its figure, because processors differ in their rounding.
"""

import numpy as np
import pytest
from support.commands import mmmot, scores

from mmmot_ros import Config, Pipeline, Tracker
from mmmot_ros.cli.fit import read_examples
from mmmot_ros.datasets.kitti.tracking import listed_lengths
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.evaluation.kitti import score_images
from mmmot_ros.fitting.examples import Boxes
from mmmot_ros.messages.problems import Problems

TRAINING, VALIDATION = "0,2,3,4,5,7,9,11,17,20", "1,6,8,10,12,13,14,15,16,18,19"


@pytest.mark.parametrize(("name", "floor"), [("kitti_0001", 76.5), ("lyft", 81.5)])
def test_from_raw_sensors(data, tmp_path, name, floor):
    bag = data / "recordings" / name / "bag"
    mmmot("track", bag, "--out", tmp_path)
    (groups,) = scores(bag, tmp_path).values()
    assert groups["vehicle"]["HOTA"] > floor


def inputs(data, sequences):
    root = data / "kitti_tracking"
    return (
        root / "training",
        "--detections",
        root / "pointrcnn",
        "--poses",
        root / "poses",
        "--sequences",
        sequences,
    )


def official_scores(data, results):
    root = data / "kitti_tracking/training"
    lengths = listed_lengths(root)
    return score_images(root, results, {f.stem: lengths[f.stem] for f in results.glob("*.txt")})


@pytest.fixture(scope="module")
def profile(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "pointrcnn.yaml"
    mmmot("fit", *inputs(data, TRAINING), "--out", path)
    return path


@pytest.mark.parametrize(
    ("options", "car", "pedestrian"), [((), 81.0, 54.0), (("--offline",), 83.0, 55.2)]
)
def test_on_another_detectors_boxes(data, tmp_path, profile, options, car, pedestrian):
    mmmot("track", *inputs(data, VALIDATION), "--profile", profile, *options, "--out", tmp_path)
    report = official_scores(data, tmp_path)
    assert report["car"]["HOTA"] > car
    assert report["car"]["switches"] <= 5
    assert report["pedestrian"]["HOTA"] > pedestrian


def test_on_those_boxes_without_a_profile(data, tmp_path):
    mmmot("track", *inputs(data, VALIDATION), "--out", tmp_path)
    report = official_scores(data, tmp_path)
    assert report["car"]["HOTA"] > 78.1
    assert report["pedestrian"]["HOTA"] > 52.7


def test_with_a_camera_detectors_boxes(data, tmp_path, profile):
    options = "--camera-detections", data / "kitti_tracking/rrc", "--out", tmp_path
    mmmot("track", *inputs(data, VALIDATION), "--profile", profile, *options)
    report = official_scores(data, tmp_path)
    assert report["car"]["HOTA"] > 86.5
    assert report["pedestrian"]["HOTA"] > 57


def test_in_images(data, tmp_path):
    root, half = data / "MOT17", ("--half", "second")
    options = "--detections", root / "yolox", "--set", "images=none", "--out", tmp_path
    mmmot("track", root, *half, *options)
    assert scores(root, tmp_path, *half)["image boxes"]["pedestrian"]["HOTA"] > 69.9


def test_in_the_image_of_a_driving_camera(data, tmp_path):
    root, tracker = data / "kitti_tracking", Tracker()
    files = {"detections": root / "pointrcnn", "camera_detections": [root / "rrc"]}
    dataset = open_dataset(root / "training", Config(), Problems(print), [1], **files)
    with (tmp_path / "0001.txt").open("w") as file:
        for number, frame, _ in dataset.steps("0001"):
            tracks = tracker.update(frame.cameras[0].detections, frame.stamp, cameras=frame.cameras)
            for n in np.flatnonzero(~tracks.occluded):
                head = number, tracks.ids[n], tracks.labels[n], 0, 0, 0
                print(*head, *tracks.boxes[n], *[1] * 8, file=file)
    cars = official_scores(data, tmp_path)["car"]
    assert cars["HOTA"] > 84.6
    assert cars["switches"] <= 12


def test_the_95_percent_ellipses_hold_the_truth_about_as_often(data, profile):
    root, numbers = data / "kitti_tracking", list(map(int, VALIDATION.split(",")))
    pipeline = Pipeline(Config(detector="external", profile=profile))
    dataset = open_dataset(
        root, Config(), Problems(print), numbers, root / "pointrcnn", root / "poses"
    )
    squares = {}
    for example in read_examples(dataset, pipeline):
        pipeline.restart()
        results = [pipeline.process(frame) for frame in example.frames]
        names = "boxes", "velocities", "covariances", "scores", "labels"
        boxes, velocities, covariances, chances, labels = (
            np.concatenate([getattr(r, name) for r in results]) for name in names
        )
        frames = np.repeat(np.arange(len(results)), list(map(len, results)))
        matches = example.match(Boxes(frames, boxes, labels.astype(str)), chances)
        for first, errors in (
            (0, boxes - example.truth.boxes[matches]),
            (7, velocities - example.velocities[matches]),
        ):
            inverse = np.linalg.inv(covariances[:, first : first + 2, first : first + 2])
            values = np.einsum("ni,nij,nj->n", errors[:, :2], inverse, errors[:, :2])
            for label in ("car", "pedestrian"):
                squares.setdefault((label, first), []).extend(
                    values[(matches >= 0) & (labels == label) & np.isfinite(values)]
                )
    shares = {key: np.mean(np.array(values) < 5.991) for key, values in squares.items()}
    assert 0.90 <= shares.pop(("pedestrian", 0)) <= 0.99  # a little too cautious
    assert all(0.90 <= share <= 0.98 for share in shares.values()), shares
