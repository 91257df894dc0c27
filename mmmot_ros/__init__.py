"""Camera and LiDAR 3D multi-object tracking for ROS 2.

The public names load on first use, so that importing the tracker does not load torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmmot_ros.config import Config
    from mmmot_ros.errors import MmmotError
    from mmmot_ros.frame import Calibration, Camera, Frame
    from mmmot_ros.objects import Detections, ImageDetections, Tracks
    from mmmot_ros.pipeline import Pipeline
    from mmmot_ros.tracking.tracker import Tracker

__all__ = [
    "Calibration",
    "Camera",
    "Config",
    "Detections",
    "Frame",
    "ImageDetections",
    "MmmotError",
    "Pipeline",
    "Tracker",
    "Tracks",
]

_MODULES = {
    "Calibration": "frame",
    "Camera": "frame",
    "Config": "config",
    "Detections": "objects",
    "Frame": "frame",
    "ImageDetections": "objects",
    "MmmotError": "errors",
    "Pipeline": "pipeline",
    "Tracker": "tracking.tracker",
    "Tracks": "objects",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]
