"""A real drive as other cameras and detectors would give it, tracked with the default settings."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.bags import detection_message, rectangles_message
from support.faults import assert_same, changed, first, matrix_of, of_kind, renamed, without

from mmmot_ros.geometry.boxes import containing_box, transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose
from mmmot_ros.geometry.projection import project_points
from mmmot_ros.messages.building import make
from mmmot_ros.messages.cameras import read_image
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.topics import CLOUD, IMAGE
from mmmot_ros.simulation.drive import transforms


def raw(header, encoding, pixels, height=None):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, 6)))
    size = {"height": height or len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return make(IMAGE, header=header, encoding=encoding, data=rows.ravel(), **size)


def bayer(bgr):
    mosaic = bgr[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = bgr[::2, ::2, 2], bgr[1::2, 1::2, 0]
    return mosaic


def yuyv(bgr):
    doubled = cv2.cvtColor(bgr.repeat(2, axis=0), cv2.COLOR_BGR2YUV_I420)
    colour = np.dstack(doubled[2 * len(bgr) :].reshape(2, len(bgr), -1))
    return np.dstack([doubled[: 2 * len(bgr) : 2], colour.reshape(len(bgr), -1)])


def nv12(bgr):
    planes = cv2.cvtColor(bgr[: len(bgr) // 2 * 2], cv2.COLOR_BGR2YUV_I420)
    luma = len(planes) * 2 // 3
    return np.vstack([planes[:luma], planes[luma:].reshape(2, -1).T.reshape(-1, planes.shape[1])])


def grey(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


ENCODINGS = {
    "rgb8": lambda bgr: bgr[..., ::-1].copy(),
    "bgr8": lambda bgr: bgr,
    "bgra8": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
    "mono8": grey,
    "mono16": lambda bgr: grey(bgr).astype("<u2") * 16,  # 12 bits of 16
    "bayer_rggb8": bayer,
    "yuv422": lambda bgr: yuyv(bgr)[..., ::-1].copy(),
    "yuv422_yuy2": yuyv,
    "nv12": nv12,
}


@pytest.mark.parametrize("encoding", [*ENCODINGS, "png"])
def test_every_encoding_gives_the_same_picture_and_tracks(tracked, street, clean, encoding):
    def encoded(message):
        bgr = read_image(message)
        if encoding == "png":
            return replace(message, format="png", data=cv2.imencode(".png", bgr)[1].ravel())
        return raw(message.header, encoding, ENCODINGS[encoding](bgr), 374 * (encoding == "nv12"))

    run = tracked(changed(first(street, 2), "Image", encoded))
    image, expected = run.frames[1].cameras[0].image[:374], clean.frames[1].cameras[0].image[:374]
    expected = grey(expected)[..., None] if "mono" in encoding else expected
    assert np.abs(image - expected.astype(float)).mean() < 4
    assert_same(run.tracks[1], clean.tracks[1], 0.05)


def test_a_late_or_uncalibrated_camera_info_leaves_the_lidar_alone_until_then(tracked, street):
    infos = of_kind(street, "CameraInfo")
    blank = (*infos[3][:2], replace(infos[3][2], k=np.zeros(9), p=np.zeros(12)))
    run = tracked([blank, infos[6], *without(street, "CameraInfo")])
    assert [len(frame.cameras) for frame in run.frames] == [0] * 6 + [1] * 4
    assert "no CameraInfo has arrived on /camera/camera_info" in run.log
    assert "its CameraInfo is uncalibrated" in run.log


@pytest.mark.parametrize(
    ("model", "d", "scale"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.002, -0.001, 0.0], 1),
        ("rational_polynomial", [0.4, -0.1, 0.001, 0.001, 0.02, 0.7, -0.05, 0.03], 1),
        ("equidistant", [-0.03, 0.01, 0.0, 0.0], 1),
        ("plumb_bob", [-0.2, 0.05, 0.0, 0.0, 0.0], 0.5),
    ],
)
def test_points_project_onto_what_they_hit_through_any_lens(
    tracked, street, clean, model, d, scale
):
    (view,), records = clean.frames[0].cameras, first(street, 1)
    k, d = view.calibration.matrix, np.array(d)
    grid = np.mgrid[:375, :1242][::-1].reshape(2, -1).T[:, None].astype(np.float32)
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    sources = undistort(grid, k, d, P=k).reshape(375, 1242, 2)
    bent = cv2.resize(
        cv2.remap(view.image, sources, None, cv2.INTER_LINEAR), None, fx=scale, fy=scale
    )
    records = changed(records, "Image", lambda m: raw(m.header, "bgr8", bent))
    records = changed(records, "CameraInfo", lambda m: replace(m, distortion_model=model, d=d))
    (frame,) = tracked(
        [(t.replace("rect_color/compressed", "raw"), *rest) for t, *rest in records]
    ).frames

    straight = project_points(view, frame.points)
    inside = ((straight > 20) & (straight < (1220, 355))).all(1)

    def colours(image, pixels):
        return cv2.blur(image, (3, 3))[tuple(np.round(pixels[inside]).astype(int).T[::-1])].astype(
            float
        )

    truth = colours(view.image, straight)
    assert np.abs(colours(bent, project_points(frame.cameras[0], frame.points)) - truth).mean() < 8
    assert np.abs(colours(bent, straight * scale) - truth).mean() > 15


def turned_camera(street, turn):
    fixed = {t.child_frame_id: matrix_of(t) for t in street[0][2].transforms}
    fixed["camera_optical"] = turn(fixed["camera_optical"])
    return [("/tf_static", street[0][1], transforms(0, "base_link", **fixed)), *street[1:]]


def test_a_camera_frame_with_body_axes_is_named_and_changes_nothing(tracked, street):
    records = first(street, 3)
    run = tracked(turned_camera(records, lambda pose: planar_pose(*pose[:3, 3], 0)))
    assert "'camera_optical' points up, so it has body axes" in run.log
    np.testing.assert_array_equal(
        run.tracks[-1].scores, tracked(without(records, "Image")).tracks[-1].scores
    )


@pytest.mark.parametrize("fault", ["black", "saturated", "turned", "backwards"])
def test_a_faulty_camera_is_no_worse_than_none(tracked, street, fault):
    if fault in ("black", "saturated"):
        blank = np.full((375, 1242), 255 * (fault == "saturated"), np.uint8)
        records = changed(street, "Image", lambda message: raw(message.header, "mono8", blank))
    else:
        yaw = 0.15 if fault == "turned" else np.pi
        records = turned_camera(street, lambda pose: planar_pose(0, 0, 0, yaw) @ pose)
    assert_same(tracked(records).tracks[-1], tracked(without(street, "Image")).tracks[-1], 0.1)


BOXES = [[100, 150, 300, 250], [500, 160, 560, 200]]


def camera_detector(records, topic, boxes=lambda _: BOXES, frame="camera_optical"):
    return [
        (topic, time + SECOND // 20, renamed(rectangles_message(image.header, boxes(n)), frame))
        for n, (_, time, image) in enumerate(of_kind(records, "Image"))
    ]


@pytest.mark.parametrize("images", [True, False])
def test_a_camera_detectors_boxes_reach_their_camera(tracked, street, clean, images):
    records, unusable = first(street, 4), [[np.nan, 0, 9, 9], [5, 5, 5, 9]]
    found = camera_detector(
        records, "/yolo/boxes", lambda n: [BOXES + unusable, [], BOXES, BOXES][n]
    )
    other = [("/rear/camera_info", t, renamed(m, "rear")) for _, t, m in of_kind(records, "Info")]
    run = tracked((records if images else without(records, "Image")) + other + found)
    (view,), (expected,) = run.frames[0].cameras, clean.frames[0].cameras
    assert (view.detections.boxes.tolist(), view.detections.labels) == (BOXES, ["car", "car"])
    assert (view.image is not None) == images and view.delay == pytest.approx(0.01)
    np.testing.assert_allclose(view.calibration.matrix, expected.calibration.matrix)
    np.testing.assert_allclose(view.extrinsic, expected.extrinsic, atol=0.15)
    assert len(run.frames[1].cameras[0].detections) == 0 and expected.detections is None
    assert (
        "left out a detection on /yolo/boxes" in run.log
        and "not finite" in run.log
        and "above 0" in run.log
    )


def test_camera_detections_of_an_unknown_camera_are_named(tracked, street):
    records = first(street, 2)
    other = [("/rear/camera_info", t, renamed(m, "rear")) for _, t, m in of_kind(records, "Info")]
    run = tracked(records + other + camera_detector(records, "/boxes", frame="elsewhere"))
    assert run.frames[1].cameras[0].detections is None
    assert "tracking without /boxes: 0 cameras have its frame 'elsewhere'" in run.log


@pytest.mark.parametrize("frame", ["velodyne", "base_link", "odom"])
def test_outside_boxes_come_with_the_cloud_and_the_images_while_those_last(
    tracked, street, clean, frame
):
    records, boxes = first(street, 6), []
    for (_, time, cloud), seen, tracks in zip(
        of_kind(records, CLOUD), clean.frames, clean.tracks, strict=False
    ):
        origin = {"velodyne": seen.to_world, "base_link": seen.pose, "odom": np.eye(4)}[frame]
        own = transform_boxes(invert(origin), tracks.boxes)
        boxes.append(
            ("/boxes", time + SECOND // 20, detection_message(stamp_of(cloud), frame, own))
        )
    poses = [record for record in records if "tf" in record[0]]
    run = tracked(poses + without(first(street, 3), "TFMessage") + boxes, detections="/boxes")
    assert len(run.tracks) == 6 and run.frames[-1].points is None and not run.frames[-1].cameras
    ours, seen = run.frames[1], clean.frames[1]
    np.testing.assert_allclose(ours.to_world[:3, 3], seen.to_world[:3, 3], atol=1e-6)
    expected = containing_box(
        seen.points, transform_boxes(invert(seen.to_world), clean.tracks[1].boxes), 0.2
    )
    held = containing_box(ours.points, ours.detections.boxes, 0.2)
    assert (held == expected)[expected >= 0].mean() > 0.9
    np.testing.assert_allclose(
        project_points(ours.cameras[0], ours.points[:200]),
        project_points(seen.cameras[0], seen.points[:200]),
        rtol=1e-3,
        atol=0.1,
    )
    assert np.isin(run.tracks[2].ids, run.tracks[-1].ids).mean() > 0.7
