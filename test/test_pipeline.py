"""The detector, the fusion and the tracker together."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from support.scenes import assert_similar_detections, car, seen, share_found

from mmmot_ros import Config, Frame, MmmotError, Pipeline
from mmmot_ros.cli.ahead import prepared
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.datasets.dataset import Step
from mmmot_ros.detection.coding import (
    apply_corrections,
    decode_boxes,
    encode_boxes,
    encode_corrections,
)
from mmmot_ros.detection.levelling import Ground
from mmmot_ros.detection.machine import CPU
from mmmot_ros.errors import InputError
from mmmot_ros.files import SHIPPED
from mmmot_ros.geometry.boxes import containing_box, transform_boxes
from mmmot_ros.geometry.poses import pose_from, transform_points
from mmmot_ros.messages.problems import Problems


@pytest.fixture(scope="module")
def real_frames(data):
    bag = BagFrames(data / "recordings/argoverse/bag", Config(), Problems(print))
    return [frame for _, frame in itertools.islice(bag, 4)]


def test_well_seen_objects_are_found_all_round_under_their_labels(pipeline, drive):
    frame, truth = drive[0]
    detections, _ = pipeline.detect(frame)
    points = np.bincount(
        containing_box(frame.points, truth.boxes, 0.1) + 1, minlength=len(truth.ids) + 1
    )[1:]
    clear = (points > 60) & (np.hypot(*truth.boxes[:, :2].T) < 45)
    assert (truth.boxes[clear, 0] < 0).sum() > 3 and len(set(truth.labels[clear])) >= 3
    nearest = np.linalg.norm(truth.boxes[clear, None, :2] - detections.boxes[:, :2], axis=2).argmin(
        1
    )
    assert np.median(np.abs(detections.boxes[nearest, :6] - truth.boxes[clear, :6])) < 0.1
    assert (np.array(detections.labels)[nearest] == truth.labels[clear]).mean() > 0.85


@pytest.mark.parametrize(
    ("angles", "lift", "told"),
    [((45, 0, 0), 1.0, True), ((180, 25, 0), -1.3, True), ((0, 8, -6), 0.5, False)],
)
def test_the_lidars_mounting_does_not_matter(pipeline, real_frames, angles, lift, told):
    frame = replace(real_frames[0], cameras=())
    mount = pose_from(
        np.array([0, 0, lift]), Rotation.from_euler("ZYX", angles, degrees=True).as_quat()
    )
    moved = Frame(
        0.0,
        transform_points(np.linalg.inv(mount), frame.points),
        mount=mount if told else np.eye(4),
    )
    clean, found = pipeline.detect(frame)[0], pipeline.detect(moved)[0]
    assert (clean.scores > 0.8).sum() > 10
    assert (
        share_found(
            clean.boxes[clean.scores > 0.8],
            transform_boxes(mount, found.boxes[found.scores > 0.5]),
            0.5,
        )
        > 0.9
    )


def test_boxes_keep_their_headings_through_a_tilted_sensors_frame():
    tilt = pose_from(np.array([0, 0, 2.0]), Rotation.from_euler("y", 25, degrees=True).as_quat())
    ground, flat = (
        Ground(tilt, np.zeros((4, 4), np.float32)),
        np.tile(car(9), (12, 1)).astype(float),
    )
    flat[:, 6] = np.linspace(-3, 3, 12)
    np.testing.assert_allclose(ground.flatten_boxes(ground.restore_boxes(flat)), flat, atol=1e-9)


def test_invalid_points_and_intensity_change_nothing(pipeline, drive):
    frame = drive[0][0]
    invalid = np.repeat(
        [[np.nan, 1, 1], [np.inf, 0, 0], [0, 0, 0], [3, 3, -np.inf], [1e30, 1e30, 0]], 500, axis=0
    )
    points = np.vstack([invalid, frame.points])
    dirty = replace(frame, points=np.column_stack([points, np.full(len(points), 3300)]))
    np.testing.assert_array_equal(pipeline.detect(dirty)[0].boxes, pipeline.detect(frame)[0].boxes)


@pytest.mark.parametrize(
    "points",
    [
        np.zeros((0, 3)),
        np.full((99, 3), np.nan),
        np.ones((500, 3)),
        np.linspace(-30, 30, 900)[:, None] * (1, 0, 0),
        np.random.default_rng(0).uniform(-40, 40, (50_000, 3)) * (0, 1, 1) + (5, 0, 0),
    ],
)
def test_degenerate_clouds_age_the_tracks(pipeline, drive, points):
    known = set(pipeline.process(drive[0][0]).ids)
    later = pipeline.process(Frame(1.0, points, pose=np.eye(4)))
    assert known and not known & set(later.ids[~later.occluded])


def test_our_own_vehicle_is_not_tracked(pipeline, drive):
    frame, truth = drive[0]
    owners = containing_box(frame.points, truth.boxes, 0.1)
    best = np.bincount(owners[(owners >= 0) & (truth.labels[owners] == "car")]).argmax()
    ourselves = frame.points[owners == best] - (*truth.boxes[best, :2], 0)
    boxes = pipeline.detect(replace(frame, points=np.vstack([frame.points, ourselves])))[0].boxes
    assert np.hypot(boxes[:, 0], boxes[:, 1]).min() > 1.5


def test_box_codes_invert():
    rng = np.random.default_rng(0)
    boxes, proposals = (
        rng.uniform((-9, -9, 0, 2, 1, 1, -3), (9, 9, 2, 3, 2, 2, 3), (40, 7)) for _ in range(2)
    )
    peaks, mirrors = rng.integers(0, (50, 50, 3), (40, 3)), rng.choice([-1.0, 1.0], (40, 2))
    first = decode_boxes(CPU, encode_boxes(boxes, peaks, np.array([-10, -8])), peaks, (-10.0, -8.0))
    second = apply_corrections(proposals, mirrors, *encode_corrections(proposals, mirrors, boxes))
    np.testing.assert_allclose([first[:, :6], second[:, :6]], [boxes[:, :6]] * 2)
    np.testing.assert_allclose(
        [np.cos(2 * (first - boxes)[:, 6]), np.cos((second - boxes)[:, 6])], 1
    )


def test_a_frames_own_detections_take_the_detectors_place(pipeline):
    assert pipeline.process(Frame(0.0, detections=seen(car(7)))).boxes[:, 0].tolist() == [7]
    with pytest.raises(MmmotError, match="needs points or detections"):
        pipeline.process(Frame(1.0))
    with pytest.raises(MmmotError, match=r"\(N, 3 or more\)"):
        pipeline.process(Frame(1.0, np.zeros((5, 2))))


def test_bad_model_files_are_named(tmp_path):
    (tmp_path / "cut").write_bytes((SHIPPED / "detector.safetensors").read_bytes()[:50_000])
    with pytest.raises(MmmotError, match=r"cannot load the detector model .*cut"):
        Pipeline(Config(detector_model=tmp_path / "cut"))
    with pytest.raises(MmmotError, match="is not a detector model"):
        Pipeline(Config(detector_model=SHIPPED / "fusion.safetensors"))


def test_the_shipped_models_stay_small():
    assert 0 < sum(file.stat().st_size for file in SHIPPED.iterdir()) < 15e6


def test_a_cpu_without_bfloat16_finds_the_same_objects(pipeline, drive, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False, raising=False)
    plain = Pipeline(Config(device="cpu"))
    assert plain.perception.finder.builtin.device.dtype == torch.float32
    assert_similar_detections(pipeline, plain, drive[0][0])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_an_absent_gpu_is_an_error():
    with pytest.raises(MmmotError, match="device is cuda, but torch"):
        Pipeline(Config(device="cuda"))


def test_the_simulated_detector_is_another_model_that_also_works(pipeline, drive):
    frame, truth = drive[0]
    other = Pipeline(Config(detector_model="simulated", association="mahalanobis"))
    found, _ = other.detect(frame)
    assert other.perception.finder.builtin.digest != pipeline.perception.finder.builtin.digest
    assert (found.scores > 0.7).sum() > 15
    assert share_found(found.boxes[found.scores > 0.7], truth.boxes, 1.0) > 0.9


@pytest.mark.parametrize("fault", ["reading", "detecting"])
def test_frames_that_are_detected_ahead_keep_their_order_up_to_a_fault(pipeline, drive, fault):
    frames, threads = [frame for frame, _ in drive[:6]], torch.get_num_threads()
    expected = [pipeline.process(frame) for frame in frames]

    def steps():
        yield from (Step(n, frame) for n, frame in enumerate(frames))
        if fault == "reading":
            raise InputError("cut off")
        yield from (Step(6, own) for own in (Frame(1.0, np.zeros((9, 2))), frames[0]))

    pipeline.restart()
    torch.set_num_threads(2)
    results = []
    try:
        with pytest.raises(InputError, match="cut off" if fault == "reading" else "points must be"):
            for step, found in prepared(steps(), pipeline.perception):
                assert found is not None
                results.append(pipeline.process(step.frame, found))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    for own, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(own.ids, wanted.ids)
        np.testing.assert_allclose(own.boxes, wanted.boxes, atol=0.05)
