"""The default's cue in an image: identities that are known again by their colours."""

from collections.abc import Sequence

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.history import Crops, History
from mmmot_ros.association.identities import Identities
from mmmot_ros.association.looks import Looks, Onlooker
from mmmot_ros.association.sight import Sight
from mmmot_ros.frame import Frame, is_jump
from mmmot_ros.objects import ImageDetections, Tracks
from mmmot_ros.tracking.tracker import Tracker

_CROPS = 5
_SLOPE, _EVEN = 12.5, 0.5  # log odds for each unit of the cosine, and where they are 0


class Recognition:
    """Renames one stream's image tracks. It needs no network, and leaves the matching alone."""

    def __init__(self) -> None:
        self._onlooker = Onlooker()
        self.reset()

    def reset(self) -> None:
        """Forget the earlier frames."""
        self._history, self._identities, self._stamp = History(), Identities(_likeness), -np.inf
        self._onlooker.restart()

    def named(
        self, frame: Frame, detections: ImageDetections, tracks: Tracks, tracker: Tracker
    ) -> Tracks:
        """Return the tracks of the update just made, under the identities that they look like."""
        if is_jump(frame.stamp - self._stamp, tracker.config.memory):
            self.reset()
        if frame.stamp > self._stamp:  # a late frame changes nothing
            self._stamp, table = frame.stamp, tracker.table
            looks = self._onlooker(Sight(frame), detections.boxes, detections.scores)
            self._history.add(table["id"].tolist(), table["row"].tolist(), looks)
            self._identities.update(
                tracker, tracks.ids, looks, self._history, frame.cameras[0].warp
            )
        return self._identities.named(tracks)


def _likeness(crops: Sequence[Crops], which: Array, looks: Looks, rows: Array) -> Array:
    known = [[crop.embedding for crop in own.spread(_CROPS)] for own in crops]
    return _SLOPE * (looks.cosines(rows, known, which) - _EVEN)
