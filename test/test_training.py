"""Training, for a few steps."""

import itertools

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.commands import mmmot, refusal

from mmmot_ros import Config, MmmotError, Pipeline
from mmmot_ros.datasets.labelled import labelled_cutouts
from mmmot_ros.detection.network import DetectorNetworks
from mmmot_ros.files import SHIPPED
from mmmot_ros.geometry.boxes import containing_box, footprints_overlap
from mmmot_ros.simulation.parking import make_parking
from mmmot_ros.training.detector import train as detector
from mmmot_ros.training.detector.batches import made_ahead, stacked
from mmmot_ros.training.detector.checkpoints import Checkpoint
from mmmot_ros.training.detector.losses import detector_losses
from mmmot_ros.training.detector.optimiser import Optimiser
from mmmot_ros.training.detector.train import make_sampler


def test_crops_keep_their_boxes_on_their_points_and_can_be_learned(drive):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    sampler = make_sampler(0, [iter(drive[:2])], [], places=1)
    crops = [sampler.draw(rng) for _ in range(4)]
    for crop in crops:
        inside = (np.abs(crop.boxes[:, :2] - crop.corner - 14.4) < 9).all(1)
        assert set(np.flatnonzero(inside)) <= set(
            containing_box(crop.cells.points, crop.boxes, 0.2)
        )
    networks, totals = DetectorNetworks(), []
    optimiser = Optimiser(networks, 30, rate=0.01, decay=0.0)
    for _ in range(30):
        losses = detector_losses(networks, stacked(crops), rng, torch.device("cpu"))
        totals.append(losses["heat"].item())
        optimiser.minimise(sum(losses.values()))
    assert totals[-1] < totals[0] / 3


def test_batches_are_the_same_with_any_count_of_workers():
    sampler = make_sampler(0, None, [], places=1)

    def draw(rng):
        return stacked([sampler.draw(rng) for _ in range(3)])

    alone, shared = (list(made_ahead(draw, [5], range(2, 5), workers)) for workers in (0, 2))
    assert not torch.equal(alone[0].heat, alone[1].heat)
    for ours, theirs in zip(alone, shared, strict=True):
        assert all(map(torch.equal, ours, theirs))


@pytest.mark.parametrize("seed", range(4))
def test_parked_vehicles_do_not_stand_in_each_other_or_in_the_way(seed):
    place = make_parking(np.random.default_rng(seed))
    boxes = [actor.box(0) for actor in place.actors if actor.label != "pedestrian"]
    path = np.array([10, place.ego_pose(0)[1, 3], 1, 24, 1.8, 1.5, 0])
    assert len(boxes) > 5
    assert not any(
        footprints_overlap(*two, 0.3) for two in itertools.combinations([path, *boxes], 2)
    )


def test_an_interrupted_training_resumes_to_the_same_model(tmp_path, monkeypatch):
    command = "train", "detector", "--steps", 4, "--set", "device=cpu", "--out"
    mmmot(*command, tmp_path / "whole")
    save = Checkpoint.save

    def save_and_stop(self):
        save(self)
        raise KeyboardInterrupt

    monkeypatch.setattr(detector, "CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    assert "interrupted" in refusal(*command, tmp_path / "resumed")
    assert "belongs to another run" in refusal(*command, tmp_path / "resumed", "--seed", 1)
    mmmot(*command, tmp_path / "resumed")
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "resumed"}
    whole, resumed = load_file(tmp_path / "whole"), load_file(tmp_path / "resumed")
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_fine_tuning_keeps_what_the_shipped_detector_knows(recording, drive, tmp_path, caplog):
    mmmot(
        "train", "detector", recording, "--steps", 3, "--start", "shipped", "--out", tmp_path / "d"
    )
    detections, _ = Pipeline(Config(detector_model=tmp_path / "d")).detect(drive[0][0])
    assert (detections.scores > 0.8).sum() > 15
    assert "uses the images alone" in caplog.text
    with pytest.raises(MmmotError, match="trained for another detector"):
        Pipeline(Config(detector_model=tmp_path / "d", fusion_model=SHIPPED / "fusion.safetensors"))


def test_fusion_trains_from_a_model_without_the_hub(recording, drive, tmp_path):
    start = "--start", "shipped"
    mmmot("train", "fusion", recording, "--steps", 8, *start, "--out", tmp_path / "f.safetensors")
    assert len(Pipeline(Config(fusion_model=tmp_path / "f.safetensors")).process(drive[0][0])) > 10
    assert "need camera images" in refusal(
        "train",
        "fusion",
        recording,
        "--steps",
        20,
        *start,
        "--set",
        "images=none",
        "--out",
        tmp_path / "g",
    )


def test_kittis_objects_are_cut_out_where_their_labels_are(data):
    for cutout in itertools.islice(labelled_cutouts(data / "kitti_object"), 50):
        assert (containing_box(cutout.points, cutout.box[None], 0.1) == 0).all()
