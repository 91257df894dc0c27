"""The node as its own process, over real DDS."""

from dataclasses import replace

import numpy as np
import pytest
from support.bags import detection_message, objects_message, read_messages, write_messages
from support.commands import mmmot, rows
from support.faults import by_frame
from support.scenes import car

from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.outputs.autoware import TRACKED_OBJECTS
from mmmot_ros.messages.outputs.markers import MARKERS
from mmmot_ros.messages.topics import CLOUD, DETECTIONS, IMAGE


def assert_equal_to_offline(messages, folder):
    table = rows(folder)
    live = [
        (stamp_of(message), detection) for message in messages for detection in message.detections
    ]
    assert len(live) == len(table) > 3 * len(messages)
    for (stamp, detection), row in zip(live, table, strict=True):
        hypothesis, p, size = (
            detection.results[0].hypothesis,
            detection.bbox.center.position,
            detection.bbox.size,
        )
        assert (stamp, detection.id, hypothesis.class_id) == (
            int(row["stamp"].replace(".", "")),
            row["id"],
            row["label"],
        )
        expected = [
            float(row[name]) for name in ("x", "y", "z", "length", "width", "height", "score")
        ]
        np.testing.assert_allclose(
            [p.x, p.y, p.z, size.x, size.y, size.z, hypothesis.score], expected, atol=1e-3
        )


def test_real_frames_over_dds_give_the_offline_tracks(peer, data, tmp_path):
    records = read_messages(data / "recordings/kitti_0001/bag", seconds=2.0)
    mmmot("track", write_messages(tmp_path / "bag", records), "--out", tmp_path / "out")
    tracker = peer.start("tracker", max_wait=5.0)
    tracks = peer.listen("/mmmot/tracks", DETECTIONS)
    objects = peer.listen("/mmmot/objects", TRACKED_OBJECTS)
    peer.advertise(records)
    for count, frame in enumerate(by_frame(records), 1):
        peer.publish(frame)
        peer.until(lambda count=count: len(tracks) == len(objects) == count)

    assert len(tracks) == 20
    assert {message.header.frame_id for message in tracks} == {"odom"}
    assert_equal_to_offline(tracks, tmp_path / "out")
    assert [len(m.objects) for m in objects] == [len(m.detections) for m in tracks]
    assert tracker.interrupt() == 0
    assert "20 frames received, 20 tracked, 0 dropped, 0 refused, 0 lost" in tracker.log
    assert "Traceback" not in tracker.log


def test_the_player_waits_for_the_tracker_and_everything_is_published(peer, recording, tmp_path):
    mmmot("track", recording, "--set", "output_frame=base_link", "--out", tmp_path)
    tracker = peer.start("tracker", output_frame="base_link", queue_size=100, max_wait=5)
    kinds = {"tracks": DETECTIONS, "markers": MARKERS, "overlay": IMAGE, "points": CLOUD}
    heard = {name: peer.listen(f"/mmmot/{name}", kind) for name, kind in kinds.items()}
    player = peer.start("player", bag=recording, rate=0.5)
    peer.until(lambda: len(heard["tracks"]) == 12 and all(heard.values()))
    # While frames are waiting, some go without markers. The last has none behind it.
    peer.until(lambda: heard["markers"][-1].markers[-1].header == heard["tracks"][-1].header)

    assert "tracking without" not in tracker.log
    assert_equal_to_offline(heard["tracks"], tmp_path)
    markers = heard["markers"][-1].markers
    assert {marker.ns for marker in markers} == {"", "box", "caption", "velocity", "trail"}
    assert sum(marker.ns == "box" for marker in markers) == len(heard["tracks"][-1].detections)
    assert heard["overlay"][-1].encoding == "bgr8"
    assert player.wait() == 0
    assert tracker.interrupt() == 0


def test_bad_messages_are_refused_by_name_and_a_burst_drops_the_oldest(peer, recording):
    records = read_messages(recording)
    frames = by_frame(records)
    tracker = peer.start("tracker", queue_size=1)
    tracks = peer.listen("/mmmot/tracks", DETECTIONS)
    statuses = peer.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
    peer.advertise(records)

    def counts():
        return (
            {pair.key: int(pair.value) for pair in statuses[-1].status[0].values}
            if statuses
            else {}
        )

    *others, (topic, _, cloud) = frames[0]
    broken = [(t, 0, replace(m, data=m.data[:9]) if "compressed" in t else m) for t, _, m in others]
    peer.publish([*broken, (topic, 0, replace(cloud, data=cloud.data[:1000]))])
    peer.until(lambda: "its data has 1000 bytes" in tracker.log)
    peer.publish([(topic, 0, replace(cloud, fields=cloud.fields[1:]))])
    peer.until(lambda: counts().get(f"refused a message on {topic}") == 2)
    peer.publish([(topic, 0, cloud)])
    peer.until(lambda: tracks and "not a readable 'jpeg' image" in tracker.log)
    assert tracks[0].detections

    # These clouds wait for their poses and images, and then all become ready at once.
    burst = [record for frame in frames[1:9] for record in frame]
    peer.publish(sorted(burst, key=lambda record: record[0] != topic))
    peer.until(lambda: stamp_of(tracks[-1]) == burst[-1][1])
    peer.until(lambda: counts().get("tracked") == len(tracks))
    assert counts()["frames received"] == 11
    assert counts()["dropped"] == 9 - len(tracks) > 0
    assert tracker.interrupt() == 0
    assert "Traceback" not in tracker.log


@pytest.mark.parametrize("build", [detection_message, objects_message])
def test_best_effort_detections_are_tracked_without_torch(peer, build):
    records = [
        ("/boxes", 0, build(SECOND + n * SECOND // 10, "map", [car(5.0, 1.0 * n, np.pi / 2)]))
        for n in range(15)
    ]
    tracker = peer.start("tracker", detections="boxes")
    objects = peer.listen("/mmmot/objects", TRACKED_OBJECTS)
    peer.advertise(records, reliable=False)
    for count, record in enumerate(records, 1):
        peer.publish([record])
        peer.until(lambda count=count: len(objects) == count)

    twist = objects[-1].objects[0].kinematics.twist_with_covariance.twist.linear
    assert (twist.x, twist.y) == pytest.approx((10, 0), abs=0.2)
    assert (
        len({bytes(entry.object_id.uuid) for message in objects for entry in message.objects}) == 1
    )
    with open(f"/proc/{tracker.popen.pid}/maps") as libraries:
        assert "libtorch" not in libraries.read()


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"devise": "cpu"}, "unknown setting 'devise'; did you mean 'device'?"),
        ({"config": "/no/such.yaml"}, "cannot read /no/such.yaml"),
        ({"gate": -1}, "gate must be between"),
    ],
)
def test_a_bad_setting_ends_the_node_with_its_cause(peer, parameters, cause):
    tracker = peer.start("tracker", **parameters)
    assert tracker.wait() == 1
    assert cause in tracker.log
    assert "Traceback" not in tracker.log


def test_the_log_says_why_nothing_comes(peer):
    tracker = peer.start("tracker", detections="/absent", input_timeout=1.5)
    peer.until(
        lambda: (
            "waiting: there is no Detection3DArray or DetectedObjects topic /absent" in tracker.log
        )
    )
    assert tracker.interrupt() == 0


def test_a_detector_node_feeds_a_tracker_node(peer, recording, tmp_path):
    records = read_messages(recording)
    mmmot(
        "track",
        recording,
        "--set",
        "association=mahalanobis",
        "--set",
        "occlusion=false",
        "--out",
        tmp_path,
    )
    tracker = peer.start(
        "tracker",
        detections="/mmmot_detector/detections",
        profile="builtin",
        occlusion=False,
        max_wait=5,
    )
    peer.start("detector", association="mahalanobis", images="none", max_wait=5)
    tracks = peer.listen("/mmmot/tracks", DETECTIONS)
    records = [record for record in records if "camera" not in record[0]]
    peer.advertise(records)
    peer.until(
        lambda: (
            peer.node.count_subscribers("/tf") == 2 and "tracking /mmmot_detector" in tracker.log
        )
    )
    peer.idle(1.0)
    for count, frame in enumerate(by_frame(records), 1):
        peer.publish(frame)
        peer.until(lambda count=count: len(tracks) == count)
    assert_equal_to_offline(tracks, tmp_path)
