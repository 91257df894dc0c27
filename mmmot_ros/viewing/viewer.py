"""Complete one camera's views with its motion and their depths."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera
from mmmot_ros.viewing.motion import measured_warp, small_grey


class Viewer:
    """Fills in the warp and the depth of one camera's successive views, where it has an image."""

    def __init__(self, motion: bool, depth: Callable[[Array], Array] | None = None) -> None:
        self._motion, self._depth = motion, depth
        self._previous: Array | None = None

    def restart(self) -> None:
        """Forget the previous image."""
        self._previous = None

    def complete(self, camera: Camera) -> Camera:
        """Return the camera with whatever it lacks and its image tells."""
        previous, self._previous = self._previous, None
        if camera.image is None:
            return camera
        image = np.asarray(camera.image)
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise InputError(f"an image must be (H, W, 3) uint8, not {image.shape} {image.dtype}")
        if self._depth is not None and camera.depth is None:
            camera = replace(camera, depth=self._depth(image))
        if self._motion and camera.warp is None:
            self._previous = grey = small_grey(image)
            if previous is not None and previous.shape == grey.shape:
                camera = replace(camera, warp=measured_warp(previous, grey, camera))
        return camera
