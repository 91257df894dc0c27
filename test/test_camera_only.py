"""A robot with a camera detector and no LiDAR, in a bag and live."""

import av
import numpy as np
import pytest
from support.bags import read_messages, rectangles_message, write_messages
from support.commands import mmmot, rows
from support.faults import by_frame, of_kind

from mmmot_ros.messages.building import make, make_header
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.topics import COMPRESSED_IMAGE, IMAGE, RECTANGLES


@pytest.fixture(scope="module")
def campus(data):
    """Two seconds of a real film and its detections, at 10 Hz."""
    folder, records = next(data.glob("MOT15/**/TUD-Stadtmitte")), []
    found = np.loadtxt(folder / "det/det.txt", delimiter=",")
    for number, picture in enumerate(sorted(folder.glob("img1/*"))[:20], 1):
        header = make_header(time := SECOND + number * SECOND // 10, "camera")
        boxes = found[(found[:, 0] == number) & (found[:, 6] > 0.9), 2:6]
        boxes[:, 2:] += boxes[:, :2]
        image = make(COMPRESSED_IMAGE, header=header, data=np.fromfile(picture, np.uint8))
        records.append(("/camera/image/compressed", time, image))
        records.append(("/yolo/boxes", time + 1, rectangles_message(header, boxes, 0.99, "person")))
    return records


def corners(detection):
    box = detection.bbox
    centre, half = (
        np.array([box.center.position.x, box.center.position.y]),
        np.array([box.size_x, box.size_y]) / 2,
    )
    return [*(centre - half), *(centre + half)]


def assert_equal_to_table(messages, table):
    found = [detection for message in messages for detection in message.detections]
    assert [detection.id for detection in found] == [row["id"] for row in table]
    expected = [[float(row[side]) for side in ("left", "top", "right", "bottom")] for row in table]
    np.testing.assert_allclose([corners(detection) for detection in found], expected, atol=1e-3)


@pytest.mark.parametrize("images", [True, False])
def test_a_bag_of_camera_boxes_is_tracked_in_the_image(campus, tmp_path, images):
    bag = write_messages(tmp_path / "bag", campus if images else of_kind(campus, RECTANGLES))
    mmmot("track", bag, "--video", *["--offline"] * images, "--out", tmp_path)
    table = rows(tmp_path)
    assert ",".join(table[0]) == "frame,stamp,id,label,score,left,top,right,bottom,vx,vy,occluded"
    messages = [message for *_, message in read_messages(tmp_path / "tracks")]
    assert_equal_to_table(messages, table)
    given = np.array([corners(detection) for detection in campus[-1][2].detections])
    last = np.array([corners(detection) for detection in messages[-1].detections])
    assert np.abs(given[:, None] - last).max(2).min(1).max() < 20
    assert len(given) <= len({row["id"] for row in table}) <= len(given) + 3
    with av.open(str(tmp_path / "tracks.mp4")) as video:
        assert len(list(video.decode(video=0))) == 20
    assert "tracked in their image" in mmmot("doctor", bag, "--out", tmp_path / "doctor")


def test_the_node_gives_the_same_image_tracks(peer, campus, tmp_path):
    mmmot("track", write_messages(tmp_path / "bag", campus), "--out", tmp_path)
    tracker = peer.start("tracker", detections="/yolo/boxes", max_wait=5)
    tracks, overlay = (
        peer.listen("/mmmot/image_tracks", RECTANGLES),
        peer.listen("/mmmot/overlay", IMAGE),
    )
    peer.advertise(campus)
    for frame in by_frame(campus):
        assert stamp_of(peer.step(frame, tracks)) == frame[0][1]
    assert_equal_to_table(tracks, rows(tmp_path))
    assert tracks[0].header.frame_id == "camera" and overlay[-1].width == 640
    assert tracker.interrupt() == 0 and "WARN" not in tracker.log
