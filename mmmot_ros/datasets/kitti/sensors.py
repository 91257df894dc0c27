"""KITTI's scans, images and poses."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.kitti.calibration import Rig
from mmmot_ros.datasets.tables import read_rows
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.poses import invert

PERIOD = 0.1  # s between frames
_EARTH_RADIUS = 6378137.0  # m


def read_scan(path: Path, columns: int = 3) -> Array:
    """Return the first columns of a file of float32 x, y, z and reflectance."""
    if path.stat().st_size % 16:
        raise InputError(f"{path} is not a KITTI scan: its size is no multiple of 16 bytes")
    return np.ascontiguousarray(np.fromfile(path, "<f4").reshape(-1, 4)[:, :columns])


def read_cameras(folder: Path, name: str, rig: Rig) -> tuple[Camera, ...]:
    """Return the camera with the image of this name, or nothing if there is no such image."""
    for path in (folder / f"{name}.png", folder / f"{name}.jpg"):
        if path.exists():
            image = cv2.imread(str(path))
            if image is None:
                raise InputError(f"{path} is not a readable image")
            calibration = replace(
                rig.camera.calibration, width=image.shape[1], height=image.shape[0]
            )
            return (replace(rig.camera, calibration=calibration, image=image),)
    return ()


def read_poses(path: Path, rig: Rig) -> Array:
    """Return the LiDAR's poses relative to its first, from oxts records or 3x4 camera poses."""
    poses: list[Array] = []
    for row in read_rows(path):
        row.expect(12, 30)
        values = row.numbers()
        if len(values) == 30:
            if not poses:
                scale = np.cos(np.radians(values[0]))
            pose = _imu_pose(values, scale) @ invert(rig.from_imu)
        else:
            pose = np.vstack([np.reshape(values, (3, 4)), [0, 0, 0, 1]]) @ rig.to_rectified
        if not np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.02):
            raise row.error("this is not a rotation and a translation")
        poses.append(pose)
    if not poses:
        raise InputError(f"{path} holds no poses")
    return invert(poses[0]) @ np.array(poses)


def _imu_pose(values: list[float], scale: float) -> Array:
    """Place an oxts record on a Mercator map whose scale is true at the drive's latitude."""
    latitude, longitude = np.radians(values[:2])
    roll, pitch, yaw = (
        cv2.Rodrigues(angle * axis)[0] for angle, axis in zip(values[3:6], np.eye(3), strict=True)
    )
    pose = np.eye(4)
    pose[:3, :3] = yaw @ pitch @ roll
    east = scale * _EARTH_RADIUS * longitude
    north = scale * _EARTH_RADIUS * np.arcsinh(np.tan(latitude))
    pose[:3, 3] = east, north, values[2]
    return pose
