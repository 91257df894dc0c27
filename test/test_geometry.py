"""Poses, boxes and projection against SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.scenes import car

from mmmot_ros import Calibration, Camera
from mmmot_ros.geometry.boxes import box_corners, containing_box, footprints_overlap
from mmmot_ros.geometry.poses import invert, pose_from, quaternion_of
from mmmot_ros.geometry.projection import project_boxes, project_points

seeds = st.integers(0, 2**32 - 1)
MATRIX = np.array([[500.0, 0, 320], [0, 510, 240], [0, 0, 1]])
FORWARD = np.array([[0, -1, 0, 0], [0, 0, -1, 0.75], [1, 0, 0, 0], [0, 0, 0, 1.0]])


@given(seeds)
def test_quaternions_agree_with_scipy(seed):
    rotation = Rotation.random(random_state=seed)
    pose = pose_from(np.array([1.0, 2, 3]), 3 * rotation.as_quat())
    np.testing.assert_allclose(pose[:3, :3], rotation.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(invert(pose), np.linalg.inv(pose), atol=1e-12)
    assert abs(quaternion_of(pose) @ rotation.as_quat()) == pytest.approx(1)


@given(seeds)
def test_footprints_overlap_where_opencv_says_so(seed):
    boxes = np.random.default_rng(seed).uniform(
        (-3, -3, 0, 1, 1, 1, -3), (3, 3, 0, 5, 3, 1, 3), (2, 7)
    )
    shared, _ = cv2.intersectConvexConvex(*box_corners(boxes)[:, :4, :2].astype(np.float32))
    assert footprints_overlap(*boxes, 0.0) == (shared > 0)


def test_points_are_found_in_turned_boxes():
    points = np.array([[10, 2, 1], [12, 0, 1], [10, 0, 1.6], [np.nan, 0, 0]])
    assert containing_box(points, np.array([car(10, 0, np.pi / 2)]), 0.0).tolist() == [
        0,
        -1,
        -1,
        -1,
    ]


@given(seeds, st.sampled_from([10, 300]), st.sampled_from([0.0, 0.4]))
def test_every_point_is_given_the_last_box_that_holds_it(seed, extent, margin):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform((-extent, -9, 0, 1, 1, 1, -3), (extent, 9, 1, extent / 2, 5, 3, 3), (9, 7))
    points = rng.uniform((-extent, -9, -1), (extent, 9, 2), (500, 3))
    expected = np.full(len(points), -1)
    for row, box in enumerate(boxes):
        own = Rotation.from_euler("z", -box[6]).apply(points - box[:3])
        expected[(np.abs(own) <= box[3:6] / 2 + margin).all(1)] = row
    assert containing_box(points, boxes, margin).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("distortion", "fisheye"),
    [
        ((), False),
        ((-0.28, 0.07, 0.002, -0.001, 0.01), False),
        ((0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.02), False),
        ((0.05, -0.02, 0.004, -0.001), True),
    ],
)
def test_projection_agrees_with_opencv(distortion, fisheye):
    points = np.random.default_rng(0).uniform((-3, -2, 5), (3, 2, 20), (50, 1, 3))
    model = cv2.fisheye if fisheye else cv2
    expected, _ = model.projectPoints(
        points, np.zeros(3), np.zeros(3), MATRIX, np.array(distortion or (0.0,) * 5)
    )
    camera = Camera("", Calibration(MATRIX, 640, 480, distortion, fisheye), np.eye(4))
    np.testing.assert_allclose(project_points(camera, points[:, 0]), expected[:, 0], atol=1e-6)


def test_only_boxes_in_view_are_seen_even_with_strong_distortion():
    boxes = np.array([car(12.2), car(-10), car(0, 3), car(12, 22)])
    rectangles, shares = project_boxes(Camera("", Calibration(MATRIX, 640, 480), FORWARD), boxes)
    assert rectangles[0] == pytest.approx([320 - 45, 240 - 38.25, 320 + 45, 240 + 38.25])
    assert shares.tolist() == [1, 0, 0, 0]
    barrel = Camera("", Calibration(MATRIX, 640, 480, (-0.3, 0, 0, 0)), FORWARD)
    assert project_boxes(barrel, boxes)[1][3] == 0


def test_a_box_beside_the_lens_is_cut_there():
    camera = Camera("", Calibration(MATRIX, 640, 480), FORWARD)
    (rectangle,), (share,) = project_boxes(camera, np.array([car(1, 1.9)]))
    assert rectangle == pytest.approx([0, 0, 320 - 500 / 3.2, 479]) and 0 < share < 0.01
