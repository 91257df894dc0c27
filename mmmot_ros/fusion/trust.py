"""Decide how far each camera is believed, so that a faulty one does no harm."""

import logging
import math
from dataclasses import dataclass, field

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Camera, is_jump

# The share of clear LiDAR objects that a camera confirms: for no trust, and for full trust.
_BROKEN, _SOUND = 0.62, 0.85
_PRIOR, _PRIOR_OBJECTS = 0.8, 4.0
_MEMORY = 3.0  # s


@dataclass
class _Record:
    stamp: float = -math.inf
    sample: Array = field(default_factory=lambda: np.zeros(0))  # of the latest image
    changed: float = 0.0  # when that last changed
    objects: float = 0.0
    confirmed: float = 0.0


class Trust:
    """Watches the cameras of one stream. An image that stays for over `stale` seconds is frozen."""

    def __init__(self, stale: float) -> None:
        self._stale = stale
        self._records: dict[str, _Record] = {}
        self._told: set[str] = set()

    def is_live(self, camera: Camera, stamp: float) -> bool:
        """Note a camera's image, and say whether it can show the present."""
        if camera.image is None:
            return False
        record = self._records.get(camera.name)
        if record is None or is_jump(stamp - record.stamp, _MEMORY):
            record = self._records[camera.name] = _Record(stamp)
        kept = math.exp(-abs(stamp - record.stamp) / _MEMORY)
        record.objects, record.confirmed = kept * record.objects, kept * record.confirmed
        record.stamp, sample = stamp, camera.image[::23, ::23]
        if not np.array_equal(sample, record.sample):
            record.sample, record.changed = sample.copy(), stamp
        frozen = stamp - record.changed > self._stale
        if frozen:
            self._tell(camera, "its image does not change")
        return not frozen

    def weigh(self, camera: Camera, confirmed: Array) -> float:
        """Learn which clear LiDAR objects a live camera confirmed. Returns its weight in 0..1."""
        record = self._records[camera.name]
        record.objects += len(confirmed)
        record.confirmed += confirmed.sum()
        share = (record.confirmed + _PRIOR * _PRIOR_OBJECTS) / (record.objects + _PRIOR_OBJECTS)
        if share < _BROKEN and record.objects > 10 * _PRIOR_OBJECTS:
            advice = "check its calibration and exposure"
            self._tell(camera, f"few of the LiDAR's objects are recognised in it; {advice}")
        return min(max((share - _BROKEN) / (_SOUND - _BROKEN), 0.0), 1.0)

    def _tell(self, camera: Camera, cause: str) -> None:
        text = f"tracking without {camera.name} while {cause}"
        if text not in self._told:
            self._told.add(text)
            logging.getLogger("mmmot_ros").warning(text)
