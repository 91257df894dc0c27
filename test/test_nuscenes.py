"""nuScenes in and out, scored by the real devkit on a simulated set."""

import json

import pytest
from support.commands import mmmot, refusal, scores
from support.nuscenes import write_nuscenes

from mmmot_ros.tracking.profile import Profile


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_nuscenes(tmp_path_factory.mktemp("nuscenes"))


def test_the_devkit_scores_our_results(root, tmp_path):
    pytest.importorskip("nuscenes", reason="needs nuscenes-devkit, which `make test` sets up")
    mmmot(
        "track",
        root,
        "--detections",
        root / "detections.json",
        "--set",
        "min_existence=0.05",
        "--out",
        tmp_path,
    )
    report = scores(root, tmp_path)["nuScenes mini_val"]
    assert set(report) == {"car", "truck", "bus", "bicycle", "pedestrian", "all"}
    assert report["all"]["AMOTA"] > 90
    assert report["car"]["AMOTP"] < 0.25
    assert report["all"]["switches"] == 0

    mmmot(
        "track",
        root,
        "--detections",
        root / "detections.json",
        "--sequences",
        "103",
        "--out",
        tmp_path,
    )
    assert "must cover exactly one split" in refusal("eval", root, tmp_path)


def test_scans_are_tracked_by_the_built_in_detector(root, tmp_path):
    mmmot("track", root, "--sequences", "916", "--out", tmp_path)
    tracks = json.loads((tmp_path / "results.json").read_text())["results"]["scene-0916-9"]
    labels = json.loads((root / "v1.0-mini/sample_annotation.json").read_text())
    places = [label["translation"] for label in labels if label["sample_token"] == "scene-0916-9"]
    right = [
        any(track["translation"] == pytest.approx(place, abs=1) for place in places)
        for track in tracks
    ]
    assert sum(right) > max(10, 0.7 * len(right))


def test_fit_learns_the_noise_of_measured_velocities(root, tmp_path):
    mmmot("fit", root, "--detections", root / "detections.json", "--out", tmp_path / "p.yaml")
    car = Profile.load(tmp_path / "p.yaml").of("car")
    typical = car["error"] * 2.718 ** (-car["error_slope"] * (car["calibration"] @ (1.3, 1)))
    assert typical[[0, 1, 7, 8]] == pytest.approx([0.05, 0.05, 0.4, 0.4], rel=0.3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"results":\n[}', "line 2"),
        ('{"meta": {}}', "lacks the entry 'results'"),
        ('{"results": {"other": []}}', "samples that are not in"),
        (
            '{"results": {"scene-0103-0": [{"detection_score": 1}]}}',
            "lacks the entry 'translation'",
        ),
    ],
)
def test_a_malformed_file_is_named(root, tmp_path, text, cause):
    (tmp_path / "d.json").write_text(text)
    assert cause in refusal(
        "track", root, "--detections", tmp_path / "d.json", "--out", tmp_path / "out"
    )


def test_the_detector_can_be_tuned_on_a_scene(root, tmp_path):
    printed = mmmot(
        "train",
        "detector",
        root,
        "--sequences",
        103,
        "--steps",
        2,
        "--start",
        "shipped",
        "--out",
        tmp_path / "d",
    )
    assert float(printed.split("'heat': ")[1].split(",")[0]) < 1.5  # the labels lie on the objects
