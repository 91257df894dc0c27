"""Clouds, images and calibrations in the layouts that drivers write."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmmot_ros import Calibration, MmmotError
from mmmot_ros.messages.building import make
from mmmot_ros.messages.cameras import read_calibration, read_image
from mmmot_ros.messages.clouds import read_points
from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.topics import CLOUD, COMPRESSED_IMAGE, IMAGE
from mmmot_ros.simulation.drive import camera_info, cloud

HEADER = make("std_msgs/msg/Header")
MATRIX = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


@given(
    st.integers(1, 4),
    st.integers(0, 9),
    st.integers(0, 5),
    st.integers(0, 7),
    st.sampled_from(["<f4", ">f4", "<f8", ">f8"]),
    st.permutations("xyz"),
)
def test_any_cloud_layout_gives_the_same_points(height, width, gap, padding, dtype, names):
    points = np.arange(height * width * 3).reshape(height, width, 3) / 4
    offsets = [gap + n * (int(dtype[2]) + gap) for n in range(3)]
    layout = np.dtype(
        {"names": names, "formats": [dtype] * 3, "offsets": offsets, "itemsize": offsets[2] + 11}
    )
    packed = np.zeros((height, width), layout)
    for axis, name in enumerate("xyz"):
        packed[name] = points[..., axis]
    data = np.frombuffer(b"".join(row.tobytes() + b"\xff" * padding for row in packed), np.uint8)
    fields = [
        make("sensor_msgs/msg/PointField", name=n, offset=o, datatype=7 + (dtype[2] == "8"))
        for n, o in zip(names, offsets, strict=True)
    ]
    message = make(
        CLOUD,
        height=height,
        width=width,
        fields=fields,
        is_bigendian=dtype[0] == ">",
        point_step=layout.itemsize,
        row_step=width * layout.itemsize + padding,
        data=data,
    )
    assert read_points(message).tolist() == points.reshape(-1, 3).tolist()


@given(
    st.fixed_dictionaries(
        dict.fromkeys(
            ("height", "width", "point_step", "row_step"),
            st.sampled_from([0, 1, 3, 12, 50, 2**32 - 1]),
        )
    )
)
def test_any_header_gives_points_or_our_own_error(header):
    message = replace(cloud(HEADER, np.ones((50, 3))), **header)
    try:
        assert len(read_points(message)) == header["height"] * header["width"]
    except MmmotError as error:
        assert str(error).startswith("its ")


def test_a_real_drivers_cloud_is_read(data):
    message = typestore().deserialize_cdr(
        (data / "driver_samples/step26_pointcloud2.cdr").read_bytes(), CLOUD
    )
    expected = np.frombuffer(message.data, [("xyz", "<f4", 3), ("rest", "V14")])["xyz"]
    np.testing.assert_array_equal(read_points(message), expected)


def picture():
    return cv2.resize(np.random.default_rng(0).integers(60, 200, (2, 3, 3), np.uint8), (48, 32))


def bayer(bgr):
    mosaic = bgr[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = bgr[::2, ::2, 2], bgr[1::2, 1::2, 0]
    return mosaic


@pytest.mark.parametrize(
    ("encoding", "encode", "grey"),
    [
        ("bgr8", lambda bgr: bgr, False),
        ("rgb8", lambda bgr: bgr[..., ::-1], False),
        ("bgra8", lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), False),
        ("bayer_rggb8", bayer, False),
        ("mono8", lambda bgr: bgr[..., 1], True),
        ("mono16", lambda bgr: bgr[..., 1].astype("<u2") * 257, True),
    ],
)
def test_raw_images_with_padded_rows(encoding, encode, grey):
    rows = [row.tobytes() + b"\0" * 5 for row in encode(picture())]
    message = make(
        IMAGE,
        height=32,
        width=48,
        encoding=encoding,
        step=len(rows[0]),
        data=np.frombuffer(b"".join(rows), np.uint8),
    )
    expected = picture()[..., [1, 1, 1]] if grey else picture()
    assert np.abs(read_image(message) - expected.astype(float)).mean() < 1


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (make(COMPRESSED_IMAGE, format="jpeg"), "not a readable 'jpeg'"),
        (make(IMAGE, height=2, width=2, encoding="bgr8", data=np.zeros(5, np.uint8)), "5 bytes"),
        (make(IMAGE, height=2, width=2, encoding="sepia", data=np.zeros(50, np.uint8)), "sepia"),
        (make(IMAGE, height=2, width=2, encoding="32FC1", data=np.zeros(50, np.uint8)), "32FC1"),
        (make(IMAGE, height=10**5, width=10**5, encoding="bgr8"), "pixels"),
    ],
)
def test_bad_images_are_refused_by_name(message, cause):
    with pytest.raises(MmmotError, match=cause):
        read_image(message)


def test_calibration_follows_the_images_size_and_rectification():
    info = replace(
        camera_info(HEADER, Calibration(MATRIX, 640, 480)), d=np.array([-0.2, 0, 0, 0, 0])
    )
    info.p[:4] = 400, 0, 300, -48
    raw, pose = read_calibration(info, False, 320, 240)
    assert (raw.matrix[0].tolist(), raw.distortion[0], pose.tolist()) == (
        [250, 0, 160],
        -0.2,
        np.eye(4).tolist(),
    )
    rectified, pose = read_calibration(info, True, 640, 480)
    assert (rectified.matrix[0].tolist(), rectified.distortion, pose[0, 3]) == (
        [400, 0, 300],
        (),
        -0.12,
    )
    with pytest.raises(MmmotError, match="uncalibrated"):
        read_calibration(replace(info, k=np.zeros(9)), False, 640, 480)
