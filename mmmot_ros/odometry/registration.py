"""Register each scan against a map of the earlier ones, from a guess of the step between them."""

from collections import deque

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.odometry.motion import advance

RANGE = 80.0  # m
_ROUNDS, _SETTLED = 100, 1e-3  # the most, and the correction that ends them
_KEY_SCANS, _FAMILIAR = 8, 0.7  # in the map; a scan of which it holds a smaller share joins it
# Pairs that lie along a wall hold each correction back. Any factor below 2 still lowers the error.
_OVERSHOOT = 1.7
_QUICKLY_BUILT = {"leafsize": 32, "balanced_tree": False, "compact_nodes": False}


class Kiss:
    """KISS-ICP (Vizzo et al. 2023), from the package kiss-icp."""

    def __init__(self, voxel: float) -> None:
        from kiss_icp.config import KISSConfig
        from kiss_icp.kiss_icp import KissICP

        config = KISSConfig()
        config.data.deskew, config.data.min_range, config.data.max_range = False, 0.0, RANGE
        config.mapping.voxel_size, config.mapping.max_points_per_voxel = voxel, 10
        config.adaptive_threshold.initial_threshold = voxel
        config.registration.max_num_iterations = _ROUNDS
        config.registration.convergence_criterion = _SETTLED
        config.registration.max_num_threads = 1
        self._icp = KissICP(config)

    def step(self, points: Array, guess: Array) -> Array:
        """Return a scan's pose in the previous one's frame."""
        self._icp.last_delta = guess
        self._icp.register_frame(points, np.zeros(0))
        return np.asarray(self._icp.last_delta)


class Nearest:
    """Robust point-to-point ICP on SciPy's k-d tree. It stands in where kiss-icp is missing."""

    def __init__(self, voxel: float) -> None:
        from scipy.spatial import KDTree  # slow, and not needed with odometry

        self._new_tree, self._voxel = KDTree, voxel
        self._scans: deque[Array] = deque(maxlen=_KEY_SCANS)
        self._pose = self._key_pose = np.eye(4)

    def step(self, points: Array, guess: Array) -> Array:
        """Return a scan's pose in the previous one's frame."""
        previous, voxel, familiar = self._pose, self._voxel, 0.0
        if self._scans:
            self._pose, familiar = self._fitted(_thinned(points, voxel), previous @ guess)
        moved = (invert(self._key_pose) @ self._pose - np.eye(4))[:3] * (10, 10, 10, 1)  # at 10 m
        if familiar < _FAMILIAR or np.linalg.norm(moved) > voxel:
            self._scans.append(transform_points(self._pose, _thinned(points, voxel / 4)))
            self._tree = self._new_tree(np.vstack(self._scans), **_QUICKLY_BUILT)
            self._key_pose = self._pose
        return invert(previous) @ self._pose

    def _fitted(self, points: Array, pose: Array) -> tuple[Array, float]:
        """Return the pose that fits the map best, and the share of points that lie on it."""
        x, y, z = points.T
        none = np.zeros(len(points))
        turning = np.array([[none, z, -y], [-z, none, x], [y, -x, none]]).transpose(2, 0, 1)
        slopes = np.dstack([np.broadcast_to(np.eye(3), turning.shape), turning]).reshape(-1, 6)
        for _ in range(_ROUNDS):
            placed = transform_points(pose, points)
            gaps, nearest = self._tree.query(placed, eps=0.5, distance_upper_bound=2 * self._voxel)
            errors = (self._tree.data.take(nearest, 0, mode="clip") - placed) @ pose[:3, :3]
            weights = (1 + (2 * gaps / self._voxel) ** 2) ** -2  # Geman-McClure
            weighed = slopes.T * weights.repeat(3)
            twist = np.linalg.solve(weighed @ slopes + 1e-6 * np.eye(6), weighed @ errors.ravel())
            pose = pose @ advance(twist, _OVERSHOOT)
            if np.linalg.norm(twist) < _SETTLED:
                break
        return pose, float((gaps < self._voxel).mean())


def _thinned(points: Array, voxel: float) -> Array:
    """Keep the first point of each voxel."""
    keys = np.floor(points / voxel).astype(np.int64) @ (1, 2**20, 2**40)
    return points[np.unique(keys, return_index=True)[1]]


def best_registration() -> type[Kiss | Nearest]:
    """Return KISS-ICP where it is installed; it has no build for Python 3.14 or later."""
    try:
        Kiss(1.0)
    except ImportError:
        Nearest(1.0)  # so that no frame waits for SciPy to load
        return Nearest
    return Kiss
