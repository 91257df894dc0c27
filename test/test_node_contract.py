"""What the node promises when things change or fail, over real DDS."""

import subprocess
import sys
import time

import numpy as np
import pytest
from support.bags import detection_message, rectangles_message
from support.faults import by_frame, first, of_kind, without
from support.scenes import car

from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.outputs.autoware import TRACKED_OBJECTS
from mmmot_ros.messages.outputs.markers import MARKERS
from mmmot_ros.messages.topics import CLOUD, DETECTIONS
from mmmot_ros.nodes.messages import message_class
from mmmot_ros.simulation.drive import transforms

OK, WARN, ERROR = range(3)


def boxes(n, start=SECOND):
    """A car that drives at 10 m/s."""
    return [("/boxes", 0, detection_message(start + n * SECOND // 10, "map", [car(1.0 * n)]))]


def ids(message):
    return [detection.id for detection in message.detections]


def patched(body):
    """Return code that runs before every 3D frame that the pipeline is given."""
    return (
        "import os, time; from mmmot_ros import Pipeline; process = Pipeline.process\n"
        "def patched(self, frame):\n    if frame.in_image: return process(self, frame)\n"
        f"    {body}\n    return process(self, frame)\n"
        "Pipeline.process = patched"
    )


def test_thresholds_change_reset_forgets_and_silence_is_an_error(peer):
    tracker = peer.start("tracker", detections="/boxes", input_timeout=1.5)
    tracks, markers = (
        peer.listen("/mmmot/tracks", DETECTIONS),
        peer.listen("/mmmot/markers", MARKERS),
    )
    status = peer.diagnostics()
    peer.advertise(boxes(0))
    assert [ids(peer.step(boxes(n), tracks)) for n in (0, 1, 2, 3, 4, 6)] == [["0"]] * 6

    assert "gate must be between" in peer.set("gate", -1).reason
    assert "gate must be a number" in peer.set("gate", "wide").reason
    assert "device cannot change while the node is configured" in peer.set("device", "cpu").reason
    assert peer.set("min_existence", 1).successful
    assert ids(peer.step(boxes(7), tracks)) == []
    assert peer.set("min_existence", 0.5).successful
    assert ids(peer.step(boxes(8), tracks)) == ["0"]
    assert peer.call("/mmmot/reset", "std_srvs/srv/Trigger").success
    assert ids(peer.step(boxes(9), tracks)) == ["1"]
    peer.publish([("/boxes", 0, b"\0\1\0\0cut short")])

    peer.until(
        lambda: status[""].values.get("refused") == 1 and "has been silent" in status[""].text
    )
    peer.until(lambda: len(markers[-1].markers) == 1 and status["/boxes"].text == "silent")
    assert status[""].level == status["/boxes"].level == ERROR and len(tracks) == 9
    assert status["/boxes"].values == {"received": 10, "rate, Hz": 10, "lost": 1}
    stages = ("wait", "decode", "track", "publish", "arrival to output", "sensor to output")
    assert all(status["timing"].values[f"{stage}, median ms"] > 0 for stage in stages)
    assert "refused a message on /boxes: it cannot be deserialised" in tracker.log

    # A driver that hangs and repeats its last message is no better than a silent one.
    def repeating():
        peer.step(boxes(9), tracks)
        peer.idle(0.2)
        return "no new frame" in status[""].text

    peer.until(repeating)
    assert {stamp_of(message) for message in tracks[8:]} == {stamp_of(boxes(9)[0][2])}
    assert ids(peer.step(boxes(60), tracks)) == ["2"]
    assert tracker.interrupt() == 0 and "Traceback" not in tracker.log


def test_the_lifecycle_can_be_driven_from_outside(peer):
    tracker, status = (
        peer.start("tracker", autostart=False, profile="/no/such.yaml"),
        peer.diagnostics(),
    )
    assert not peer.change_state("activate")
    assert not peer.change_state("configure")
    peer.until(lambda: "/no/such.yaml" in tracker.log and status[""].text == "not active")
    assert peer.set("profile", "").successful and peer.set("detections", "/boxes").successful
    assert peer.change_state("configure")
    tracks = peer.listen("/mmmot/tracks", DETECTIONS)
    assert peer.change_state("activate")
    peer.advertise(boxes(0))
    assert ids(peer.step(boxes(0), tracks)) == ["0"]
    assert peer.change_state("deactivate")
    peer.until(lambda: not peer.node.count_subscribers("/boxes"))
    peer.publish(boxes(1))
    assert peer.change_state("activate")
    peer.until(lambda: peer.node.count_subscribers("/boxes"))
    peer.idle(0.5)
    assert ids(peer.step(boxes(2), tracks)) == ["1"] and len(tracks) == 2
    assert peer.change_state("deactivate") and peer.change_state("cleanup")
    peer.until(lambda: not peer.node.count_publishers("/mmmot/tracks"))
    assert peer.change_state("unconfigured_shutdown")
    assert tracker.wait() == 0 and "2 frames received, 2 tracked" in tracker.log


def test_under_overload_the_newest_frame_wins(peer, tmp_path):
    gate = tmp_path / "open"
    hold = f"print('holding', flush=True)\n    while not os.path.exists('{gate}'): time.sleep(0.01)"
    tracker = peer.start("tracker", before=patched(hold), detections="/boxes", max_wait=0)
    tracks, status = peer.listen("/mmmot/tracks", DETECTIONS), peer.diagnostics()
    peer.advertise(boxes(0))
    peer.publish(boxes(0))
    peer.until(lambda: "holding" in tracker.log)
    peer.publish([record for n in range(1, 13) for record in boxes(n)])
    peer.until(lambda: status[""].values.get("dropped") == 11)
    gate.touch()
    peer.until(lambda: len(tracks) == 2)
    assert [stamp_of(message) for message in tracks] == [SECOND, SECOND + 12 * SECOND // 10]
    assert tracker.interrupt() == 0 and "13 frames received, 2 tracked, 11 dropped" in tracker.log


def test_a_device_fault_ends_the_node_with_the_code_for_a_restart(peer):
    fault = patched("raise RuntimeError('CUDA error: unspecified launch failure')")
    tracker = peer.start("tracker", before=fault, detections="/boxes")
    peer.advertise(boxes(0))
    peer.publish(boxes(0))
    assert tracker.wait() == 3 and "the device failed: CUDA error" in tracker.log


@pytest.mark.parametrize("module", ["torch", "rosbags"])
def test_a_library_that_the_nodes_python_lacks_is_explained(peer, module):
    tracker = peer.start("tracker", before=f"sys.modules[{module!r}] = None")
    assert tracker.wait() == 1 and "Traceback" not in tracker.log
    assert f"{module} is not installed for" in tracker.log and "virtual environment" in tracker.log


def test_tracks_can_be_predicted_to_now_in_a_frame_that_drives_on(peer, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "file/unwritable"))
    tracker = peer.start(
        "tracker", detections="/boxes", predict_to_now=True, output_frame="base_link", max_wait=5
    )
    objects = peer.listen("/mmmot/objects", TRACKED_OBJECTS)

    def frame(n, start):
        return [
            (
                "/tf",
                0,
                transforms(
                    start + n * SECOND // 10, "map", base_link=planar_pose(0.4 * n, 3, 0, 0)
                ),
            ),
            *boxes(n, start),
        ]

    peer.advertise(frame(0, 0))
    start = time.time_ns() - 12 * SECOND // 10
    for n in range(12):
        message = peer.step(frame(n, start), objects)
    ahead = (stamp_of(message) - start) / SECOND - 1.1
    assert 0 < ahead <= 0.5001
    position = message.objects[0].kinematics.pose_with_covariance.pose.position
    assert (position.x, position.y) == pytest.approx((6 * (1.1 + ahead), -3), abs=0.05)
    assert tracker.interrupt() == 0


def test_a_robot_without_odometry_whose_sensors_come_and_go(peer, street, clean):
    records = [record for record in street if record[0] != "/tf"]
    found = [
        ("/yolo", t, rectangles_message(m.header, [[np.nan] * 4]))
        for _, t, m in of_kind(records, "Image")
    ]
    frames = by_frame(sorted(records + found, key=lambda record: record[1]))
    tracker = peer.start("tracker")
    objects, status = peer.listen("/mmmot/objects", TRACKED_OBJECTS), peer.diagnostics()
    peer.advertise([records[0], *of_kind(records, CLOUD)])
    for frame in frames[:4]:
        peer.step(
            [record for record in frame if record[0] in ("/tf_static", "/velodyne_points")], objects
        )
    peer.advertise(without(without(frames[4], CLOUD), "TFMessage"))
    for frame in frames[4:]:
        peer.step(frame[::-1], objects)
    peer.until(lambda: status[""].values.get("tracked") == 10)

    assert (status[""].level, objects[-1].header.frame_id) == (WARN, "base_link")
    assert "ego motion is estimated" in status[""].text
    assert "left out a detection on /yolo" in tracker.log
    still = [entry.kinematics.is_stationary for entry in objects[-1].objects]
    assert (
        np.mean(still) >= np.mean(np.hypot(*clean.tracks[-1].velocities[:, :2].T) < 0.5) - 0.25 > 0
    )
    early, late = ({bytes(o.object_id.uuid) for o in objects[n].objects} for n in (3, -1))
    assert len(early & late) > 0.6 * len(early)


@pytest.mark.parametrize("before", ["", "sys.modules['torch'] = None"])
def test_outside_boxes_take_the_sensors_along_but_never_depend_on_them(peer, street, before):
    frames = by_frame(first(street, 4))
    for frame in frames:
        frame.append(("/boxes", 0, detection_message(frame[0][1], "odom", [car(20.0)])))
    tracker = peer.start("tracker", before=before, detections="/boxes")
    tracks, clouds = peer.listen("/mmmot/tracks", DETECTIONS), peer.listen("/mmmot/points", CLOUD)
    peer.advertise(
        [record for record in frames[0] if not before or "tf" in record[0] or record[0] == "/boxes"]
    )
    if before:
        peer.node.create_publisher(message_class(CLOUD), "/velodyne_points", 1)
        peer.until(lambda: "tracking without clouds and images: torch is not" in tracker.log)
    for number, frame in enumerate(frames):
        sensed = number < 2 and not before
        sent = [
            record for record in frame if sensed or record[0] in ("/tf", "/tf_static", "/boxes")
        ]
        assert ids(peer.step(sent, tracks)) == ["0"]
    peer.until(lambda: before or len(clouds) >= 2)
    assert tracker.interrupt() == 0 and "4 frames received, 4 tracked" in tracker.log


def test_the_doctor_examines_the_live_graph(peer, recording, tmp_path):

    peer.start("player", bag=recording, loop=True, rate=0.5)
    peer.until(lambda: peer.node.count_publishers("/lidar/points"))
    command = [sys.executable, "-m", "mmmot_ros", "doctor", "--seconds", "4", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "odom -> base_link -> camera_optical" in done.stdout and "10.0 Hz" in done.stdout
    assert "/lidar/points" in (tmp_path / "doctor.yaml").read_text()
    assert len(list(tmp_path.glob("camera_1_*.jpg"))) == 1
