"""The detector that the settings choose, and the source of its boxes' features."""

import pkgutil
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mmmot_ros.config import Config, suggestion
from mmmot_ros.detection.found import Found
from mmmot_ros.errors import ConfigError, InputError
from mmmot_ros.frame import Frame
from mmmot_ros.objects import Detections

if TYPE_CHECKING:
    from mmmot_ros.detection.detector import Detector

#: A user's own detector: boxes in the LiDAR's frame, from a frame with points.
OwnDetector = Callable[[Frame], Detections]
_PUBLIC = {
    "autoware": "mmmot_ros.detection.public.autoware:AutowareDetector",
    "openpcdet": "mmmot_ros.detection.public.openpcdet:OpenPcdetDetector",
}


class Finder:
    """Finds a frame's boxes. Only a choice that needs torch loads it."""

    def __init__(self, config: Config, own: OwnDetector | None = None) -> None:
        self._config = config
        self.is_foreign = own is not None or ":" in config.detector  # so not ours to warm up
        self._name = "" if own else "external" if config.detections else config.detector
        self._other: Any = own or _named_detector(self._name, config)
        self.is_builtin, self.is_external = self._name == "builtin", self._name == "external"
        self.is_cluster = self._name == "cluster"

    @cached_property
    def builtin(self) -> "Detector":
        """Our network, which also describes other detectors' boxes."""
        from mmmot_ros.detection.detector import Detector

        ours = self._config.detector in ("builtin", "external") and not self.is_foreign
        return Detector(self._config if ours else self._config.updated({"detector_model": ""}))

    @property
    def digest(self) -> str:
        """Names the best features: the detector's own if it has any, and else ours."""
        return str(self._other.digest if self._name == "openpcdet" else self.builtin.digest)

    def offers(self, digest: str) -> bool:
        """Say whether `find` can give the features of that name."""
        return digest == self.digest or digest == self.builtin.digest

    def find(self, frame: Frame, digest: str = "") -> Found:
        """Return the frame's own detections or the detector's, with the features named, if any."""
        if frame.detections is not None:
            detections = frame.detections
        elif self.is_external:
            raise InputError("the frame has no detections, and the detector is `external`")
        elif self.is_cluster:
            detections = Detections([], [], [])
        elif self.is_builtin:
            found = self.builtin.detect(frame.coordinates(), np.asarray(frame.mount))
            return found if digest else Found(found.detections)
        elif self._name == "openpcdet" and digest == self.digest:
            return self._other.find(frame)
        else:
            frame.coordinates()
            detections = self._other(frame)
            if not isinstance(detections, Detections):
                kind = type(detections).__name__
                raise InputError(f"the detector returned {kind}, not Detections")
        if (
            digest
            and frame.points is not None
            and len(detections)
            and digest == self.builtin.digest
        ):
            return self.builtin.describe(frame.coordinates(), np.asarray(frame.mount), detections)
        return Found(detections)


def _named_detector(name: str, config: Config) -> Any:
    """Return the detector of that name, unless Finder runs that one itself."""
    if name in ("builtin", "cluster", "external"):
        return None
    if name in _PUBLIC:
        return pkgutil.resolve_name(_PUBLIC[name])(config)
    if ":" not in name:
        choices = ("builtin", "cluster", "external", *_PUBLIC)
        advice = f"{', '.join(choices)} or module:function{suggestion(name, choices)}"
        raise ConfigError(f"detector is {name!r}, but must be {advice}")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot import the detector {name}: {error}") from error
