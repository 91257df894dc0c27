"""MOTChallenge folders in and out."""

import shutil

import numpy as np
import pytest
from support.commands import attempt, mmmot, refusal, scores
from support.films import FRAMES, write_challenge

from mmmot_ros.datasets.mot.boxes import Labelled
from mmmot_ros.evaluation.challenge import count_sets
from mmmot_ros.evaluation.top_k import TopK
from mmmot_ros.tracking.profile import Profile


@pytest.fixture
def folder(tmp_path):
    return write_challenge(tmp_path / "set")


def tracked(path, out, *options):
    mmmot("track", path, *options, "--out", out)
    return (out / "walk-07.txt").read_text()


def test_a_sequence_is_tracked_without_its_labels_and_scored(folder, tmp_path):
    (folder / "gt").rename(tmp_path / "gt")
    result = tracked(folder, tmp_path / "out")
    assert result == tracked(folder.parent, tmp_path / "out", "--sequences", "7")
    (tmp_path / "gt").rename(folder / "gt")
    report = scores(folder.parent, tmp_path / "out")
    assert report["image boxes"]["pedestrian"]["IDF1"] > 95
    assert report["F1"]["occluded"]["Top-5"] > 95


def test_a_sequence_without_images_can_be_filmed(folder, tmp_path):
    tracked(folder, tmp_path / "out", "--video", "--offline")
    assert (tmp_path / "out/tracks.mp4").stat().st_size > 1000


def test_the_halves_meet(folder, tmp_path):
    first, second = (
        tracked(folder, tmp_path, "--half", half).split() for half in ("first", "second")
    )
    assert first[-1].startswith(f"{FRAMES // 2 + 1},") and second[0].startswith(
        f"{FRAMES // 2 + 2},"
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace(",", "\t"),
        lambda text: "Frame,Id,Left,Top,Width,Height,Score,X,Y,Z\n" + text,
        lambda text: "".join(reversed(text.replace(",-1,-1,-1", "").splitlines(True))),
    ],
)
def test_detections_as_people_save_them_give_the_same_tracks(folder, tmp_path, saved):
    other = tmp_path / "saved.txt"
    other.write_bytes(saved((folder / "det/det.txt").read_text()).encode())
    assert tracked(folder, tmp_path / "a", "--detections", other) == tracked(folder, tmp_path / "b")


def test_without_a_seqinfo_the_rate_is_assumed_and_said(folder, tmp_path):
    (folder / "seqinfo.ini").unlink()
    code, _, warnings = attempt("track", folder, "--out", tmp_path / "out")
    assert code == 0 and "taking 25 Hz" in warnings[0]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("det/det.txt", "0,-1,1,1,9,9,1\n", "line 1: value 1, '0', is not a whole number in 1..80"),
        ("det/det.txt", "1,-1,1,1,-9,9,1\n", "width and height must be above 0"),
        ("seqinfo.ini", "frameRate=fast\n", "frameRate must be above 0"),
        ("warps.txt", "0 1 0 0 0 1 0\n", "no warp for frame 1"),
        ("warps.txt", "0 0 0 0 0 0 0\n", "mirrors or collapses"),
    ],
)
def test_bad_files_are_refused_by_name(folder, tmp_path, name, text, cause):
    (folder / name).write_text(text)
    poses = ("--poses", folder / name) if name == "warps.txt" else ()
    assert cause in refusal("track", folder, *poses, "--out", tmp_path / "out")


def test_results_never_replace_the_detections(folder, tmp_path):
    shutil.copy(folder / "det/det.txt", tmp_path / "walk-07.txt")
    assert "overwrite" in refusal("track", folder, "--detections", tmp_path, "--out", tmp_path)


def test_fitting_finds_a_detectors_bias(folder, tmp_path):
    rows = np.loadtxt(folder / "det/det.txt", delimiter=",")
    rows[:, 3] += 0.1 * rows[:, 5]
    np.savetxt(folder / "det/det.txt", rows, "%g", ",")
    mmmot("fit", folder, "--out", tmp_path / "profile.yaml")
    assert Profile.load(tmp_path / "profile.yaml").image_noise["bias"][1] == pytest.approx(
        0.1, abs=0.01
    )
    accuracy = []
    for options in ((), ("--profile", tmp_path / "profile.yaml")):
        tracked(folder, tmp_path / "out", *options)
        accuracy.append(scores(folder, tmp_path / "out")["image boxes"]["pedestrian"]["LocA"])
    assert accuracy[1] > accuracy[0] + 5


def test_top_k_f1_follows_its_definition():
    def boxes(*lefts):
        return np.array([[left, 0, left + 10, 20] for left in lefts], float)

    # Visible, occluded, occluded and missed, and a distractor.
    scored = np.array([True, True, True, False])
    truth = Labelled(np.arange(4), boxes(0, 100, 200, 300), scored, ~scored, np.array([1, 0, 0, 1]))
    tally = TopK()
    count_sets(tally, truth, np.array([1, 2, 3, 4, 2]), boxes(0, 80, 300, 400, 101))
    assert tally.scores() == {
        "all": {"Top-1": 33.33, "Top-5": 66.67, "labels": 3},
        "occluded": {"Top-1": 0.0, "Top-5": 50.0, "labels": 2},
    }


def test_hidden_people_are_found_in_mot17(data, tmp_path):
    root = data / "MOT17"
    options = "--poses", root / "camera_motion", "--set", "images=none", "--out", tmp_path
    mmmot("track", root, *options)
    assert scores(root, tmp_path)["F1"]["occluded"]["Top-5"] >= 41


def test_scores_agree_with_trackevals_own_reader(data, tmp_path):
    import trackeval

    from mmmot_ros.evaluation.metrics import score_sequences

    root, name = data / "MOT17/train", "MOT17-09-FRCNN"
    mmmot("track", root / name, "--set", "images=none", "--out", tmp_path / "ours")
    options = {"GT_FOLDER": root, "TRACKERS_FOLDER": tmp_path, "SEQ_INFO": {name: 525}}
    reader = trackeval.datasets.MotChallenge2DBox(
        {**options, "SKIP_SPLIT_FOL": True, "TRACKER_SUB_FOLDER": "", "PRINT_CONFIG": False}
    )
    theirs = reader.get_preprocessed_seq_data(reader.get_raw_seq_data("ours", name), "pedestrian")
    ours = scores(root, tmp_path / "ours")["image boxes"]["pedestrian"]
    assert ours == score_sequences({name: theirs})


def test_the_measured_camera_motion_agrees_with_the_published(data):
    from mmmot_ros import Config
    from mmmot_ros.datasets.opening import open_dataset
    from mmmot_ros.messages.problems import Problems
    from mmmot_ros.viewing.viewer import Viewer

    root, viewer, errors = data / "MOT17", Viewer(True), []
    given, plain = (
        open_dataset(root, Config(), Problems(print), [11], None, warps).steps("MOT17-11-FRCNN")
        for warps in (root / "camera_motion", None)
    )
    for _, theirs, ours in zip(range(30), given, plain, strict=False):
        if (warp := viewer.complete(ours.frame.cameras[0]).warp) is not None:
            errors.append(np.hypot(*((warp - theirs.frame.cameras[0].warp) @ (960, 540, 1))))
    assert len(errors) == 29 and np.median(errors) < 1
