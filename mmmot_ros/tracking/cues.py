"""How learned cues take part in matching."""

from typing import Protocol

from mmmot_ros.arrays import Array

#: Pairs whose cost is further than this from a match are not shown to the cues.
MAX_CUE = 1.0


class Cues(Protocol):
    """Evidence beyond the boxes, about one frame's detections."""

    def costs(self, ids: Array, rows: Array) -> Array:
        """Return what to add to the cost of matching each track with the detection in each row."""

    def remember(self, ids: Array, rows: Array) -> None:
        """Learn which tracks live on, in rising order, and each one's detection, or -1."""
