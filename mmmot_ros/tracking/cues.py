"""How learned cues take part in matching."""

from typing import Protocol

import numpy as np

from mmmot_ros.arrays import Array


class Cues(Protocol):
    """Evidence beyond the boxes, about one frame's detections."""

    #: The most by which the cues lower a cost. Pairs further from a match are not shown to them.
    reach: float

    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        """Return the costs of matching tracks with detections, given those of the boxes alone.

        A pair is worth matching below 0.
        """

    def remember(self, ids: Array, rows: Array) -> None:
        """Learn which tracks live on, in rising order, and each one's detection, or -1."""


def apply_cues(cues: Cues, pairs: Array, tracks: Array, observations: Array) -> None:
    """Change the pairs' costs. Among leftovers, the cues decide only the order."""
    ids, rows = tracks["id"][pairs["track"]], observations["row"][pairs["observation"]]
    costs = cues.costs(ids, rows, pairs["plain"])
    favour = np.exp(np.clip((pairs["plain"] - costs) / 2, -3, 3))
    pairs["cost"] = np.minimum(costs, pairs["leftover"] * favour)
