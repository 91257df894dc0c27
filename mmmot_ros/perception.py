"""Everything between a frame's sensors and the tracker: the chosen detector, and fusion."""

import pkgutil
from collections.abc import Callable

import numpy as np

from mmmot_ros.config import Config, suggestion
from mmmot_ros.detection.cluster import find_obstacles
from mmmot_ros.errors import ConfigError, InputError
from mmmot_ros.frame import Frame
from mmmot_ros.objects import Detections
from mmmot_ros.tracking.cues import Cues

#: A user's own detector: boxes in the LiDAR's frame, from a frame with points.
OwnDetector = Callable[[Frame], Detections]
_LIKELY = 0.3  # a box with a higher score explains the points inside it


class Perception:
    """Turns a frame's cloud and images into detections and matching cues."""

    def __init__(self, config: Config, own: OwnDetector | None = None) -> None:
        self._config, self.detector, self.fusion = config, None, None
        self.own = own or (
            None if config.detector in ("builtin", "cluster") else _imported(config.detector)
        )
        if self.own is None and config.detector == "builtin":
            # Imported here, so that no other choice loads torch.
            from mmmot_ros.detection.detector import Detector
            from mmmot_ros.fusion.fusion import Fusion

            self.detector = Detector(config)
            if config.association == "combined":
                self.fusion = Fusion(config, self.detector.device)

    def perceive(self, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the frame's detections in the LiDAR's frame, and the cues that go with them."""
        config, points, mount = self._config, frame.coordinates(), np.asarray(frame.mount)
        detections = Detections([], [], [])
        if self.own is not None:
            detections = self.own(frame)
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


def _imported(name: str) -> OwnDetector:
    choices = ("builtin", "cluster", "external")
    if ":" not in name:
        advice = f"{', '.join(choices)} or module:function{suggestion(name, choices)}"
        raise ConfigError(f"detector is {name!r}, but must be {advice}")
    try:
        detector: OwnDetector = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot import the detector {name}: {error}") from error
    return detector
