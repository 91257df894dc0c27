"""Drive down a simulated street, and record it as a bag with labels."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.bag_writing import bag_writer
from mmmot_ros.datasets.labels import Truth, write_labels
from mmmot_ros.frame import Calibration, Camera, Frame
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose
from mmmot_ros.messages.building import make, make_header, tf_message
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.topics import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE
from mmmot_ros.messages.transforms import Joint
from mmmot_ros.simulation.sensors import World, lidar_directions, photograph, scan
from mmmot_ros.simulation.street import Street, make_street

PERIOD = 0.1  # s
DEMO_SEED, DEMO_FRAMES = 2027, 100
_START = 1_700_000_000 * SECOND
_LIDAR = planar_pose(0.9, 0, 1.9, 0)
_OPTICAL = np.array([[0, 0, 1, 1.4], [-1, 0, 0, 0], [0, -1, 0, 1.65], [0, 0, 0, 1]])
_CALIBRATION = Calibration(np.array([[480, 0, 400], [0, 480, 130], [0, 0, 1.0]]), 800, 250)


def true_objects(street: Street, time: float, sensor: Array) -> Truth:
    """Return the road users within 100 m of a sensor's pose, in its frame."""
    boxes = transform_boxes(invert(sensor), np.array([actor.box(time) for actor in street.actors]))
    near = np.flatnonzero(np.hypot(boxes[:, 0], boxes[:, 1]) < 100)
    return Truth(near, boxes[near], np.array([street.actors[n].label for n in near], object))


def simulate_drive(
    rng: np.random.Generator, frames: int, period: float = PERIOD
) -> Iterator[tuple[Frame, Truth]]:
    """Yield what a 64-beam LiDAR and a front camera see along a random street."""
    street = make_street(rng, frames * period)
    world = World(street)
    beams = lidar_directions(64, -22, 6, 1400)
    for time in np.arange(frames) * period:
        world.set_time(time)
        pose = street.ego_pose(time)
        image = photograph(
            world, pose @ _OPTICAL, _CALIBRATION.matrix, _CALIBRATION.width, _CALIBRATION.height
        )
        camera = Camera("camera", _CALIBRATION, invert(_OPTICAL) @ _LIDAR, image)
        frame = Frame(float(time), scan(rng, world, pose @ _LIDAR, beams), (camera,), _LIDAR, pose)
        yield frame, true_objects(street, time, pose @ _LIDAR)


def record_drive(folder: Path, drive: Iterable[tuple[Frame, Truth]]) -> None:
    """Write a simulated drive as the bag `bag` and its labels.csv."""
    truths = []
    with bag_writer(folder / "bag") as record:
        record(
            "/tf_static",
            _START,
            transforms(_START, "base_link", lidar=_LIDAR, camera_optical=_OPTICAL),
        )
        for frame, truth in drive:
            image = frame.cameras[0].image
            assert frame.pose is not None and frame.points is not None and image is not None
            stamp = _START + round(frame.stamp * SECOND)
            header = make_header(stamp, "camera_optical")
            jpeg = cv2.imencode(".jpg", image)[1].ravel()
            record("/tf", stamp, transforms(stamp, "odom", base_link=frame.pose))
            record("/camera/camera_info", stamp, camera_info(header, _CALIBRATION))
            record(
                "/camera/image/compressed",
                stamp,
                make(COMPRESSED_IMAGE, header=header, format="jpeg", data=jpeg),
            )
            record("/lidar/points", stamp, cloud(make_header(stamp, "lidar"), frame.points))
            truths.append(truth)
    write_labels(folder / "labels.csv", truths)


def transforms(stamp: int, parent: str, **children: Array) -> Any:
    """Return a TFMessage with the poses of frames in their parent."""
    return tf_message(stamp, [Joint(parent, *child, static=False) for child in children.items()])


def cloud(header: Any, points: Array) -> Any:
    """Return a PointCloud2 of x, y and z."""
    fields = [
        make("sensor_msgs/msg/PointField", name=name, offset=4 * i, datatype=7, count=1)
        for i, name in enumerate("xyz")
    ]
    data = np.ascontiguousarray(points, "<f4").view(np.uint8).ravel()
    return make(
        CLOUD,
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=12,
        row_step=len(data),
        data=data,
    )


def camera_info(header: Any, calibration: Calibration) -> Any:
    """Return the CameraInfo of a pinhole camera."""
    return make(
        CAMERA_INFO,
        header=header,
        width=calibration.width,
        height=calibration.height,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=calibration.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([calibration.matrix, np.zeros(3)]).ravel(),
    )
