"""Measure the motion between scans with KISS-ICP (Vizzo et al. 2023)."""

from typing import Any

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.detection.levelling import find_level
from mmmot_ros.geometry.poses import invert, transform_points

_SAMPLES, MIN_POINTS = 16_000, 100
_PICKS = np.sort(np.random.default_rng(0).random(_SAMPLES))  # fixed, so that results repeat
_RANGE = 80.0  # m
_CLEARANCE = 0.4  # m above the ground
_VOXELS = 0.25, 1.5  # m, in a room and on a street
_GRID = 256


def sample(points: Array) -> Array:
    """Return some of a cloud's valid points."""
    few = points[(_PICKS * len(points)).astype(np.intp)] if len(points) > _SAMPLES else points
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", few, few)
        return few[(squares > 0) & (squares < _RANGE**2)]


class ScanMatcher:
    """Registers each scan against a map of the earlier ones. Needs the package kiss-icp.

    The ground is left out: its rings travel with the sensor, and so hold the estimate back.
    """

    def __init__(self) -> None:
        from kiss_icp.config import KISSConfig
        from kiss_icp.kiss_icp import KissICP

        self._new, self._config = KissICP, KISSConfig()
        self._config.data.deskew, self._config.data.max_range = False, _RANGE
        self._config.mapping.max_points_per_voxel = 10
        registration = self._config.registration
        registration.max_num_iterations, registration.convergence_criterion = 100, 1e-3
        registration.max_num_threads = 1
        self.reset()

    def reset(self) -> None:
        """Forget the map."""
        self._icp: Any = None
        self._previous = np.zeros((0, 3))

    def step(self, points: Array, mount: Array, guess: Array | None) -> Array | None:
        """Return a sampled scan's pose in the previous one's frame, or None if that is unknown."""
        level = find_level(points, mount)
        standing = points[points @ level[2, :3] + level[2, 3] > _CLEARANCE].astype(np.float64)
        if len(standing) < MIN_POINTS:
            self.reset()
            return None
        first = self._icp is None
        if first:
            extent = np.percentile(np.linalg.norm(standing, axis=1), 90)
            self._config.mapping.voxel_size = voxel = float(np.clip(extent / 25, *_VOXELS))
            self._config.data.min_range = 2 * voxel  # nearer points may be our own
            self._config.adaptive_threshold.initial_threshold = voxel
            self._icp = self._new(self._config)
        else:
            self._icp.last_delta = self._shift(standing, level) if guess is None else guess
        self._icp.register_frame(standing, np.zeros(0))
        self._previous, step = standing, self._icp.last_delta
        if not np.isfinite(step).all():
            self.reset()
            return None
        return None if first else np.asarray(step)

    def _shift(self, points: Array, level: Array) -> Array:
        """Guess the step from the views from above, since at speed ICP would not find it."""
        cell = self._config.mapping.voxel_size / 3

        def view(cloud: Array) -> Array:
            places = transform_points(level, cloud)[:, :2] / cell + _GRID / 2
            seen = np.histogramdd(places, _GRID, [(0, _GRID)] * 2)[0] > 0
            return cv2.GaussianBlur(seen.astype(np.float32), (0, 0), 1)

        spectra = [np.fft.rfft2(view(cloud)) for cloud in (self._previous, points)]
        product = spectra[0] * spectra[1].conj()
        # Half whitened, so that poles and corners count beside the long walls.
        fit = np.fft.fftshift(np.fft.irfft2(product / np.sqrt(np.abs(product) + 1e-9)))
        shift = np.eye(4)
        shift[:2, 3] = (np.array(np.unravel_index(fit.argmax(), fit.shape)) - _GRID / 2) * cell
        return invert(level) @ shift @ level
