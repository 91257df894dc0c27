"""KITTI's calibration files, and its boxes in the camera's frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.tables import Row, read_rows
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Calibration, Camera
from mmmot_ros.geometry.poses import invert, transform_points

# No calibration file of the tracking or object sets holds the image size. Each day of recording
# has its own, and its own focal length.
_SIZE_BY_FOCAL_LENGTH = {
    721.5377: (1242, 375),
    707.0493: (1224, 370),
    718.3351: (1238, 374),
    718.856: (1241, 376),
}
_SPELLINGS = {"r_rect": "r0_rect", "tr_velo_cam": "tr_velo_to_cam", "tr_imu_velo": "tr_imu_to_velo"}


@dataclass(frozen=True)
class Rig:
    """The sensors of the KITTI car."""

    to_rectified: Array  # from the LiDAR to the frame that labels are in
    camera: Camera  # the left colour camera
    from_imu: Array  # to the LiDAR

    def from_kitti(self, values: Array) -> Array:
        """Take rows of h, w, l, x, y, z, ry into boxes in the LiDAR's frame."""
        centres = values[:, 3:6] - values[:, :1] * (0, 0.5, 0)
        centres = transform_points(invert(self.to_rectified), centres)
        return np.column_stack([centres, values[:, 2::-1], -values[:, 6] - np.pi / 2])

    def to_kitti(self, boxes: Array) -> Array:
        """Undo `from_kitti`."""
        bottoms = transform_points(self.to_rectified, boxes[:, :3]) + boxes[:, 5:6] * (0, 0.5, 0)
        return np.column_stack(
            [boxes[:, 5:2:-1], bottoms, (np.pi / 2 - boxes[:, 6]) % (2 * np.pi) - np.pi]
        )


_AXES = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
#: Only swaps the axes, for boxes that come without a calibration.
NOMINAL_RIG = Rig(_AXES, Camera("", Calibration(np.eye(3), 1, 1), _AXES), np.eye(4))


class _Entries:
    def __init__(self, *paths: Path) -> None:
        self._paths = paths
        self._rows: dict[str, Row] = {}
        for row in (row for path in paths for row in read_rows(path)):
            name = row.cells[0].rstrip(":").lower()
            self._rows[_SPELLINGS.get(name, name)] = row

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def matrix(self, name: str, columns: int) -> Array:
        """Return an entry of three rows, filled up to 4x4."""
        if name not in self._rows:
            raise InputError(f"{self._paths[0]} has no {name} entry")
        self._rows[name].expect(1 + 3 * columns)
        matrix = np.eye(4)
        matrix[:3, :columns] = np.reshape(self._rows[name].numbers(1), (3, columns))
        return matrix


def read_rig(path: Path) -> Rig:
    """Read a calibration file of the tracking or the object set."""
    entries = _Entries(path)
    to_rectified = entries.matrix("r0_rect", 3) @ entries.matrix("tr_velo_to_cam", 4)
    from_imu = entries.matrix("tr_imu_to_velo", 4) if "tr_imu_to_velo" in entries else np.eye(4)
    return Rig(to_rectified, _camera(path, entries.matrix("p2", 4), to_rectified), from_imu)


def read_raw_rig(folder: Path) -> Rig:
    """Read the calibration files of one day of raw drives."""
    entries = _Entries(folder / "calib_cam_to_cam.txt", folder / "calib_velo_to_cam.txt")
    to_camera = entries.matrix("r", 3)
    to_camera[:3, 3] = entries.matrix("t", 1)[:3, 0]
    to_rectified = entries.matrix("r_rect_00", 3) @ to_camera
    return Rig(
        to_rectified, _camera(folder, entries.matrix("p_rect_02", 4), to_rectified), np.eye(4)
    )


def _camera(path: Path, projection: Array, to_rectified: Array) -> Camera:
    matrix = projection[:3, :3]
    if np.linalg.det(matrix) <= 0:
        raise InputError(f"{path}: the left colour camera has no focal length")
    shift = np.eye(4)
    shift[:3, 3] = np.linalg.solve(matrix, projection[:3, 3])
    width, height = _SIZE_BY_FOCAL_LENGTH.get(round(matrix[0, 0], 4), (1242, 375))
    return Camera("image_02", Calibration(matrix, width, height), shift @ to_rectified)
