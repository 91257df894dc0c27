"""Switcher-aware classification, TransMOT and DMAN."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy.special import expit
from support.commands import mmmot, refusal, scores
from support.figures import filmed, picture
from support.films import FRAMES, RATE, passing, people, person, write_challenge
from support.scenes import car, seen, share_found

from mmmot_ros import Camera, Config, Frame, MmmotError, Pipeline, Tracker
from mmmot_ros.association.attention import SpatialAttention
from mmmot_ros.association.correlation import (
    _PENALTY,
    _WANTED,
    CorrelationTracker,
    _responses,
    _spectra,
    solve,
)
from mmmot_ros.association.history import History
from mmmot_ros.association.looks import Onlooker
from mmmot_ros.association.model import METHODS, AssociationModel
from mmmot_ros.association.regrouping import regrouped
from mmmot_ros.association.siamese import SiameseTracker
from mmmot_ros.association.sight import Sight
from mmmot_ros.association.transmot import make_graphs
from mmmot_ros.datasets.mot.boxes import Labelled
from mmmot_ros.files import SHIPPED
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.networks.device import Device
from mmmot_ros.training.cues.boosting import fit_trees
from mmmot_ros.training.cues.imagined import ImaginedDetector
from mmmot_ros.training.cues.lessons import Step
from mmmot_ros.training.cues.train import _pairs

CONFIGS = Path(__file__).parents[1] / "config"


@pytest.fixture(scope="module", params=METHODS)
def cued(request):
    return Pipeline(Config.load(CONFIGS / f"{request.param}.yaml").updated({"device": "cpu"}))


def test_a_cue_prefers_the_box_that_looks_like_its_track(cued):
    """Two people vanish side by side, and come back where either could be."""
    cued.restart()
    for n in range(20):
        boxes = person(290), person(350)
        cued.process(filmed(n, boxes, boxes))
    for n in range(20, 32):
        cued.process(filmed(n, (), ()))
    ids, rows, cue = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), cued.association
    back, costs, described = (person(352), person(288)), [], []
    cue.listener = lambda ids, rows, values: described.append(values)
    for drawn in (back, back[::-1]):
        frame = filmed(32, drawn, back)
        cue.look(frame, frame.cameras[0].detections, cued.tracker)
        costs.append(cue.costs(ids, rows, np.zeros(4)))
    cue.listener, crossed = None, (1, -1, -1, 1)
    # The column in which each cue compares looks.
    column = {"switcher": 1, "transmot": 3, "dman": 2}[cued.config.association]
    assert (described[0] - described[1])[:, column] @ crossed > 0.5
    assert (costs[1] - costs[0]) @ crossed > 0.5


def test_a_cue_tracks_3d_boxes_with_and_without_a_camera(cued, drive):
    for cameras in (True, False):
        cued.restart()
        results = [
            cued.process(replace(frame, cameras=frame.cameras * cameras)) for frame, _ in drive[:6]
        ]
        truth = transform_boxes(drive[5][0].to_world, drive[5][1].boxes)
        assert len(results[-1]) > 10 and share_found(results[-1].boxes, truth, 1.5) > 0.85
        assert np.isin(results[2].ids, results[-1].ids).mean() > 0.85


def test_a_cue_survives_empty_late_and_imageless_frames(cued):
    cued.restart()
    frames = [filmed(n, [person(300)], [person(300)]) for n in (0, 1, 2, 2, 1, 3)]
    bare = Frame(0.2, cameras=(Camera.uncalibrated(0, 0, detections=people(person(300))),))
    edge = filmed(5, (), [person(300), [-50, -50, 0.5, 0.5], [630, 470, 9000, 9000]])
    for frame in (filmed(-1, (), ()), *frames, bare, edge):
        tracks = cued.process(frame)
    assert tracks.ids[0] == 0
    assert len(cued.process(Frame(0.3, detections=seen(car(7))))) == 1
    with pytest.raises(MmmotError, match="at most 1000 objects"):
        cued.process(Frame(0.4, detections=seen(*(car(9 * n) for n in range(1001)))))


@pytest.mark.parametrize("kind", ["siamese", "filter"])
def test_a_single_object_tracker_finds_its_target_where_it_moved(kind):
    networks, device = AssociationModel.load("").networks, Device(Config(device="cpu"))
    tracker = CorrelationTracker(True)
    if kind == "siamese":
        tracker = SiameseTracker(networks.appearance, networks.proposals, device)
    start, moved = np.array([person(300)]), np.array([person(318, 408)])
    sight, history = Sight(filmed(0, start, start)), History()
    history.add([0], [0], Onlooker(networks.appearance.prepared(device))(sight, start, np.ones(1)))
    tracker.learn([history[0]], sight, sight.of_boxes(start))
    found, score = tracker.follow([history[0]], Sight(filmed(1, moved, ())), sight.of_boxes(start))
    _, absent = tracker.follow([history[0]], Sight(filmed(1, (), ())), sight.of_boxes(start))
    assert rectangle_ious(found, moved) > 0.7 > rectangle_ious(start, moved)
    assert absent < score / 2


def test_the_filter_minimises_its_loss_and_the_cost_sensitive_one_fits_the_peak_better():
    box = np.array([person(300)])
    sight = Sight(filmed(0, box, box))
    samples, solved = _spectra(sight, sight.of_boxes(box))[:, None], {}
    for sensitive in (False, True):
        solved[sensitive] = torch.zeros(1, 9, 24, 16)
        for _ in range(60):
            solved[sensitive] = solve(solved[sensitive], samples, torch.ones(1, 1), sensitive)

    def slope(weights):
        weights = weights.clone().requires_grad_()
        misfit = (_responses(weights, samples) - _WANTED).square().sum()
        (misfit + (_PENALTY * weights**2).sum()).backward()
        return weights.grad.norm()

    assert slope(solved[False]) < 0.01 * slope(torch.zeros(1, 9, 24, 16))
    plain, sensitive = (_responses(solved[own], samples)[0, 0, 0, 0] for own in (False, True))
    assert 0.5 < plain < sensitive < 1.05


def test_a_followed_box_bridges_missed_detections():
    pipeline = Pipeline(Config(association="dman", bridging=True, device="cpu"))
    for n in range(22):
        box = person(200 + 3 * n + 6 * max(n - 19, 0))
        tracks = pipeline.process(filmed(n, [box], [box] * (n < 20)))
    assert len(pipeline.detections) == 1 and tracks.ids.tolist() == [0]
    assert rectangle_ious(pipeline.detections.boxes, np.array([box])) > 0.8


@pytest.mark.parametrize("still_there", [True, False])
def test_dman_carries_a_missed_track_only_while_it_sees_the_person(still_there):
    pipeline = Pipeline(Config(association="dman", device="cpu"))
    for n in range(32):
        box = person(200 + 3 * n - 6 * max(n - 19, 0))  # turns round as the detector loses it
        drawn = [person(500), box][: 1 + (still_there or n < 20)]
        tracks = pipeline.process(filmed(n, drawn, drawn[: 1 + (n < 20)]))
    assert len(pipeline.detections) == 1 + still_there
    assert (rectangle_ious(tracks.boxes, np.array([box])).max() > 0.5) == still_there
    assert tracks.detection_indices.max() == 0


@torch.inference_mode()
def test_the_transformer_assigns_tracks_and_sends_the_missing_one_to_the_sink():
    networks, history = AssociationModel.load("").networks, History()
    onlooker = Onlooker(networks.appearance.prepared(Device(Config(device="cpu"))))

    def looks(n, *boxes):
        return onlooker(Sight(filmed(n, boxes, boxes)), np.array(boxes), np.full(len(boxes), 0.95))

    for n in range(5):
        history.add([0, 1], [0, 1], looks(n, person(200 + n), person(400)))
    latest = looks(5, person(205), person(560, 300, 90))
    logits = networks.transformer.eval()(
        make_graphs(latest, np.arange(2), list(history.values()), 5, True)
    )
    assert logits[:, :2].argmax(0).tolist() == [0, 2]
    assert logits[0, 2] < 0 < logits[1, 2]  # the source claims the newcomer alone


def test_offline_pieces_are_split_and_merged_by_their_looks():
    tracker, frames, journal = Tracker(), [], []
    for n in range(60):
        frames.append(tracker.update(people(person(280), person(360)), n / RATE))
        journal.append((n / RATE, np.eye(2)[:: 1 if n < 30 else -1]))  # they changed places
    before, after = (regrouped(frames, journal)[n] for n in (20, 40))
    assert before.ids.tolist() == after.ids.tolist()[::-1] and len(set(after.ids)) == 2


def test_boosted_trees_learn_what_the_offsets_lack():
    rng = np.random.default_rng(0)
    values, offsets = rng.normal(size=(6000, 3)), rng.normal(size=6000)
    wanted = np.where(values[:, 0] * values[:, 1] > 0, 2.0, -2.0) + (values[:, 0] > 0)
    trees = fit_trees(values, 1.0 * (rng.random(6000) < expit(offsets + wanted)), offsets, 80, 3)
    assert np.abs(trees(values) - wanted).mean() < 0.45


def test_a_cue_does_not_undo_a_match_of_leftovers():
    class Doubtful:
        reach = 4.0

        def costs(self, ids, rows, plain):
            return plain + 4

        def remember(self, ids, rows):
            pass

    tracker = Tracker()
    for n in range(12):
        tracks = tracker.update(
            seen(car(10 + 1.6 * (n == 11))), n / 10, cues=Doubtful() if n == 11 else None
        )
    assert tracks.ids.tolist() == [0] and tracks.detection_indices.tolist() == [0]


@pytest.fixture(scope="module")
def challenge(tmp_path_factory):
    folder = write_challenge(tmp_path_factory.mktemp("challenge"))
    (folder / "img1").mkdir()
    for n in range(FRAMES):
        cv2.imwrite(str(folder / f"img1/{n + 1:06d}.jpg"), picture(*passing(n)[1::-1]))
    return folder


def test_each_part_trains_and_the_result_tracks(challenge, tmp_path):
    model, quick = tmp_path / "model", ("--steps", 6, "--half", "first", "--set", "device=cpu")
    mmmot("train", "appearance", challenge, *quick, "--start", "shipped", "--out", model)
    using = "--set", f"association_model={model}", "--out", tmp_path / "out"
    assert "run `mmmot train dman`" in refusal(
        "track", challenge, "--set", "association=dman", *using
    )
    for method in METHODS:
        mmmot("train", method, challenge, *quick, "--start", model, "--out", model)
    trained = AssociationModel.load(model)
    assert set(trained.trees) == set(trained.scales) == set(METHODS)
    assert trained.scales["switcher"][0] > 0
    mmmot("track", challenge, "--set", "association=switcher", "--offline", *using)
    assert scores(challenge, tmp_path / "out")["image boxes"]["pedestrian"]["IDF1"] > 65
    assert "but not without wings" in refusal(
        "train", "dman", challenge, "--without", "wings", "--out", model
    )


@pytest.mark.parametrize(("elsewhere", "truths"), [(0, []), (1, [1])])
def test_a_track_teaches_nothing_once_its_object_has_gone_on_in_another(elsewhere, truths):
    config = Config(association="transmot", detector="external", device="cpu")
    pipeline = Pipeline(config)
    seen_at = [(100, 0)] * 8 + [(500, elsewhere)] * 8 + [(100, 0)]
    frames = [filmed(n, [person(x)], [person(x)]) for n, (x, _) in enumerate(seen_at)]
    lesson = [
        Step(frame, frame.cameras[0].detections, np.array([identity]))
        for frame, (_, identity) in zip(frames, seen_at, strict=True)
    ]
    *_, last = _pairs(pipeline, pipeline.association, lesson)
    assert last[:, -1].tolist() == truths


def rewritten(path, tensors, **notes):
    notes |= {"kind": "association", "format_version": "2"}
    save_file(tensors, path, notes | {f"{own}_without": "" for own in METHODS})
    return path


def test_trees_that_point_outside_their_inputs_and_later_versions_are_refused(tmp_path):
    tensors = load_file(SHIPPED / "association.safetensors")
    with pytest.raises(MmmotError, match="has version 3"):
        AssociationModel.load(rewritten(tmp_path / "model", tensors, association_version="3"))
    tensors["dman_columns"][0] = 99
    with pytest.raises(MmmotError, match="the trees of dman"):
        AssociationModel.load(rewritten(tmp_path / "model", tensors, association_version="2"))


def test_a_file_of_version_1_keeps_its_embedding_and_survives_saving(tmp_path):
    tensors = load_file(SHIPPED / "association.safetensors")
    added = "_scale", "temporal.gain", "temporal.cosine.weight"
    old = {name: tensor for name, tensor in tensors.items() if not name.endswith(added)}
    AssociationModel.load(rewritten(tmp_path / "old", old)).save(tmp_path / "new")
    saved = load_file(tmp_path / "new")
    assert all(torch.equal(saved[name], tensor) for name, tensor in old.items())
    temporal = AssociationModel.load(tmp_path / "new").networks.attention.temporal
    assert temporal.gain == 1 and not temporal.cosine.weight.any()
    for method in METHODS:
        pipeline = Pipeline(
            Config(association=method, association_model=tmp_path / "old", device="cpu")
        )
        for n in range(5):
            tracks = pipeline.process(filmed(n, [person(300)], [person(300)]))
        assert tracks.ids.tolist() == [0] and not pipeline.association.onlooker.relative


@torch.no_grad()
def test_spatial_attention_weighs_the_similarities_as_the_paper_does():
    torch.manual_seed(0)
    network, which = SpatialAttention().eval(), np.array([1, 0, 1])
    network.theta.normal_(0, 0.2)
    tracks, found = torch.randn(2, 5, 64, 8, 4), torch.randn(3, 1, 64, 8, 4)
    unit = partial(torch.nn.functional.normalize, dim=-1)
    a, b = (unit(network.adapt(own.flatten(-2).mT)) for own in (tracks[which], found))
    attended = network(tracks, found, True, which)[1:]
    for ours, own, other in zip(attended, (a, b), (b, a), strict=True):
        weights = (own @ other.mT @ (8 * network.theta)).softmax(-1)
        torch.testing.assert_close(ours, 8 * unit((weights[..., None] * own).sum(-2)))


def test_an_imagined_detector_doubts_hidden_people_and_repeats_its_errors():
    boxes = np.array([person(100), person(300)], float)
    truth = Labelled(np.arange(2), boxes, np.ones(2, bool), np.zeros(2, bool), np.array([1, 0.1]))
    detector = ImaginedDetector(np.random.default_rng(0))
    found = [detector(truth, n / RATE) for n in range(900)]
    found = [own for own in found if len(own) == 2]
    clear, hidden = np.mean([own.scores for own in found], 0)
    assert clear > 0.85 and hidden < 0.6
    errors = np.array([own.boxes[:, 0] for own in found]) - boxes[:, 0]
    assert errors[:, 1].std() > 2 * errors[:, 0].std()
    assert np.corrcoef(errors[1:, 0], errors[:-1, 0])[0, 1] > 0.7
