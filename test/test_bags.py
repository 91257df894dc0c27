"""`mmmot track`, `eval` and `demo` on bags."""

import csv
import json
import shutil

import av
import numpy as np
import pytest
from support.bags import detection_message, objects_message, read_messages, write_messages
from support.commands import attempt, mmmot, mmmot_without, refusal, rows, scores
from support.scenes import car

from mmmot_ros.files import staging
from mmmot_ros.geometry.poses import planar_pose, quaternion_of
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.pipeline import Pipeline
from mmmot_ros.simulation.drive import transforms


def boxes_bag(path, build=detection_message, **options):
    """We drive at 5 m/s, in UTM, behind a car that does 10."""
    records = []
    for n in range(20):
        stamp = (100 + n) * SECOND // 10
        records.append(
            ("/tf", stamp, transforms(stamp, "odom", base_link=planar_pose(5e5 + n / 2, 4e6, 0, 0)))
        )
        records.append(("/boxes", stamp, build(stamp, "base_link", [car(10 + n / 2)], **options)))
    return write_messages(path, records)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_demo_writes_a_bag_tracks_a_video_and_scores(tmp_path):
    printed = mmmot("demo", "--frames", 8, "--out", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "bag",
        "hypotheses.csv",
        "labels.csv",
        "tracks",
        "tracks.csv",
        "tracks.mp4",
        "scores.json",
    }
    report = json.loads((tmp_path / "scores.json").read_text())
    assert report == scores(tmp_path, tmp_path)
    assert report["ground plane"]["vehicle"]["HOTA"] > 75 and "HOTA" in printed
    with av.open(str(tmp_path / "tracks.mp4")) as video:
        assert [frame.time for frame in video.decode(video=0)] == pytest.approx(np.arange(8) / 10)


def test_results_agree_in_every_frame_and_form_without_ros(recording, tmp_path):
    assert "12/12" in mmmot_without("rclpy", "track", recording / "bag", "--out", tmp_path / "a")
    mmmot("track", recording, "--set", "output_frame=lidar", "--out", tmp_path / "b")
    (first,), (second,) = (
        scores(recording, tmp_path / "a").values(),
        scores(recording / "bag", tmp_path / "b/tracks.csv").values(),
    )
    assert first["vehicle"] == pytest.approx(second["vehicle"], abs=0.05)

    table = rows(tmp_path / "a")
    assert (
        ",".join(table[0])
        == "frame,stamp,id,label,score,x,y,z,length,width,height,yaw,vx,vy,vz,occluded"
    )
    assert {row["frame"] for row in table} == set(map(str, range(12)))
    messages = [
        message
        for topic, _, message in read_messages(tmp_path / "a/tracks")
        if topic == "/mmmot/tracks"
    ]
    assert [d.id for message in messages for d in message.detections] == [
        row["id"] for row in table
    ]


@pytest.mark.parametrize("build", [detection_message, objects_message])
@pytest.mark.parametrize(
    "options", [(), ("--detections", "/boxes"), ("--set", "detections=boxes", "--offline")]
)
def test_recorded_detections_are_tracked_over_the_ground(tmp_path, build, options):
    mmmot("track", boxes_bag(tmp_path / "bag", build), *options, "--out", tmp_path / "out")
    table = rows(tmp_path / "out")
    assert [row["id"] for row in table] == ["0"] * 20
    assert [float(table[-1][name]) for name in ("x", "y", "vx")] == pytest.approx(
        [5e5 + 29, 4e6, 10], abs=0.01
    )


def test_detections_without_stamps_are_timed_by_their_arrival(tmp_path):
    records = [
        ("/boxes", SECOND + n * SECOND // 10, detection_message(0, "map", [car(1.0 * n)]))
        for n in range(20)
    ]
    code, _, (warning, _) = attempt(
        "track", write_messages(tmp_path / "bag", records), "--out", tmp_path
    )
    assert code == 0 and "has no stamps" in warning
    assert float(rows(tmp_path)[-1]["vx"]) == pytest.approx(10, abs=0.01)


def test_detections_in_a_cameras_optical_frame_stand_upright(tmp_path):
    optical = np.array([[0, 0, 1, 2], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1.0]])
    message = detection_message(SECOND, "optical", [[-3, 0.75, 10, 4.4, 1.8, 1.5, 0]])
    turn = message.detections[0].bbox.center.orientation
    turn.x, turn.y, turn.z, turn.w = quaternion_of(optical.T @ planar_pose(0, 0, 0, 0.4))
    records = [
        ("/tf_static", 0, transforms(0, "base_link", optical=optical)),
        ("/boxes", SECOND, message),
    ]
    mmmot("track", write_messages(tmp_path / "bag", records), "--out", tmp_path)
    assert [float(rows(tmp_path)[0][name]) for name in ("x", "y", "z", "yaw")] == [12, 3, 0.75, 0.4]


def test_recorded_logits_are_refused_by_name(tmp_path):
    assert "sigmoid" in refusal("track", boxes_bag(tmp_path / "bag", score=3.5), "--out", tmp_path)


def test_outside_detections_do_not_load_torch(tmp_path):
    mmmot_without("torch", "track", boxes_bag(tmp_path / "bag"), "--out", tmp_path / "out")


def test_a_table_of_perfect_detections_scores_nearly_perfectly(recording, tmp_path):
    lines = (recording / "labels.csv").read_text().splitlines()
    (tmp_path / "d.csv").write_text(
        "\n".join([lines[0] + ",Score", *(line + ",0.99" for line in lines[1:])])
    )
    mmmot("track", recording, "--detections", tmp_path / "d.csv", "--out", tmp_path)
    assert min(group["HOTA"] for group in scores(recording, tmp_path)["ground plane"].values()) > 98


def test_several_bags_get_a_folder_each(tmp_path):
    bags = [boxes_bag(tmp_path / name / "bag") for name in ("monday", "friday")]
    mmmot("track", *bags, "--out", tmp_path / "out")
    assert rows(tmp_path / "out/monday") == rows(tmp_path / "out/friday") != []


def test_a_label_stays_text_in_the_table(tmp_path):
    mmmot("track", boxes_bag(tmp_path / "bag", label='=cmd("a",\n1)'), "--out", tmp_path / "out")
    assert {row["label"] for row in rows(tmp_path / "out")} == {'\'=cmd("a",1)'}


def test_a_bag_without_its_metadata_is_read(tmp_path):
    (boxes_bag(tmp_path / "bag") / "metadata.yaml").unlink()
    mmmot("track", tmp_path / "bag", "--out", tmp_path / "out")
    assert len(rows(tmp_path / "out")) == 20


def test_a_bad_cloud_costs_its_own_frame_only(recording, tmp_path):
    records = read_messages(recording)
    cloud = [message for topic, _, message in records if topic == "/lidar/points"][3]
    cloud.data = cloud.data[:99]
    code, _, (warning,) = attempt(
        "track", write_messages(tmp_path / "bag", records), "--out", tmp_path / "out"
    )
    assert code == 0 and "/lidar/points: its data has 99 bytes" in warning
    assert {int(row["frame"]) for row in rows(tmp_path / "out")} == set(range(12)) - {3}


def test_bad_input_gets_one_line_that_names_the_cause(recording, tmp_path):
    out = "--out", tmp_path / "out"
    for name in ("notes.txt", "fake.mcap", "fake.db3", "fake.bag"):
        (tmp_path / name).write_text("not a bag")
        assert f"{name} is not a" in refusal("track", tmp_path / name, *out)
    cameras = write_messages(
        tmp_path / "cameras", [r for r in read_messages(recording) if "lidar" not in r[0]]
    )
    assert "no PointCloud2 topic among /camera/camera_info" in refusal("track", cameras, *out)
    assert "missing does not exist" in refusal("track", tmp_path / "missing", *out)
    assert "unknown setting 'devic'; did you mean 'device'?" in refusal(
        "track", recording, "--set", "devic=cpu", *out
    )
    assert "NAME=VALUE" in refusal("track", recording, "--set", "cpu", *out)
    assert "--out" in refusal("track", recording)
    assert "no labels.csv" in refusal("eval", cameras, tmp_path)
    assert not (tmp_path / "out").exists()
    assert "output_frame 'mars'" in refusal(
        "track", boxes_bag(tmp_path / "bag"), "--set", "output_frame=mars", *out
    )
    assert "is a file" in refusal("track", tmp_path / "bag", "--out", tmp_path / "notes.txt")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_run_leaves_the_earlier_result_whole(tmp_path, monkeypatch, failure):
    bag, out = boxes_bag(tmp_path / "bag"), tmp_path / "out"
    mmmot("track", bag, "--out", out)
    before, process = contents(out), Pipeline.process

    def failing(self, frame, *rest):
        if frame.stamp > 11:
            raise failure
        return process(self, frame, *rest)

    monkeypatch.setattr(Pipeline, "process", failing)
    refusal("track", bag, "--set", "output_frame=base_link", "--out", out)
    assert contents(out).items() > before.items()
    assert [row["frame"] for row in rows(out / "incomplete")] == list(
        map(str, range(10 + isinstance(failure, KeyboardInterrupt)))
    )


def test_results_replace_only_earlier_results(tmp_path):
    (tmp_path / "out/tracks").mkdir(parents=True)
    (tmp_path / "out/tracks/holiday.gpx").write_text("mine")
    before = contents(tmp_path / "out")
    assert "holiday.gpx" in refusal("track", boxes_bag(tmp_path / "bag"), "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_the_demo_does_not_replace_a_recording(recording, tmp_path):
    shutil.copytree(recording, tmp_path / "mine")
    before = contents(tmp_path / "mine")
    assert "no earlier demo" in refusal("demo", "--out", tmp_path / "mine")
    assert contents(tmp_path / "mine") == before


def test_an_interrupted_swap_is_undone(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).write_text("old")
    rename, calls = type(tmp_path).rename, []

    def interrupted(self, target):
        calls.append(target)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return rename(self, target)

    with pytest.raises(KeyboardInterrupt), staging(tmp_path) as new:
        for name in "ab":
            (new / name).write_text("new")
        monkeypatch.setattr(type(tmp_path), "rename", interrupted)
    assert contents(tmp_path) == {tmp_path / "a": b"old", tmp_path / "b": b"old"}


def test_labels_as_a_spreadsheet_saves_them_score_alike(recording, tmp_path):
    mmmot("track", recording, "--out", tmp_path / "out")
    shutil.copytree(recording / "bag", tmp_path / "bag")
    with (recording / "labels.csv").open() as file:
        table = [
            [cell.upper().replace(".", ",") for cell in reversed(row)] for row in csv.reader(file)
        ]
    text = "\ufeffMy labels;;\r\n" + "".join(";".join(row) + "\r\n;;\r\n" for row in table)
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert scores(tmp_path, tmp_path / "out") == scores(recording, tmp_path / "out")


def test_results_of_another_recording_are_refused(recording, tmp_path):
    mmmot("track", boxes_bag(tmp_path / "bag"), "--out", tmp_path / "out")
    assert "made from another recording" in refusal("eval", recording, tmp_path / "out")
