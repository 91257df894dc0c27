"""A user's model of how far away the things in an image are."""

import pkgutil
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import ConfigError, ModelError
from mmmot_ros.networks.sessions import open_session

_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_MODEL_SIDE = 448  # for a model that takes any size; patches of 14, 16 and 32 all divide it


def depth_model(config: Config) -> Callable[[Array], Array]:
    """Return the function from a BGR image to distances that `depth_model` names."""
    name = config.depth_model
    if name.lower().endswith(".onnx"):
        return _OnnxDepth(Path(name), config)
    try:
        model: Callable[[Array], Array] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"depth_model must be an .onnx file or module:function, not {name!r}: {error}"
        ) from error
    return model


class _OnnxDepth:
    """A network from one normalised RGB image to relative inverse depth, as MiDaS is."""

    def __init__(self, path: Path, config: Config) -> None:
        # `device=cuda` may be meant for torch alone, so a runtime without CUDA is no error here.
        device = "auto" if config.device == "cuda" else config.device
        self._session = open_session(path, device, config.threads, {})
        self._input, *others = self._session.get_inputs()
        if others or len(self._input.shape) != 4 or self._input.shape[1] != 3:
            raise ModelError(f"the depth model {path} must take one (1, 3, H, W) image")

    def __call__(self, image: Array) -> Array:
        size = [side if isinstance(side, int) else _MODEL_SIDE for side in self._input.shape[:1:-1]]
        rgb = cv2.resize(image, size)[..., ::-1] / 255
        batch = ((rgb - _MEAN) / _SPREAD).transpose(2, 0, 1)[None].astype(np.float32)
        inverse = np.maximum(self._session.run(None, {self._input.name: batch})[0].squeeze(), 1e-6)
        return np.asarray(inverse.mean() / inverse)  # its scale differs from image to image
