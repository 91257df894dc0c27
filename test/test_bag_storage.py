"""Bags that are split, compressed, cut short or damaged, and runs that are cut short."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import av
import pytest
from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from support.bags import detection_message, read_messages, write_messages
from support.commands import attempt, mmmot, refusal, rows
from support.faults import of_kind
from support.scenes import car

from mmmot_ros import Config, Pipeline
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.datasets.storage import Bag, as_cdr, deserialise
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD

MCAP, SQLITE = rosbag2.StoragePlugin.MCAP, rosbag2.StoragePlugin.SQLITE3
MODES = rosbag2.CompressionMode


@pytest.fixture(scope="module")
def clouds(street):
    return of_kind(street, CLOUD)[:5]


def write_ros2(path, records, storage, mode=MODES.NONE):
    writer = rosbag2.Writer(path, version=8, storage_plugin=storage)
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/points", CLOUD, typestore=typestore())
        for _, time, message in records:
            writer.write(connection, time, typestore().serialize_cdr(message, CLOUD))
    (file,) = (file for file in path.iterdir() if file.suffix != ".yaml")
    return file


def write_ros1(path, records, compression=None):
    path.mkdir(exist_ok=True)
    writer, store = rosbag1.Writer(path / f"{records[0][1]}.bag"), get_typestore(Stores.ROS1_NOETIC)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("/points", CLOUD, typestore=store)
        for _, time, message in records:
            data = typestore().cdr_to_ros1(typestore().serialize_cdr(message, CLOUD), CLOUD)
            writer.write(connection, time, data)
    return writer.path


def read(path):
    """Return the stamps of the frames that a bag gives, and the warnings."""
    warnings = []
    frames = BagFrames(path, Config(ego_motion=False), Problems(warnings.append))
    stamps = [bundle.stamp for bundle, _ in frames]
    return stamps, "\n".join(warnings)


FORMS = {
    "mcap": lambda path, records: write_ros2(path, records, MCAP),
    "mcap with packed chunks": lambda path, records: write_ros2(path, records, MCAP, MODES.STORAGE),
    "packed mcap": lambda path, records: write_ros2(path, records, MCAP, MODES.FILE),
    "sqlite": lambda path, records: write_ros2(path, records, SQLITE),
    "sqlite with packed messages": lambda path, records: write_ros2(
        path, records, SQLITE, MODES.MESSAGE
    ),
    "packed sqlite": lambda path, records: write_ros2(path, records, SQLITE, MODES.FILE),
    "ros1": write_ros1,
    "ros1 with lz4": lambda path, records: write_ros1(path, records, "LZ4"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_whole_and_as_far_as_it_goes_after_a_power_loss(clouds, tmp_path, form):
    file, stamps = FORMS[form](tmp_path / "bag", clouds), [stamp_of(m) for *_, m in clouds]
    whole, warnings = read(tmp_path / "bag")
    assert whole == stamps and "what is left" not in warnings
    os.truncate(file, int(0.7 * file.stat().st_size))
    for _ in range(2):  # with its metadata, and then without
        left, warnings = read(tmp_path / "bag")
        assert left == stamps[:3] and f"read what is left of {file.name}" in warnings
        (tmp_path / "bag/metadata.yaml").unlink(missing_ok=True)


@pytest.mark.parametrize("form", ["mcap", "packed sqlite", "ros1"])
def test_a_split_bag_is_read_in_order_past_a_ruined_file(clouds, tmp_path, form):
    (tmp_path / "bag").mkdir()
    for number, record in zip((8, 9, 10, 11), clouds, strict=False):
        file = FORMS[form](tmp_path / str(number), [record])
        file = file.rename(tmp_path / "bag" / f"drive_{number}{''.join(file.suffixes)}")
        if number == 10:
            file.write_bytes(bytes(4096))
    stamps, warnings = read(tmp_path / "bag")
    assert stamps == [stamp_of(clouds[n][2]) for n in (0, 1, 3)] and "drive_10" in warnings


def test_a_damaged_chunk_costs_only_itself(clouds, tmp_path):
    file = write_ros2(tmp_path / "bag", clouds, MCAP, MODES.STORAGE)
    with file.open("r+b") as stream:
        stream.seek(make_reader(stream).get_summary().chunk_indexes[2].chunk_start_offset + 53)
        stream.write(bytes(100))
    stamps, warnings = read(tmp_path / "bag")
    assert stamps == [stamp_of(clouds[n][2]) for n in (0, 1, 3, 4)] and "what is left" in warnings


def test_messages_in_a_databases_write_ahead_log_are_read(clouds, tmp_path):
    database = sqlite3.connect(write_ros2(tmp_path / "bag", clouds[:1], SQLITE))
    database.execute("PRAGMA journal_mode=WAL")
    row = clouds[1][1], bytes(typestore().serialize_cdr(clouds[1][2], CLOUD))
    database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", row)
    database.commit()
    assert len(read(tmp_path / "bag")[0]) == 2
    database.close()


def test_ros1_messages_are_converted_for_playing(data):
    bag = Bag(data / "driver_samples/ouster_ros1.mcap", Problems(pytest.fail))
    for channel, _, raw in bag.records({"/tf_static", "/os1_cloud_node/points"}):
        ours, theirs = (
            typestore().deserialize_cdr(as_cdr(channel, raw), channel.kind),
            deserialise(channel, raw),
        )
        if channel.kind == CLOUD:
            assert stamp_of(ours) == stamp_of(theirs) and (ours.data == theirs.data).all()
        else:
            assert ours.transforms[0].child_frame_id == theirs.transforms[0].child_frame_id != ""


def crowd(path, frames=150, frame="map", label="car"):
    boxes = [car(8.0 * (n % 5), 5.0 * (n // 5)) for n in range(10)]
    stamps = [SECOND + n * SECOND // 10 for n in range(frames)]
    return write_messages(
        path, [("/boxes", s, detection_message(s, frame, boxes, label=label)) for s in stamps]
    )


def frames_in(folder):
    """Count the frames in a result's table, and in its bag as two other libraries read it."""
    table = rows(folder)
    assert len(table) % 10 == 0 and all(row["occluded"] == "0" for row in table)
    with (folder / "tracks/tracks.mcap").open("rb") as file:
        count = sum(1 for _ in make_reader(file).iter_messages(["/mmmot/tracks"]))
    with AnyReader([folder / "tracks/tracks.mcap"]) as reader:
        assert reader.topics["/mmmot/tracks"].msgcount == count
    return len(table) // 10, count


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("options", [("--video",), ("--offline",)])
def test_ctrl_c_leaves_readable_results_up_to_that_frame(tmp_path, monkeypatch, number, options):
    bag, out, process = crowd(tmp_path / "bag", 12), tmp_path / "out", Pipeline.process

    def interrupted(self, frame, *rest):
        if frame.stamp == 1.5:
            signal.raise_signal(number)
        return process(self, frame, *rest)

    monkeypatch.setattr(Pipeline, "process", interrupted)
    code, _, lines = attempt("track", bag, *options, "--out", out)
    assert code == 130 and lines[-2:] == [
        f"warning: the results so far are in {out / 'incomplete'}",
        "mmmot: interrupted",
    ]
    assert [entry.name for entry in out.iterdir()] == ["incomplete"]
    assert frames_in(out / "incomplete") == (6, 6)
    if "--video" in options:
        with av.open(str(out / "incomplete/tracks.mp4")) as video:
            assert len(list(video.decode(video=0))) == 6
    (bag / "labels.csv").write_text("frame,id,label,x,y,z,length,width,height,yaw\n")
    assert "did not finish" in refusal("eval", bag, out / "incomplete")
    monkeypatch.undo()
    mmmot("track", bag, "--out", out)
    assert {entry.name for entry in out.iterdir()} == {"tracks", "tracks.csv", "hypotheses.csv"}


def test_a_full_disk_leaves_readable_results(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_500_000, 2_500_000))

    mmmot("track", crowd(tmp_path / "short", 2), "--out", tmp_path / "compiled")
    command = [
        sys.executable,
        "-m",
        "mmmot_ros",
        "track",
        crowd(tmp_path / "bag"),
        "--out",
        tmp_path,
    ]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "the results so far are in" in done.stderr and "File too large" in done.stderr
    in_table, in_bag = frames_in(tmp_path / "incomplete")
    assert 50 < in_bag <= in_table < 150


def test_names_from_a_bag_never_become_paths(tmp_path):
    bag = crowd(tmp_path / "in/bag", 3, frame="../../frame", label="../../label")
    before = set(tmp_path.rglob("*"))
    mmmot("track", bag, "--video", "--out", tmp_path / "in/out")
    new = {path.relative_to(tmp_path / "in/out") for path in set(tmp_path.rglob("*")) - before}
    assert new == set(
        map(
            Path,
            (
                ".",
                "tracks",
                "hypotheses.csv",
                "tracks.csv",
                "tracks.mp4",
                "tracks/tracks.mcap",
                "tracks/metadata.yaml",
            ),
        )
    )
    assert {row["label"] for row in rows(tmp_path / "in/out")} == {"../../label"}


@pytest.mark.parametrize(("dropped", "world"), [("", "odom"), ("/tf", "mmmot_odom")])
def test_the_output_bag_holds_markers_and_the_frames_to_show_them_in(
    street, clean, tmp_path, dropped, world
):
    records = [r for r in street if r[0] != dropped and r[1] < street[0][1] + SECOND * 0.35]
    mmmot("track", write_messages(tmp_path / "bag", records), "--out", tmp_path)
    written = read_messages(tmp_path / "tracks")
    links = {
        (t.header.frame_id, t.child_frame_id): t.transform.translation
        for *_, m in of_kind(written, "TF")
        for t in m.transforms
    }
    assert set(links) == {(world, "base_link"), ("base_link", "velodyne")}
    moved = links[world, "base_link"]
    expected = sum(clean.frames[3].pose[:2, 3] ** 2) ** 0.5
    assert (moved.x**2 + moved.y**2) ** 0.5 == pytest.approx(expected, abs=0.2)
    boxes = [m for *_, array in of_kind(written, "Marker") for m in array.markers if m.ns == "box"]
    assert [str(marker.id) for marker in boxes] == [row["id"] for row in rows(tmp_path)]
