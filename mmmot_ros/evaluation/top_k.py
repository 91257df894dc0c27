"""Top-k F1 (Khurana et al. 2021): an object counts as found if any of k hypotheses finds it."""

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.evaluation.metrics import Scores


class TopK:
    """Counts over frames, for all labels and for the occluded ones.

    For the occluded ones, tracks that match a visible label are left out, and all others count.
    """

    sizes = (1, 5)

    def __init__(self) -> None:
        #: By k: found, labelled and false.
        self.counts = {
            kind: {k: np.zeros(3, int) for k in self.sizes} for kind in ("all", "occluded")
        }

    def add(self, k: int, occluded: Array, found: Array, tracks: int) -> None:
        """Count one frame: which labels are occluded, the rows of those found, and the tracks."""
        false = tracks - len(found)
        self.counts["all"][k] += (len(found), len(occluded), false)
        self.counts["occluded"][k] += (occluded[found].sum(), occluded.sum(), false)

    def scores(self) -> dict[str, Scores]:
        """Return F1 in percent, for each kind that has labels."""
        return {
            kind: {
                **{
                    f"Top-{k}": round(200 * int(own[0]) / int(own.sum()), 2)
                    for k, own in counts.items()
                },
                "labels": int(counts[1][1]),
            }
            for kind, counts in self.counts.items()
            if counts[1][1]
        }
