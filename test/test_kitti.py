"""KITTI's files: reading in every layout and spelling, tracking, fitting and scoring."""

import re

import numpy as np
import pytest
from support.commands import attempt, mmmot, refusal, scores
from support.kitti import FRAMES, write_kitti

from mmmot_ros.datasets.kitti.calibration import read_rig
from mmmot_ros.datasets.kitti.labels import read_tracking_labels
from mmmot_ros.datasets.kitti.sensors import read_poses
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.tracking.profile import Profile


@pytest.fixture
def kitti(tmp_path):
    return write_kitti(tmp_path)


def inputs(root, layout="by_sequence"):
    return root / "training", "--detections", root / layout, "--poses", root / "poses"


def tracked(root, layout="by_sequence", *options):
    mmmot("track", *inputs(root, layout), "--out", root / "out", *options)
    return (root / "out/0000.txt").read_text()


def test_every_layout_gives_the_same_tracks(kitti):
    results = {
        tracked(kitti, layout)
        for layout in ("by_class", "by_class/Car", "by_sequence", "as_results", "by_frame")
    }
    assert len(results) == 1
    assert len(results.pop().splitlines()) == 4 * FRAMES


def test_tracking_beats_the_detections_and_offline_beats_online(kitti):
    errors = []
    for options in ((), ("--offline",)):
        tracked(kitti, "by_sequence", *options)
        report = scores(kitti / "training", kitti / "out")
        assert report["image boxes"]["car"]["HOTA"] > 90
        assert report["image boxes"]["car"]["IDF1"] == 100
        errors.append(2 * (1 - report["ground plane"]["vehicle"]["LocA"] / 100))
    assert errors[1] < errors[0] < 0.12  # the detections' mean error


def test_tracking_never_reads_labels(kitti):
    expected = tracked(kitti)
    (kitti / "training/label_02/0000.txt").write_text("broken")
    assert tracked(kitti) == expected


def test_fit_recovers_a_detectors_noise_and_bias(tmp_path):
    kitti = write_kitti(tmp_path, error=0.3, too_long=0.5)
    assert "fitted for: car" in mmmot("fit", *inputs(kitti), "--out", kitti / "p.yaml")
    car = Profile.load(kitti / "p.yaml").of("car")
    typical = car["error"] * np.exp(-car["error_slope"] * (car["calibration"] @ (6, 1)))
    assert typical[:2] == pytest.approx([0.3, 0.03], rel=0.25)
    assert car["bias"][3] == pytest.approx(0.5, abs=0.02)
    last = tracked(kitti, "by_sequence", "--profile", kitti / "p.yaml").splitlines()[-1]
    assert float(last.split()[12]) == pytest.approx(4.2, abs=0.05)


def separated(separator):
    return lambda text: re.sub("[ ,]", separator, text)


SPELLINGS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", " \n\n") + ",,,\n",
    "upper case": str.upper,
    "lower case": str.lower,
    "tabs": separated("\t"),
    "spaces": separated("  "),
    "commas": separated(", "),
    "decimal commas": lambda text: separated(";")(text).replace(".", ","),
    "spreadsheet": lambda text: "sep=;\nRun 7, in rain;;;;;\n;;;;;\n" + separated(";")(text),
    "typeset minus": lambda text: text.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files_as_people_save_them_give_the_same_result(kitti, spelling):
    expected = tracked(kitti), scores(kitti / "training", kitti / "out")
    for file in kitti.glob("**/*.txt"):
        file.write_bytes(SPELLINGS[spelling](file.read_text()).encode())
    assert scores(kitti / "training", kitti / "out") == expected[1]
    assert tracked(kitti) == tracked(kitti, "by_class") == expected[0]


def test_the_official_spelling_of_calibration_keys_is_read(kitti):
    expected, file = tracked(kitti), kitti / "training/calib/0000.txt"
    file.write_text(
        file.read_text().replace("R0_rect:", "R_rect").replace("Tr_velo_to_cam:", "Tr_velo_cam")
    )
    assert tracked(kitti) == expected


@pytest.mark.parametrize(
    ("file", "line", "cause"),
    [
        ("by_sequence/0000.txt", "0 Car 1 2", "expected 15 or 17 or 18 values, found 4"),
        (
            "by_sequence/0000.txt",
            "0 Car -1 -1 0 0 0 9 9 1 1 one 1 1 9 0 2",
            "value 12, 'one', is not a finite number",
        ),
        ("by_sequence/0000.txt", "0 Car -1 -1 0 0 0 9 9 1 1 0 1 1 9 0 2", "must be above 0"),
        ("by_sequence/0000.txt", "-3 Car -1 -1 0 0 0 9 9 1 1 1 1 1 9 0 2", "not a whole number"),
        (
            "by_sequence/0000.txt",
            "0 Car -1 -1 0 0 0 9 9 1 1 1 1 1 9 0 87",
            "neither a probability nor a logit",
        ),
        ("by_sequence/0000.txt", "0 10 10 50 50 0.9", "image boxes"),
        ("poses/0000.txt", "0 0 0 0 0 0 0 0 0 0 0 0", "not a rotation"),
        ("training/calib/0000.txt", "R0_rect: 1 0", "expected 10 values"),
    ],
)
def test_a_malformed_file_is_reported_with_its_name_and_line(kitti, file, line, cause):
    lines = (kitti / file).read_text().splitlines()
    (kitti / file).write_text("\n".join([lines[0], line, *lines[2:]]))
    message = refusal("track", *inputs(kitti), "--out", kitti / "out")
    assert f"{file}, line 2: " in message and cause in message


@pytest.mark.parametrize("line", [1, 4 * FRAMES])
def test_garbage_at_either_end_is_reported_at_its_own_line(kitti, line):
    file = kitti / "by_class/Car/0000.txt"
    lines = file.read_text().splitlines()
    lines[line - 1] = "out of memory"
    file.write_text("\n".join(lines))
    assert f"line {line}: expected" in refusal(
        "track", *inputs(kitti, "by_class"), "--out", kitti / "out"
    )


def test_missing_things_are_named(kitti):
    out = "--out", kitti / "out"
    assert "no sequence 7" in refusal("track", *inputs(kitti), "--sequences", "7", *out)
    assert "as --detections" in refusal("track", kitti / "by_sequence", *out)
    assert "give --detections" in refusal("track", kitti / "training", *out)
    assert "overwrite the input" in refusal("track", *inputs(kitti), "--out", kitti / "by_sequence")
    assert "overwrite the input" in refusal(
        "track", *inputs(kitti), "--out", kitti / "training/label_02"
    )
    code, _, (warning,) = attempt("track", kitti, "--detections", kitti / "by_class", *out)
    assert code == 0 and "give --poses" in warning


@pytest.mark.parametrize("folder", ["training/oxts", "poses"])
def test_parked_cars_stand_still_under_either_kind_of_pose(data, folder):
    root = data / "kitti_tracking"
    rig = read_rig(root / "training/calib/0000.txt")
    poses = read_poses(root / folder / "0000.txt", rig)
    truths = read_tracking_labels(root / "training/label_02/0000.txt", rig)
    first, last = (
        dict(zip(truths[n].ids, transform_boxes(poses[n], truths[n].boxes), strict=True))
        for n in (130, 150)
    )
    assert np.linalg.norm(poses[150, :3, 3] - poses[130, :3, 3]) > 8
    assert (
        np.median([np.linalg.norm((first[i] - last[i])[:2]) for i in set(first) & set(last)]) < 0.5
    )


def test_files_of_detections_alone_are_tracked(data, tmp_path):
    file = data / "nuscenes/centerpoint/scene-0003.txt"
    mmmot("track", data / "nuscenes", "--detections", file, "--out", tmp_path)
    rows = [line.split() for line in (tmp_path / "scene-0003.txt").read_text().splitlines()]
    assert {"Car", "Pedestrian"} <= {row[2] for row in rows}
    assert len(rows) > 8 * len({row[1] for row in rows})
