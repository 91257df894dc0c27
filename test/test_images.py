"""Tracking in the image."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from support.films import FRAMES, RATE, passing, people, person
from support.scenes import car, seen

from mmmot_ros import Camera, Config, Frame, ImageDetections, MmmotError, Pipeline, Tracker
from mmmot_ros.datasets.mot.boxes import Labelled
from mmmot_ros.fitting.images.films import Film
from mmmot_ros.fitting.images.hiding import fit_hiding
from mmmot_ros.tracking.images.places import place_chances
from mmmot_ros.tracking.images.records import LURKING_INPUTS, PLACE_INPUTS
from mmmot_ros.tracking.offline.hindsight import Hindsight
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.viewing.depth import depth_model
from mmmot_ros.viewing.viewer import Viewer

PAPER = Config.load(Path(__file__).parents[1] / "config/khurana2021.yaml")


def walk(tracker, frames=FRAMES):
    for n in range(frames):
        near, far, hidden = passing(n)
        yield tracker.update(people(near) if hidden else people(near, far), n / RATE), far, hidden


@pytest.mark.parametrize("config", [Config(), PAPER], ids=["default", "paper"])
def test_a_person_behind_another_is_reported_and_keeps_the_identity(config):
    for n, (tracks, far, hidden) in enumerate(walk(Tracker(config))):
        assert tracks.in_image
        if n > 10:
            assert tracks.ids.tolist() == [0, 1]
            assert tracks.occluded.tolist() == [hidden, False]
            assert tracks.hypotheses.shape == (2, 5, 4)
            np.testing.assert_array_equal(tracks.hypotheses[:, 0], tracks.boxes)
            np.testing.assert_allclose(tracks.boxes[0], far, atol=6)
            np.testing.assert_allclose(tracks.velocities[0], (4 * RATE, 0), atol=12)


SCREEN = [250.0, 150.0, 390.0, 450.0]


def vanishing(tracker, seconds, x=320):
    """Show a far person at x for a second and then no more, and a broad figure throughout."""
    for n in range(round((1 + seconds) * RATE)):
        found = people(SCREEN, person(x, 380, 120)) if n < RATE else people(SCREEN)
        tracks = tracker.update(found, n / RATE, cameras=[Camera.uncalibrated(640, 480)])
    return tracks


def test_a_covered_person_outlasts_memory_and_keeps_the_identity():
    tracker = Tracker()
    tracks = vanishing(tracker, 4)
    (identity,) = tracks.ids[tracks.occluded]
    tracks = tracker.update(people(SCREEN, person(320, 380, 120)), 5.0)
    assert tracks.ids[tracks.detection_indices == 1].tolist() == [identity]


@pytest.mark.parametrize(
    ("config", "x"),
    [(Config(max_hidden=3), 320), (Config(occlusion=False), 320), (Config(), 900)],
    ids=["max_hidden", "no occlusion", "outside the image"],
)
def test_a_missed_person_is_given_up(config, x):
    tracker = Tracker(config)
    assert len(vanishing(tracker, 3.5, x)) == len(tracker.table) == 1


@pytest.mark.parametrize(("x", "side"), [(260, 1), (380, -1)])
def test_hypotheses_lean_towards_the_cover(x, side):
    tracks = vanishing(Tracker(Config(min_hidden_existence=0)), 1.5, x)
    (centres,) = tracks.hypotheses[tracks.occluded][..., ::2].mean(2)
    assert len(set(centres)) == 5 and side * (centres.mean() - x) > 10


def test_all_places_at_once_get_the_networks_chances():
    network, rng = Profile.load().image_places, np.random.default_rng(0)
    inputs, possible = rng.normal(0.5, 1, (len(PLACE_INPUTS), 25)), rng.random(25) < 0.8
    packed = network.packed(PLACE_INPUTS).astype(np.float32)
    chances = place_chances(inputs.astype(np.float32), possible, packed)
    expected = expit(network.logits(inputs.T, PLACE_INPUTS)) * possible
    np.testing.assert_allclose(chances, expected, atol=1e-5)


def test_the_model_is_told_how_restless_the_camera_is():
    tracker, centre = Tracker(), np.array([320, 240])
    warp = np.column_stack([1.01 * np.eye(2), -0.01 * centre + (3, 4)])
    for n in range(10):
        tracker.update(people(person(300)), n / RATE, warp, cameras=[Camera.uncalibrated(640, 480)])
    told = dict(zip(LURKING_INPUTS, tracker.images.inputs[0], strict=True))
    assert np.expm1(told["log_pan"]) * 60 == pytest.approx(5 * RATE, rel=0.1)
    assert told["zoom"] ** 2 == pytest.approx(0.01 * RATE, rel=0.01)


def vanishing_film(x, stays):
    """Return what `vanishing` shows, labelled as if the person stayed where last seen, or left."""
    cameras, truths = [], []
    for n in range(6 * RATE):
        boxes = [SCREEN, person(x, 380, 120)]
        found = people(*boxes[: 1 + (n < RATE)])
        cameras.append(Camera.uncalibrated(640, 480, detections=found))
        count = 1 + (n < RATE or stays)
        scored, visibility = np.ones(count, bool), np.array([1.0, n < RATE])[:count]
        truths.append(
            Labelled(np.arange(count), np.array(boxes[:count]), scored, ~scored, visibility)
        )
    return Film(np.arange(len(cameras)) / RATE, cameras, truths)


def test_fitting_learns_where_people_stay_hidden():
    # Unlike in MOT17, they stay in the open, and leave behind the figure.
    films = [vanishing_film(x, stays=not 250 < x < 390) for x in (90, 110, 530, 310, 320, 330)]
    general = Profile.load()
    fitted = fit_hiding(films, Config(), general)
    for profile, reported in ((general, [False, True]), (fitted, [True, False])):
        found = [vanishing(Tracker(profile=profile), 2, x).occluded.any() for x in (100, 320)]
        assert found == reported
    assert fit_hiding(films[:1], Config(), general) is general


def test_a_profile_of_version_2_opens_and_finds_hidden_people(tmp_path):
    stored, general = Profile.load(Path(__file__).parent / "stored/profile_2.yaml"), Profile.load()
    assert stored.image_places is general.image_places and "reach" in stored.image_lurking.inputs
    assert vanishing(Tracker(profile=stored), 1).occluded.sum() == 1
    replace(stored, image_places=replace(general.image_places)).save(tmp_path / "profile.yaml")
    again = Profile.load(tmp_path / "profile.yaml")
    np.testing.assert_array_equal(again.image_lurking.weights, stored.image_lurking.weights)
    np.testing.assert_array_equal(again.image_places.weights, general.image_places.weights)


def test_offline_tracks_have_no_gaps():
    tracker = Tracker()
    hindsight, steps = Hindsight(tracker), list(walk(tracker))
    for tracks, (_, far, hidden) in zip(hindsight.tracks(), steps, strict=True):
        assert tracks.occluded.tolist() == [hidden, False]
        np.testing.assert_allclose(tracks.boxes[0], far, atol=3)


@pytest.mark.parametrize(
    ("behind", "reported", "kept"), [(5.0, True, True), (10.0, False, True), (30.0, False, False)]
)
def test_a_depth_image_reports_suppresses_or_deletes_a_forecast(behind, reported, kept):
    tracker = Tracker(PAPER)
    for n in range(12):
        depth, found = np.full((48, 64), 10.0), people(person(300))
        if n >= 10:
            depth[:], found = behind, people()
        tracks = tracker.update(
            found, n / RATE, cameras=[Camera.uncalibrated(640, 480, depth=depth)]
        )
    assert tracks.occluded.tolist() == [True] * reported
    assert len(tracker.table) == kept


def test_hypotheses_avoid_free_space():
    tracker = Tracker(PAPER)
    for n in range(35):
        depth, found = np.full((480, 640), 10.0), people(person(300))
        if n >= 10:
            depth[:, :290], depth[:, 290:], found = 30.0, 5.0, people()
        tracks = tracker.update(
            found, n / RATE, cameras=[Camera.uncalibrated(640, 480, depth=depth)]
        )
    centres = tracks.hypotheses[0, :, ::2].mean(1)
    assert centres.min() >= 289 and len(set(centres)) == 5


def near_on_the_right(image):
    return np.tile(np.where(np.arange(64) < 32, 20.0, 2.0), (48, 1))


def test_a_depth_model_is_a_function_or_an_onnx_file(tmp_path):
    from onnx import TensorProto, helper, save

    graph = helper.make_graph(
        [helper.make_node("ReduceMax", ["image"], ["inverse"], axes=[1], keepdims=0)],
        "brightness",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 24, 32])],
        [helper.make_tensor_value_info("inverse", TensorProto.FLOAT, [1, 24, 32])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    save(model, tmp_path / "depth.onnx")
    image = np.full((480, 640, 3), 150, np.uint8)
    image[:, 320:] = 250
    for name in (str(tmp_path / "depth.onnx"), "test_images:near_on_the_right"):
        viewer = Viewer(False, depth_model(Config(depth_model=name)))
        depth = viewer.complete(Camera.uncalibrated(640, 480, image=image)).depth
        assert depth[5, 0] > 2 * depth[5, -1] > 0
    for name, cause in (
        ("absent.onnx", "cannot load absent.onnx"),
        ("midas", "module:function"),
    ):
        with pytest.raises(MmmotError, match=cause):
            Pipeline(Config(detector="external", depth_model=name))


@pytest.mark.parametrize("source", ["warps", "images"])
def test_identities_hold_while_the_camera_jerks(source):
    rng, pipeline = np.random.default_rng(0), Pipeline(Config(detector="external"))
    scenery = cv2.resize(rng.integers(0, 256, (60, 120, 3), np.uint8), (960, 480))
    shifts = 100 + 28 * (np.arange(20) % 2)
    for n, shift in enumerate(shifts):
        found = people(*(person(x - shift, height=70) for x in (300, 330, 360)))
        view = (
            {"image": scenery[:, shift : shift + 640].copy()}
            if source == "images"
            else {"warp": [[1, 0, shifts[n - 1] - shift], [0, 1, 0]]}
        )
        camera = Camera.uncalibrated(640, 480, detections=found, **view)
        tracks = pipeline.process(Frame(n / RATE, cameras=(camera,)))
        if n > 2:
            assert tracks.detection_indices.tolist() == tracks.ids.tolist() == [0, 1, 2]
            assert np.abs(tracks.velocities).max() < 5


def test_cues_decide_in_the_image_too():
    class Prefer:
        reach = 10.0

        def __init__(self, row):
            self.row = row

        def costs(self, ids, rows, plain):
            return plain + np.where(rows == self.row, -3.0, 3.0)

        def remember(self, ids, rows):
            self.rows = dict(zip(ids, rows, strict=True))

    for row in (0, 1):
        tracker, cues = Tracker(), Prefer(row)
        tracker.update(people(person(300)), 0.0)
        tracker.update(people(person(290), person(310)), 0.05, cues=cues)
        assert cues.rows == {0: row, 1: 1 - row}


def test_changing_between_spaces_starts_afresh():
    tracker = Tracker()
    results = [
        tracker.update(found, n / 10)
        for n, found in enumerate([seen(car(0)), people(person(9))] * 2)
    ]
    assert [tracks.in_image for tracks in results] == [False, True] * 2
    assert tracker.table["id"].tolist() == [3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pose": np.eye(4)}, r"shape \(2, 3\)"),
        ({"pose": np.zeros((2, 3))}, "collapse"),
        ({"pose": [[1, 0, np.nan], [0, 1, 0]]}, "finite"),
        ({"cameras": [Camera.uncalibrated(9, 9)] * 2}, "one camera"),
        ({"cameras": [Camera.uncalibrated(9, 9, depth=np.ones(3))]}, r"\(H, W\)"),
    ],
)
def test_a_refused_image_loses_nothing(options, cause):
    tracker = Tracker()
    tracker.update(people(person(300)), 0.0)
    with pytest.raises(MmmotError, match=cause):
        tracker.update(people(person(300)), 0.05, **options)
    assert tracker.update(people(person(300)), 0.1).ids.tolist() == [0]


@given(st.integers(0, 999), st.sampled_from([1e-3, 0.04, 1.5]), st.sampled_from([1e-2, 1, 1e3]))
def test_any_boxes_give_finite_tracks_whatever_their_order(seed, period, scale):
    rng, trackers = np.random.default_rng(seed), (Tracker(), Tracker())
    corners, sides = rng.uniform(0, 300, (8, 2)), rng.uniform(1, 150, (8, 2))
    for n in range(12):
        corners += rng.normal(0, 5, corners.shape)
        boxes, scores = scale * np.hstack([corners, corners + sides]), rng.choice([0, 0.5, 1], 8)
        rows = np.flatnonzero(rng.random(8) < 0.8)
        first, second = (
            tracker.update(ImageDetections(boxes[own], scores[own], ["car"] * len(own)), n * period)
            for tracker, own in zip(trackers, (rows, rng.permutation(rows)), strict=True)
        )
        np.testing.assert_array_equal(first.boxes, second.boxes)
        assert np.isfinite(first.hypotheses).all() and len(set(first.ids)) == len(first)
        assert (first.boxes[:, 2:] > first.boxes[:, :2]).all()
        assert (np.linalg.eigvalsh(first.covariances) > 0).all()


def beside_somebody(box, score, label="pedestrian", usual=0.95):
    """Return the tracker's table after a further box has stayed near a known person."""
    tracker = Tracker()
    for n in range(30):
        count = 1 + (n >= 15)
        columns = [person(300), box], [usual, score], ["pedestrian", label]
        tracker.update(ImageDetections(*(own[:count] for own in columns)), n / RATE)
    return tracker.table


def test_a_weak_second_box_on_somebody_starts_no_track():
    assert len(beside_somebody(person(315), 0.6)) == 1


@pytest.mark.parametrize(
    "other",
    [
        (person(400), 0.6),
        (person(315), 0.95),
        (person(315), 0.6, "pedestrian", 0.6),
        (person(315), 0.6, "motorcycle"),
        (person(300, 400, 50), 0.7),
    ],
    ids=["apart", "sure", "from a modest detector", "of another kind", "far smaller"],
)
def test_any_other_box_does(other):
    assert len(beside_somebody(*other)) == 2


def test_a_confirmed_track_takes_a_box_before_a_doubtful_newcomer():
    tracker = Tracker()
    for n in range(15):
        tracker.update(people(person(300)), n / RATE)
    tracker.update(
        ImageDetections([person(300), person(345)], [0.95, 0.7], ["pedestrian"] * 2), 15 / RATE
    )
    assert tracker.table["confirmed"].tolist() == [1, 0]
    tracker.update(people(person(328)), 16 / RATE)
    assert tracker.table["row"].tolist() == [0, -1]


def test_people_need_even_odds_in_an_image_and_less_in_3d():
    tracker = Tracker()
    for found, least in ((people(person(300)), 0.5), (seen(car(9)), 0.4), (people(), 0.5)):
        tracker.update(found, 0.0)
        assert tracker.classes.table["min_existence"][
            tracker.classes["pedestrian"]
        ] == pytest.approx(least)
