"""Detections in, and tracks and markers out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_typestore
from support.bags import detection_message, objects_message
from support.scenes import NOTHING, car, run, seen

from mmmot_ros import MmmotError
from mmmot_ros.drawing.pictures import map_view
from mmmot_ros.messages.building import make
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.detections import read_detections
from mmmot_ros.messages.outputs.autoware import tracked_objects
from mmmot_ros.messages.outputs.markers import marker_array
from mmmot_ros.messages.outputs.style import Trails
from mmmot_ros.messages.outputs.vision import detection_array
from mmmot_ros.messages.topics import DETECTIONS

HEADER = 10**9, "odom"


def read(message):
    return typestore().deserialize_cdr(message.data, message.kind)


def northbound():
    return run([(seen(car(3, 1.0 * n, np.pi / 2), label="cyclist"), n / 10) for n in range(30)])


def test_our_definition_has_the_type_hash_of_vision_msgs():
    assert (
        typestore()
        .hash_rihs01(DETECTIONS)
        .endswith("793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018")
    )


def test_tracks_survive_as_a_detection_array():
    tracks = northbound()[-1]
    message = typestore().deserialize_cdr(detection_array(10**9, "odom", tracks).data, DETECTIONS)
    back = read_detections(message, pytest.fail)
    np.testing.assert_allclose(back.boxes, tracks.boxes)
    assert (message.detections[0].id, back.labels, back.scores[0]) == (
        "0",
        ["cyclist"],
        tracks.scores[0],
    )
    assert (
        message.detections[0].results[0].pose.covariance[[7, 35]].tolist()
        == tracks.covariances[0, [1, 6], [1, 6]].tolist()
    )


def test_autowares_twist_is_in_the_objects_frame():
    tracks = northbound()[-1]
    (entry,) = read(tracked_objects(*HEADER, tracks)).objects
    twist = entry.kinematics.twist_with_covariance
    assert (twist.twist.linear.x, twist.twist.linear.y) == pytest.approx((10, 0), abs=0.05)
    assert twist.covariance[0] == pytest.approx(tracks.covariances[0, 8, 8])
    assert (entry.classification[0].label, entry.kinematics.is_stationary) == (6, False)


def test_markers_show_a_track_and_leave_nothing_stale():
    trails = Trails()
    for n, tracks in enumerate(northbound()):
        markers = read(
            marker_array(*HEADER, tracks, trails.extend(n / 10, tracks, np.eye(4)))
        ).markers
    clear, box, caption, arrow, trail = markers
    assert len({(marker.ns, marker.id) for marker in markers}) == 5
    assert (clear.action, clear.ns, caption.text) == (3, "", "cyclist 0  10.0 m/s")
    assert (box.scale.x, arrow.scale.x, trail.points[0].y) == pytest.approx(
        (4.4, 10, -29), abs=0.05
    )
    assert [
        marker.action for marker in read(marker_array(*HEADER, run([(NOTHING, 0)])[0], [])).markers
    ] == [3]


@given(st.text(max_size=9), st.text(min_size=1, max_size=9), st.integers(0, 3))
def test_a_library_writes_our_messages_alike_whatever_their_texts(frame, label, count):
    trails = Trails()
    scene = [(seen(*[car(n, 9 * k) for k in range(count)], label=label), n / 5) for n in range(4)]
    for (_, stamp), tracks in zip(scene, run(scene), strict=True):
        paths = trails.extend(stamp, tracks, np.eye(4))
    shown = 1234567891011, frame, tracks
    for ours in (detection_array(*shown), tracked_objects(*shown), marker_array(*shown, paths)):
        theirs = bytes(typestore().serialize_cdr(read(ours), ours.kind))
        assert ours.data == theirs.ljust(-(-len(theirs) // 4) * 4, b"\0")


@pytest.mark.parametrize("release", ["HUMBLE", "KILTED"])
def test_other_releases_have_the_marker_that_we_write(release):
    types = "Marker", "MeshFile", "UVCoordinate"
    for name in (f"visualization_msgs/msg/{own}" for own in types):
        other = get_typestore(Stores[f"ROS2_{release}"])
        assert other.fielddefs[name][1] == typestore().fielddefs[name][1]


def test_unusable_detections_are_left_out_and_named():
    message = detection_message(
        0, "", [car(1), car(np.nan), car(9, size=(0, 0, 0)), car(20)], label="Person"
    )
    message.detections[3].results = []
    causes = []
    detections = read_detections(message, causes.append)
    assert (detections.boxes[:, 0].tolist(), detections.labels) == (
        [1, 20],
        ["pedestrian", "unknown"],
    )
    assert "finite" in causes[0] and "above 0" in causes[1]
    assert (
        read_detections(detection_message(0, "", [car(1)], score=0.0), pytest.fail).scores[0] > 0.5
    )
    with pytest.raises(MmmotError, match="logits"):
        read_detections(detection_message(0, "", [car(1)], score=4.2), pytest.fail)


def test_autoware_objects_bring_velocity_and_shapes():
    moving = read_detections(
        objects_message(0, "", [car(1, 2, np.pi / 2)], speed=7.0, label=3), pytest.fail
    )
    assert (moving.velocities[0], moving.labels) == (pytest.approx([0, 7]), ["bus"])
    corners = [make("geometry_msgs/msg/Point32", x=x, y=y) for x, y in ((0, -1), (3, -1), (3, 1))]
    shape = {"type": 2, "footprint": make("geometry_msgs/msg/Polygon", points=corners)}
    polygon = read_detections(
        objects_message(0, "", [car(1, size=(0, 0, 2))], label=9, shape=shape), pytest.fail
    )
    assert (polygon.boxes[0].tolist(), polygon.labels) == ([2.5, 0, 1, 3, 2, 2, 0], ["unknown"])
    assert np.isnan(polygon.velocities).all()


def test_hidden_tracks_are_drawn_faint_and_dashed():
    visible = northbound()[5]
    hidden = replace(visible, occluded=np.array([True]))
    markers, inked = [], []
    for tracks in (visible, hidden):
        trails = Trails().extend(0.0, tracks, np.eye(4))
        markers.append(read(marker_array(*HEADER, tracks, trails)).markers)
        still = replace(tracks, velocities=0 * tracks.velocities)
        inked.append(
            (map_view(np.zeros((0, 3)), np.eye(4), still, trails)[190:250] > 100).any(2).sum()
        )
    assert all(
        b.color.a < a.color.a / 2 for a, b in zip(markers[0][1:], markers[1][1:], strict=True)
    )
    assert markers[1][2].text.endswith("hidden") and 0.4 * inked[0] < inked[1] < 0.9 * inked[0]
