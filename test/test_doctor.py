"""`mmmot doctor` on real bags, sound and faulty."""

from dataclasses import replace

import cv2
import numpy as np
from support.bags import write_messages
from support.commands import attempt, mmmot, rows
from support.faults import changed, first, matrix_of, of_kind, renamed, restamped

from mmmot_ros import Config
from mmmot_ros.geometry.poses import pose_from
from mmmot_ros.geometry.projection import project_points
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.topics import CLOUD
from mmmot_ros.simulation.drive import transforms


def examine(records, folder, *options):
    bag = write_messages(folder / "bag", sorted(records, key=lambda record: record[1]))
    code, out, _ = attempt("doctor", bag, "--out", folder / "doctor", *options)
    return code, " ".join(out.split())


def test_a_sound_bag_gets_its_description_and_a_picture(street, clean, tmp_path):
    code, text = examine(first(street, 4), tmp_path)
    assert code == 0 and "error " not in text
    for statement in (
        "/velodyne_points (PointCloud2): 4 heard, 10.0 Hz, none lost",
        "odom -> base_link -> camera_optical",
        "velodyne is 1.7",
        "1242x375, about 81 degrees wide",
        "4 of 4 could be decoded",
        "the detector runs on",
    ):
        assert statement in text
    (picture,), frame = (tmp_path / "doctor").glob("*.jpg"), clean.frames[3]
    painted = np.abs(cv2.imread(str(picture)) - frame.cameras[0].image.astype(float)).sum(2)
    pixels = project_points(frame.cameras[0], frame.points)
    columns, lines = pixels[((pixels > 0) & (pixels < (1242, 375))).all(1)].astype(int).T
    assert painted[lines, columns].mean() > 10 * painted[: lines.min() - 8].mean()


def test_each_fault_is_named_with_its_fix_and_the_parameter_file_works(street, tmp_path):
    clouds, mounts = (
        of_kind(street, CLOUD),
        {t.child_frame_id: matrix_of(t) for t in street[0][2].transforms},
    )
    mounts["velodyne"] = mounts["velodyne"] @ pose_from(np.zeros(3), np.array([0, 0.1, 0, 1]))
    camera = [record for record in street if "camera" in record[0]]
    stray = changed(
        camera, "", lambda m: restamped(renamed(m, "\x1b[2Jrear"), lambda s: s - 90 * SECOND)
    )
    blank = changed(camera, "CameraInfo", lambda m: replace(m, k=np.zeros(9), p=np.zeros(12)))
    records = [
        ("/tf_static", street[0][1], transforms(0, "base_link", **mounts)),
        *[(topic, time + 3 * SECOND // 10, m) for topic, time, m in street if topic == "/tf"],
        *clouds[:4],
        *clouds[5:],
        *[("/velodyne_points_copy", *record[1:]) for record in clouds[:1]],
        *[(topic.replace("/camera/", "/../rear/"), *rest) for topic, *rest in stray],
        *blank,
    ]
    code, text = examine(records, tmp_path)
    assert code == 1 and "\x1b" not in text
    for statement in (
        "error there are several PointCloud2 topics",
        "9 heard, 10.0 Hz, 1 lost fix: check the driver",
        "arrives +90.000 s later than that, so it is on another clock fix: stamp every sensor",
        "/tf arrives +0.300 s later than that fix: set max_wait to 0.3",
        "rear is not linked to velodyne fix: publish the transform",
        "warning by TF, base_link is",
        "fix: calibrate the camera",
    ):
        assert statement in text
    file = tmp_path / "doctor/doctor.yaml"
    assert 0.3 < Config.load(file).max_wait < 0.4
    mmmot("track", tmp_path / "bag", "--config", file, "--out", tmp_path)
    assert len({row["frame"] for row in rows(tmp_path)}) == 9


def test_what_stops_tracking_is_an_error(street, tmp_path):
    code, text = examine(
        of_kind(street, "TFMessage"), tmp_path / "a", "--set", "detector_model=/no"
    )
    assert code == 1 and "error there is no PointCloud2 topic" in text
    assert "error cannot load the detector model /no" in text
    code, text = examine(first(street, 1), tmp_path / "b", "--set", "output_frame=mars")
    assert code == 1 and "none of 1 can be tracked" in text and "choose among velodyne" in text
