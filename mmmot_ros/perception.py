"""Everything between a frame's sensors and the tracker: the chosen detector, and fusion."""

import pkgutil
from collections.abc import Callable
from typing import cast

import numpy as np

from mmmot_ros.config import Config, suggestion
from mmmot_ros.detection.cluster import find_obstacles
from mmmot_ros.errors import ConfigError, InputError
from mmmot_ros.frame import Frame
from mmmot_ros.objects import Detections
from mmmot_ros.tracking.cues import Cues

#: A user's own detector: boxes in the LiDAR's frame, from a frame with points.
OwnDetector = Callable[[Frame], Detections]
_PUBLIC = {
    "autoware": "mmmot_ros.detection.public.autoware:AutowareDetector",
    "openpcdet": "mmmot_ros.detection.public.openpcdet:OpenPcdetDetector",
}
_LIKELY = 0.3  # a box with a higher score explains the points inside it


class Perception:
    """Turns a frame's cloud and images into detections and matching cues."""

    def __init__(self, config: Config, own: OwnDetector | None = None) -> None:
        self._config, self.detector, self.fusion = config, None, None
        self.is_foreign = own is not None or ":" in config.detector  # so not ours to warm up
        self._other = own or _named_detector(config)
        if self._other is None and config.detector == "builtin":
            # Imported here, so that only a choice that needs torch loads it.
            from mmmot_ros.detection.detector import Detector
            from mmmot_ros.fusion.fusion import fusion_for

            self.detector = Detector(config)
            self.fusion = fusion_for(self.detector, config)

    def perceive(self, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the frame's detections in the LiDAR's frame, and the cues that go with them."""
        config, points, mount = self._config, frame.coordinates(), np.asarray(frame.mount)
        detections = Detections([], [], [])
        if self._other is not None:
            detections = self._other(frame)
            if not isinstance(detections, Detections):
                raise InputError(
                    f"the detector returned {type(detections).__name__}, not Detections"
                )
        elif self.detector is not None:
            found = self.detector.detect(points, mount)
            detections = self.fusion.fuse(found, frame.cameras) if self.fusion else found.detections
        if config.obstacles or config.detector == "cluster":
            known = detections.boxes[detections.scores > _LIKELY]
            detections += find_obstacles(points, mount, config.detection_range, known)
        return detections, self.fusion.cues if self.fusion else None


def _named_detector(config: Config) -> OwnDetector | None:
    """Return the detector that the setting names, unless Perception runs that one itself."""
    name = config.detector
    if name in ("builtin", "cluster"):
        return None
    if name in _PUBLIC:
        return cast(OwnDetector, pkgutil.resolve_name(_PUBLIC[name])(config))
    if ":" not in name:
        choices = ("builtin", "cluster", "external", *_PUBLIC)
        advice = f"{', '.join(choices)} or module:function{suggestion(name, choices)}"
        raise ConfigError(f"detector is {name!r}, but must be {advice}")
    try:
        detector: OwnDetector = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot import the detector {name}: {error}") from error
    return detector
