"""What one camera's images tell beyond its boxes: how it moves, and how far away things are."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import ConfigError, InputError, ModelError, optional_import
from mmmot_ros.frame import Camera

_WIDTH = 640  # pixels, at which motion is measured
_CORNERS, _MIN_CORNERS = 300, 12
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_MODEL_SIDE = 448  # for a model that takes any size; patches of 14, 16 and 32 all divide it


class Viewer:
    """Fills in the warp and the depth of one camera's successive views, where it has an image."""

    def __init__(self, motion: bool, depth_model: str = "") -> None:
        self._motion, self._depth = motion, _depth_model(depth_model) if depth_model else None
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
            self._previous = grey = _small_grey(image)
            if previous is not None and previous.shape == grey.shape:
                camera = replace(camera, warp=_warp(previous, grey, camera))
        return camera


def _small_grey(image: Array) -> Array:
    cv2 = optional_import("cv2", "measuring the camera's motion")
    grey, factor = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), max(image.shape[1] // _WIDTH, 1)
    return cv2.resize(grey, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _warp(previous: Array, grey: Array, camera: Camera) -> Array | None:
    """Follow the background's corners back into the previous image, and fit a similarity."""
    cv2 = optional_import("cv2", "measuring the camera's motion")
    scale, background = camera.calibration.width / grey.shape[1], np.full_like(grey, 255)
    if found := camera.detections:
        for box in np.maximum(found.boxes[found.scores > 0.3] / scale, 0).astype(int):
            background[box[1] : box[3], box[0] : box[2]] = 0
    corners = cv2.goodFeaturesToTrack(grey, _CORNERS, 0.01, 10, mask=background)
    if corners is None:
        return None
    earlier, followed, _ = cv2.calcOpticalFlowPyrLK(grey, previous, corners, None, winSize=(15, 15))
    followed = followed.ravel() > 0
    if followed.sum() < _MIN_CORNERS:
        return None
    warp, agreeing = cv2.estimateAffinePartial2D(
        earlier[followed], corners[followed], ransacReprojThreshold=1.5
    )
    if warp is None or agreeing.sum() < _MIN_CORNERS or not 0.5 < np.hypot(*warp[0, :2]) < 2:
        return None
    return np.asarray(warp * (1, 1, scale))


def _depth_model(name: str) -> Callable[[Array], Array]:
    if name.lower().endswith(".onnx"):
        return _OnnxDepth(Path(name))
    try:
        model: Callable[[Array], Array] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"depth_model must be an .onnx file or module:function, not {name!r}: {error}"
        ) from error
    return model


class _OnnxDepth:
    """A network from one normalised RGB image to relative inverse depth, as MiDaS is."""

    def __init__(self, path: Path) -> None:
        runtime = optional_import("onnxruntime", "a depth model")
        try:
            self._session = runtime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
        except Exception as error:  # the runtime's errors share no other base
            raise ModelError(f"cannot load the depth model {path}: {error}") from error
        self._input, *others = self._session.get_inputs()
        if others or len(self._input.shape) != 4 or self._input.shape[1] != 3:
            raise ModelError(f"the depth model {path} must take one (1, 3, H, W) image")

    def __call__(self, image: Array) -> Array:
        size = [side if isinstance(side, int) else _MODEL_SIDE for side in self._input.shape[:1:-1]]
        rgb = optional_import("cv2", "a depth model").resize(image, size)[..., ::-1] / 255
        batch = ((rgb - _MEAN) / _SPREAD).transpose(2, 0, 1)[None].astype(np.float32)
        inverse = np.maximum(self._session.run(None, {self._input.name: batch})[0].squeeze(), 1e-6)
        return np.asarray(inverse.mean() / inverse)  # its scale differs from image to image
