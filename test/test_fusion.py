"""What cameras add to birth and matching, and what faulty ones must not."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.ndimage import map_coordinates
from scipy.special import logit
from support.commands import mmmot
from support.scenes import assert_same

from mmmot_ros import Config, Detections, Frame, Pipeline
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.errors import InputError
from mmmot_ros.files import SHIPPED
from mmmot_ros.fusion.crops import roi_align
from mmmot_ros.fusion.model import FusionModel
from mmmot_ros.fusion.motion import guess_velocities
from mmmot_ros.fusion.network import FusionHeads, Sizes, paired
from mmmot_ros.fusion.regions import COVER, DIRECTIONS, VIEW_FEATURES, find_regions
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.messages.problems import Problems
from mmmot_ros.networks.perceptrons import on_arrays
from mmmot_ros.training.fusion.heads import margin_loss

ROOT = Path(__file__).parents[1]


def cars(*places, score=0.5):
    boxes = [(x, y, -1.1, 4.2, 1.8, 1.6, 0) for x, y in places]
    return Detections(boxes, [score] * len(boxes), ["car"] * len(boxes))


def gains(pipeline, frame):
    """Return the boxes, and the log odds that the cameras add to each."""
    alone, fused = pipeline.detect(replace(frame, cameras=()))[0], pipeline.detect(frame)[0]
    return alone.boxes, logit(fused.scores) - logit(alone.scores)


def test_the_camera_sways_only_what_it_shows_and_favours_real_objects(pipeline, drive):
    sways = []
    for frame, truth in drive:
        boxes, gain = gains(pipeline, frame)
        assert not gain[boxes[:, 0] < 0].any()
        real = np.linalg.norm(boxes[:, None, :2] - truth.boxes[:, :2], axis=2).min(1) < 1.5
        sways += list(gain[real & (gain != 0)])
    assert len(sways) > 50 and np.mean(sways) > 1 and np.abs(sways).max() <= 2.5 + 1e-6


@pytest.mark.parametrize("with_cloud", [True, False])
def test_outside_boxes_are_fused_with_whatever_sensors_there_are(drive, with_cloud):
    frame, truth = drive[0]
    visible = find_regions(
        frame.cameras, Detections(truth.boxes, np.ones(len(truth.ids)), truth.labels), frame.mount
    )
    clear = visible.rows[(visible.views[:, COVER] < 0.1) & (truth.labels[visible.rows] == "car")]
    real = truth.boxes[clear[np.argsort(truth.boxes[clear, 0])[:2]]]
    ghost = cars((7, 0)).boxes + np.array([0, 0, 2.2, 0, 0, 0, 0])
    given = Detections(np.vstack([real, ghost]), [0.5] * 3, ["car"] * 3, np.ones((3, 2)))
    outside = replace(frame, detections=given, points=frame.points if with_cloud else None)
    fused, cues = Pipeline(Config(detector="external", device="cpu")).detect(outside)
    assert fused.scores[:2].min() > 0.5 > fused.scores[2]
    assert cues is not None and (fused.boxes == given.boxes).all() and (fused.velocities == 1).all()


FAULTS = {
    "black": lambda camera, first: replace(camera, image=np.zeros_like(camera.image)),
    "frozen": lambda camera, first: replace(camera, image=first.image),
    "askew": lambda camera, first: replace(
        camera, extrinsic=camera.extrinsic @ planar_pose(0, 0, 2.5, 0.1)
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_camera_soon_has_no_say(pipeline, drive, fault):
    first, sways = drive[0][0].cameras[0], []
    for frame, _ in drive:
        faulty = replace(frame, cameras=(FAULTS[fault](frame.cameras[0], first),))
        sways.append(np.abs(gains(pipeline, faulty)[1]).max())
    assert not np.any(sways[0 if fault == "black" else 4 :])


def test_a_black_camera_is_as_good_as_none(pipeline, drive):
    results, frames = [], [frame for frame, _ in drive[:4]]
    for cameras in ((FAULTS["black"](frames[0].cameras[0], None),), ()):
        pipeline.restart()
        results.append([pipeline.process(replace(frame, cameras=cameras)) for frame in frames])
    assert_same(*results, tolerance=0)


def test_the_feature_distance_is_smaller_for_the_same_object(pipeline, drive):
    before = pipeline.process(drive[0][0])
    detections, cues = pipeline.detect(replace(drive[1][0], pose=None))  # so that it counts fully
    tracks, rows = np.indices((len(before), len(detections))).reshape(2, -1)
    places = transform_boxes(drive[1][0].to_world, detections.boxes)
    same = np.hypot(*(before.boxes[tracks, :2] - places[rows, :2]).T) < 1.0
    costs = cues.costs(before.ids[tracks], rows, np.full(len(rows), 5.0))
    assert np.median(costs[same]) < 4 and np.median(costs[~same]) > 5
    assert np.abs(costs - 5).max() <= cues.reach
    assert cues.costs(np.array([10**6]), np.array([0]), np.array([5.0])) == 5  # an unknown track


def test_roi_align_averages_bilinear_samples():
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (50, 400, 3), np.uint8)[:, ::2]
    rectangles = rng.uniform((-30, -10, -30, -10), (230, 60, 230, 60), (40, 4))
    for crop, (left, top, right, bottom) in zip(
        roi_align(image, rectangles, (5, 3)), rectangles, strict=True
    ):
        rows, columns = np.linspace(top, bottom, 13)[1::2], np.linspace(left, right, 21)[1::2]
        places = np.meshgrid(rows, columns, range(3), indexing="ij")
        samples = map_coordinates(image.astype(float), places, order=1, mode="nearest")
        np.testing.assert_allclose(crop, samples.reshape(3, 2, 5, 2, 3).mean((1, 3)), atol=1.6)


@pytest.mark.parametrize("image", [np.eye(250, 800, dtype="u1"), np.ones((250, 800, 3))])
def test_an_image_of_another_type_is_refused_by_name(pipeline, drive, image):
    frame = drive[0][0]
    with pytest.raises(InputError, match=r"an image must be .* uint8, not \(250, 800"):
        pipeline.process(replace(frame, cameras=(replace(frame.cameras[0], image=image),)))


def test_each_box_goes_to_the_camera_that_shows_it(drive):
    frame = drive[0][0]
    front = replace(
        frame.cameras[0], image=np.random.default_rng(0).integers(0, 256, (250, 800, 3), np.uint8)
    )
    rear = replace(front, name="rear", extrinsic=front.extrinsic @ planar_pose(0, 0, 0, np.pi))
    regions = find_regions(
        [front, rear], cars((10, 0), (25, 0), (-12, 1), (0, 20), score=1), frame.mount
    )
    assert regions.rows.tolist() == [0, 1, 2] and regions.cameras.tolist() == [0, 0, 1]
    assert regions.views[:, :DIRECTIONS].argmax(1).tolist() == [0, 0, 3]
    assert regions.views[[0, 2], COVER].max() == 0 and regions.views[1, COVER] > 0.6


def test_a_late_image_is_cut_where_the_object_has_got_to(pipeline, drive):
    (camera,), pose = drive[0][0].cameras, planar_pose(5, 3, 0, 1.0)
    for step in range(10):
        tracks = pipeline.process(
            Frame(step / 10, pose=pose, detections=cars((15, step * 0.5 - 5), score=0.95))
        )
    frame = Frame(1.0, None, (replace(camera, delay=0.2),), pose=pose)
    velocities = guess_velocities(cars((15, 0), (40, 9)), frame, tracks, 0.9)
    np.testing.assert_allclose(velocities, [[0, 5, 0], [0, 0, 0]], atol=0.6)
    late = find_regions(frame.cameras, cars((15, 0)), frame.mount, np.array([[0, 5.0, 0]]))
    np.testing.assert_allclose(
        late.rectangles, find_regions([camera], cars((15, 1)), frame.mount).rectangles
    )


def test_the_margin_loss_is_the_papers():
    same, different = torch.tensor([-5.0, -1.0]), torch.tensor([2.0])
    assert margin_loss(same, different) == (0 + 3) / 2 + (0 + 2) / 2 + 1


@torch.inference_mode()
def test_a_model_of_version_1_gives_what_it_gave(drive, tmp_path):
    shipped = load_file(SHIPPED / "fusion.safetensors")
    tensors = {name: tensor for name, tensor in shipped.items() if name.startswith("images.")}
    tensors |= load_file(ROOT / "test/stored/fusion_heads_1.safetensors")
    notes = {"kind": "fusion", "format_version": "1", "detector": "9c130adf0517f119"}
    save_file(tensors, tmp_path / "old", notes)
    pipeline = Pipeline(Config(fusion_model=tmp_path / "old", device="cpu"))
    assert pipeline.perception.finder.digest == notes["detector"]
    assert len(pipeline.process(drive[0][0])) > 10
    heads = FusionModel.load(tmp_path / "old").heads
    bev, images = (
        torch.arange(864.0).view(2, -1).sin().abs(),
        torch.arange(512.0).view(2, -1).cos().abs(),
    )
    fused = heads.fuser.of_lidar(2, torch.arange(2), bev)
    fused += heads.fuser.of_camera(images, torch.ones(2, VIEW_FEATURES))
    np.testing.assert_allclose(heads.birth(fused, torch.ones(2)), [-0.8320, -2.5661], atol=1e-4)
    np.testing.assert_allclose(heads.correction(paired(fused[:1], fused[1:])), -0.1777, atol=1e-4)


def test_the_papers_settings_train_its_sizes_and_track(recording, drive, tmp_path, monkeypatch):
    images = FusionModel.load("").images
    monkeypatch.setattr("mmmot_ros.training.fusion.train.pretrained_images", lambda: images)
    paper = ROOT / "config/chiu2021.yaml"
    mmmot("train", "fusion", recording, "--config", paper, "--steps", 9, "--out", tmp_path / "f")
    model = FusionModel.load(tmp_path / "f")
    assert model.whole_images and model.heads.sizes[1:] == (4608, 1536, 256, 128)
    pipeline = Pipeline(Config.load(paper).updated({"fusion_model": tmp_path / "f"}))
    tracks = pipeline.process(drive[0][0])
    assert 0 < len(tracks) == (pipeline.detections.scores >= 0.5).sum()


def test_kittis_sensors_join_outside_boxes_when_they_are_named(data):
    root = data / "kitti_tracking"
    for config in (Config(), Config(points="velodyne", images="image_02")):
        dataset = open_dataset(root / "training", config, Problems(print), [0], root / "pointrcnn")
        frame = next(dataset.steps("0000")).frame
        assert len(frame.detections)
        assert (frame.points is not None) == len(frame.cameras) == len(config.points)


def test_the_surest_and_the_most_doubtful_boxes_get_the_crops(drive):
    frame, scores = drive[0][0], [0.99, 0.98, 0.97, 0.96, 0.55, 0.2, 0.4, 0.01]
    noise = np.random.default_rng(0).integers(0, 256, (250, 800, 3), np.uint8)
    row = Detections(cars(*((20, y) for y in range(8))).boxes, scores, ["car"] * 8)
    cameras = [replace(frame.cameras[0], image=noise)]
    assert find_regions(cameras, row, frame.mount, None, 0.05, 5).rows.tolist() == [0, 1, 2, 4, 6]


@pytest.mark.parametrize("count", [0, 1, 4, 7, 33])
@torch.no_grad()
def test_the_heads_give_on_arrays_what_they_give_on_tensors(count):
    rng = np.random.default_rng(count)
    torch.manual_seed(count)
    heads = FusionHeads(Sizes(37, 11, 13, 9, 10)).eval()
    for weight in heads.parameters():
        weight.normal_(0, 0.3)
    bev, images, views = (
        rng.normal(2, 3, (count, width)).astype("f4") for width in (37, 256, VIEW_FEATURES)
    )
    inputs, results = (np.arange(count)[::2], bev[::2], images, views, bev[:, 0]), []
    for own, convert in ((heads, torch.from_numpy), (on_arrays(heads), np.asarray)):
        rows, bev, images, views, vehicle = map(convert, inputs)
        fused = own.fuser.of_lidar(count, rows, bev) + own.fuser.of_camera(images, views)
        results.append((fused, own.birth(fused, vehicle), own.correction(paired(fused, fused / 3))))
    for expected, found in zip(*results, strict=True):
        assert isinstance(found, np.ndarray)
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
