"""A camera detector's boxes beside 3D ones."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from support.commands import mmmot, refusal
from support.kitti import FRAMES, objects, rectangle, text, write_kitti
from support.scenes import assert_same, car

from mmmot_ros import (
    Calibration,
    Camera,
    Config,
    Detections,
    Frame,
    ImageDetections,
    MmmotError,
    Pipeline,
    Tracker,
)
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.geometry.projection import project_objects
from mmmot_ros.tracking.offline.hindsight import Hindsight

AHEAD = np.array([[0, -1, 0, 0], [0, 0, -1, 1.6], [1, 0, 0, 0], [0, 0, 0, 1.0]])
LENS = Calibration(np.array([[700, 0, 620], [0, 700, 180], [0, 0, 1.0]]), 1240, 375)
FRONT = Camera("front", LENS, AHEAD)
BACK = Camera(
    "back", replace(LENS, distortion=(-0.2, 0.05, 0, 0)), AHEAD @ planar_pose(0, 0, 0, np.pi)
)


def looking(camera, boxes, labels=None, shift=0.0):
    boxes, labels = np.array(boxes, float), np.array(labels or ["car"] * len(boxes))
    rectangles, shares = project_objects(camera, boxes, labels == "pedestrian")
    shown = shares > 0
    found = ImageDetections(rectangles[shown] + shift, [0.95] * shown.sum(), labels[shown])
    return replace(camera, detections=found)


def company(n):
    """Cars that both sensors find, ahead and behind."""
    return [car(side * (x + n / 20), y) for side in (1, -1) for x, y in ((16, -7), (30, 12))]


def drive(extra, frames=20, tracker=None):
    """`extra` gives a frame's (box, score, label) for the LiDAR and (box, label) for cameras."""
    tracker, results = tracker or Tracker(), []
    for n in range(frames):
        lidar, shown = extra(n)
        found = Detections(*zip(*[(box, 0.99, "car") for box in company(n)], *lidar, strict=True))
        boxes, labels = zip(*[(box, "car") for box in company(n)], *(shown or ()), strict=True)
        cameras = [] if shown is None else [looking(c, boxes, labels) for c in (FRONT, BACK)]
        results.append(tracker.update(found, n / 10, cameras=cameras))
    return results


def central(tracks):
    return np.flatnonzero(np.abs(tracks.boxes[:, 1]) < 3)


@pytest.mark.parametrize("x", [25, -25])
def test_each_camera_confirms_a_weak_box_and_doubts_a_false_one(x):
    weak, false = [(car(x), 0.15, "car")], [(car(x), 0.6, "car")]
    assert not len(central(drive(lambda n: (weak, None))[2]))
    assert len(central(drive(lambda n: (weak, [(car(x), "car")]))[2])) == 1
    assert len(central(drive(lambda n: (false, None))[8])) == 1
    assert not len(central(drive(lambda n: (false, []))[8]))


def test_a_class_that_the_camera_never_names_is_not_doubted():
    rider = [(car(20, size=(1.8, 0.6, 1.7)), 0.7, "cyclist")]
    assert "cyclist" in drive(lambda n: (rider, []))[-1].labels


@pytest.mark.parametrize(("told", "score"), [("car", 0.6), ("unknown", 0.9)])
def test_the_camera_corrects_the_class(told, score):
    box = car(30, size=(7, 2.4, 3))
    tracks = drive(lambda n: ([(box, score, told)], [(box, "Truck")]))[-1]
    assert tracks.labels[central(tracks)].tolist() == ["truck"]


@pytest.mark.parametrize("offline", [False, True])
def test_a_track_is_carried_beyond_the_lidars_range_and_back(offline):
    def box(n):
        return car(60 - 22 * np.cos(n / 32), np.sin(n / 20))

    tracker = Tracker()
    hindsight = Hindsight(tracker)
    results = drive(
        lambda n: ([(box(n), 0.95, "car")] * bool(box(n)[0] < 55), [(box(n), "car")]), 200, tracker
    )
    identities = set()
    for n, tracks in enumerate(hindsight.tracks() if offline else results):
        (row,) = central(tracks)
        identities.add(tracks.ids[row])
        assert np.hypot(*(tracks.boxes[row, :2] - box(n)[:2])) < 0.1 * box(n)[0]
        assert tracks.cameras[row] == 0
        drawn = looking(FRONT, [box(n)]).detections.boxes[0]
        np.testing.assert_allclose(tracks.image_boxes[row], drawn, atol=2.5)
    assert len(identities) == 1


def test_a_track_that_the_camera_began_keeps_its_identity_when_the_lidar_finds_it():
    def box(n):
        return car(70 - n, size=(4.8, 1.9, 1.9))

    results = drive(lambda n: ([(box(n), 0.95, "car")] * (n > 20), [(box(n), "car")]), 30)
    assert len({tracks.ids[central(tracks)].item() for tracks in results[5:]}) == 1
    assert results[15].covariances[central(results[15]), 0, 0] > 4
    assert abs(results[-1].boxes[central(results[-1]), 0] - box(29)[0]) < 0.5


FAULTS = {
    "silent": lambda n: replace(FRONT, detections=ImageDetections([], [], [])),
    "frozen": lambda n: looking(FRONT, [car(12, -2), car(9, 3)]),
    "ill-aimed": lambda n: looking(FRONT, company(n), shift=(250, 90, 250, 90)),
    "with body axes": lambda n: replace(looking(FRONT, company(n)), extrinsic=np.eye(4)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_camera_changes_nothing(fault):
    alone, beside = Pipeline(Config(detector="external")), Pipeline(Config(detector="external"))
    for n in range(15):
        found = Detections([*company(n), car(30)], [0.99] * 4 + [0.6], ["car"] * 5)
        frame = Frame(n / 10, detections=found, pose=np.eye(4))
        faulty = replace(frame, cameras=(FAULTS[fault](n),))
        assert_same([alone.process(frame)], [beside.process(faulty)])


def test_a_steady_offset_is_measured_and_taken_off():
    tracker = Tracker()
    for n in range(30):
        found = Detections(company(n), [0.99] * 4, ["car"] * 4)
        tracks = tracker.update(found, n / 10, cameras=[looking(FRONT, company(n), shift=12.0)])
    drawn = looking(FRONT, company(n)).detections.boxes
    np.testing.assert_allclose(
        np.sort(tracks.image_boxes[tracks.cameras == 0], 0), np.sort(drawn, 0), atol=1
    )


def test_other_things_than_image_detections_are_refused():
    with pytest.raises(MmmotError, match="'front' holds list"):
        Tracker().update(Detections([], [], []), 0, cameras=[replace(FRONT, detections=[])])


@pytest.fixture(scope="module")
def kitti(tmp_path_factory):
    root, files = write_kitti(tmp_path_factory.mktemp("kitti")), {}
    for frame in range(FRAMES):
        for _, values in objects(frame):
            left, top, right, bottom = box = np.round(rectangle(values), 2) + np.array(
                [1, 0, -1, 0]
            )
            sized = text([left, top, right - left, bottom - top])
            rest = "-1 -1 -1 -1000 -1000 -1000 -10 0.9"
            for name, line in {
                "rrc/Car/0000.txt": f"{frame},{text(box, ',')},0.9",
                "named/0000.txt": f"{frame};Car;{text(box, ';')};0.9\r",
                "challenge/car/0000.txt": f"{frame} -1 {sized} 0.9 -1 -1 -1",
                "results/0000.txt": f"{frame} -1 Car -1 -1 -10 {text(box)} {rest}",
                f"frames/0000/{frame:06d}.txt": f"Car -1 -1 -10 {text(box)} {rest}",
                "classless/0000.txt": f"{frame},{text(box, ',')},0.9",
            }.items():
                files.setdefault(root / name, []).append(line + "\n")
    files[root / "named/0000.txt"].insert(0, "frame;type;x1;y1;x2;y2;score\n\n")
    for path, lines in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines))
    return root


def arguments(root, *more):
    return "track", root, "--detections", root / "by_class", "--poses", root / "poses", *more


def test_every_layout_gives_the_same_refined_boxes(kitti, tmp_path):
    def result(*more):
        mmmot(*arguments(kitti, *more, "--out", tmp_path))
        return np.loadtxt(tmp_path / "0000.txt", usecols=(0, 1, 6, 7, 8, 9))

    first = result("--camera-detections", kitti / "rrc")
    assert not np.array_equal(first, result())
    for layout in ("named", "challenge", "results", "frames"):
        np.testing.assert_allclose(result("--camera-detections", kitti / layout), first, atol=1e-3)


def test_fitting_learns_the_camera_and_keeps_the_lidars_part(data, tmp_path):
    root = data / "kitti_tracking"
    inputs = (
        root,
        "--detections",
        root / "pointrcnn",
        "--poses",
        root / "poses",
        "--sequences",
        "0,2",
    )
    mmmot("fit", *inputs, "--out", tmp_path / "alone.yaml")
    mmmot("fit", *inputs, "--camera-detections", root / "rrc", "--out", tmp_path / "both.yaml")
    alone, both = (yaml.safe_load((tmp_path / f"{n}.yaml").read_text()) for n in ("alone", "both"))
    assert both["camera_labels"] == ["car", "pedestrian"]
    assert "camera_vehicle_existence" in both.keys() - alone.keys()
    assert {name: both[name] for name in alone} == alone


def test_boxes_without_a_class_are_refused(kitti, tmp_path):
    more = "--camera-detections", kitti / "classless", "--out", tmp_path
    assert "line 1: these boxes name no class" in refusal(*arguments(kitti, *more))
