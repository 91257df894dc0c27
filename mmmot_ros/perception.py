"""Everything between a frame's sensors and the tracker: the chosen detector, and fusion."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mmmot_ros.config import Config
from mmmot_ros.detection.cluster import find_obstacles
from mmmot_ros.detection.finder import Finder, OwnDetector
from mmmot_ros.detection.found import Found
from mmmot_ros.errors import ModelError
from mmmot_ros.frame import Frame
from mmmot_ros.fusion.motion import guess_velocities
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.cues import Cues

if TYPE_CHECKING:
    from mmmot_ros.fusion.fusion import Fusion

_LIKELY = 0.3  # a box with a higher score explains the points inside it


class Perception:
    """Turns a frame's cloud and images into detections and matching cues.

    The networks load with the first frame that needs them, so boxes alone never load torch.
    """

    def __init__(self, config: Config, own: OwnDetector | None = None) -> None:
        self._config, self.finder = config, Finder(config, own)
        self._features = ""  # the digest of those that the fusion reads, if the finder has them
        self._latest: tuple[Tracks, float] | None = None

    @cached_property
    def fusion(self) -> "Fusion | None":
        """The fusion that the settings ask for."""
        config = self._config
        if config.association == "mahalanobis" or self.finder.is_cluster:
            return None
        from mmmot_ros.fusion.fusion import Fusion
        from mmmot_ros.fusion.model import FusionModel

        model = FusionModel.of(config)
        advice = "run `mmmot train fusion`"
        if self.finder.offers(model.detector):
            self._features = model.detector
        elif config.fusion_model:
            raise ModelError(
                f"{config.fusion_model} was trained for another detector; {advice} with this one"
            )
        else:
            logging.getLogger("mmmot_ros").warning(
                "the fusion uses the images alone; for this detector's features too, %s", advice
            )
        return Fusion(model, config) if model.camera_alone or self.finder.is_builtin else None

    def _fusion_for(self, frame: Frame) -> "Fusion | None":
        return self.fusion if frame.sensed else None

    def detect(self, frame: Frame) -> Found:
        """Return the frame's own boxes or the detector's, with the features that fusion reads."""
        return self.finder.find(frame, self._features if self._fusion_for(frame) else "")

    def fuse(self, found: Found, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the detections with their final scores and any obstacles, and their cues."""
        config, fusion = self._config, self._fusion_for(frame)
        detections = found.detections
        if fusion is not None:
            velocities = self._latest and guess_velocities(detections, frame, *self._latest)
            detections = fusion.fuse(found, frame, velocities)
        if frame.detections is None and (config.obstacles or self.finder.is_cluster):
            known = detections.boxes[detections.scores > _LIKELY]
            mount = np.asarray(frame.mount)
            detections += find_obstacles(frame.coordinates(), mount, config.detection_range, known)
        return detections, fusion.cues if fusion and config.learned_distance else None

    def rehearse(self) -> None:
        """Spend a second or two now, so that no frame of a new size is late."""
        if self.finder.is_builtin:
            self.finder.builtin.search.rehearse()
            if self.fusion is not None:
                self.fusion.describer.rehearse()

    def follow(self, tracks: Tracks, stamp: float) -> None:
        """Learn how objects move, for cameras that fire before or after the scan."""
        self._latest = tracks, stamp

    def restart(self) -> None:
        """Forget the earlier frames."""
        self._latest = None
        if fusion := vars(self).get("fusion"):
            fusion.restart()
