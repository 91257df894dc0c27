"""Measure the motion between scans."""

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.detection.levelling import find_level
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.odometry.registration import RANGE, Kiss, Nearest, best_registration

_SAMPLES, MIN_POINTS = 16_000, 100
_PICKS = np.sort(np.random.default_rng(0).random(_SAMPLES))  # fixed, so that results repeat
_CLEARANCE = 0.4  # m above the ground
_VOXELS = 0.25, 1.5  # m, in a room and on a street
_GRID = 256


def sample(points: Array) -> Array:
    """Return some of a cloud's valid points."""
    few = points[(_PICKS * len(points)).astype(np.intp)] if len(points) > _SAMPLES else points
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", few, few)
        return few[(squares > 0) & (squares < RANGE**2)]


class ScanMatcher:
    """Registers each scan against a map of the earlier ones.

    The ground is left out: its rings travel with the sensor, and so hold the estimate back.
    """

    def __init__(self) -> None:
        self._new, self._voxel = best_registration(), 0.0
        self.reset()

    def reset(self) -> None:
        """Forget the map."""
        self._registration: Kiss | Nearest | None = None
        self._previous = np.zeros((0, 3))

    def step(self, points: Array, mount: Array, guess: Array | None) -> Array | None:
        """Return a sampled scan's pose in the previous one's frame, or None if that is unknown."""
        level = find_level(points, mount)
        standing = points[points @ level[2, :3] + level[2, 3] > _CLEARANCE].astype(np.float64)
        ranges = np.linalg.norm(standing, axis=1)
        voxel = float(np.clip(np.percentile(ranges, 90) / 25, *_VOXELS)) if len(ranges) else 0.0
        if self._registration is None or not voxel / 2 < self._voxel < 2 * voxel:
            self._registration, self._voxel = None, voxel  # as on leaving a garage
        first = self._registration is None
        apart = standing[ranges > 2 * self._voxel]  # nearer points may be our own
        if len(apart) < MIN_POINTS:
            self.reset()
            return None
        if self._registration is None:
            self._registration, guess = self._new(self._voxel), np.eye(4)
        elif guess is None:
            guess = self._shift(standing, level)
        step, self._previous = self._registration.step(apart, guess), standing
        if not np.isfinite(step).all():
            self.reset()
            return None
        return None if first else step

    def _shift(self, points: Array, level: Array) -> Array:
        """Guess the step from the views from above, since at speed ICP would not find it."""
        cell = self._voxel / 3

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
