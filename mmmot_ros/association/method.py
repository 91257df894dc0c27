"""What a paper provides, and what the single-object trackers have in common."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.history import Crops, Target
from mmmot_ros.association.looks import Looks
from mmmot_ros.association.sight import Places, Sight
from mmmot_ros.geometry.rectangles import rectangle_ious

#: A search region is twice a box's size, so it has this margin on each side.
SEARCH_MARGIN = 0.7
#: From some objects' crops, and pairs of such an object and a detection, to log odds.
Likeness = Callable[[Sequence[Crops], Array, Looks, Array], Array]


class SingleTracker(Protocol):
    """Follows many targets in images, each by its own looks."""

    def learn(self, targets: Sequence[Target], sight: Sight, places: Places) -> None:
        """Take in where targets were detected."""

    def follow(
        self, targets: Sequence[Target], sight: Sight, places: Places
    ) -> tuple[Array, Array]:
        """Search around the expected places. Returns rectangles, and scores in 0..1."""


class Moment(NamedTuple):
    """One frame, before matching."""

    frame: int
    in_image: bool
    looks: Looks
    targets: Sequence[Target]
    expected: Places  # of the targets, by their motion
    followed: Array  # their rectangles by the single-object tracker
    confidence: Array  # its scores; NaN where it did not run

    def overlaps(self) -> Array:
        """Return each target's overlap with each detection: in the image if followed there."""
        found = self.looks.places
        compared = ~np.isnan(self.confidence[:, None]) & (
            self.expected.cameras[:, None] == found.cameras
        )
        by_motion = rectangle_ious(self.expected.plots, found.plots)
        return np.where(compared, rectangle_ious(self.followed, found.rectangles), by_motion)

    def unseen(self) -> Array:
        """Return the seconds since each target's latest detection."""
        return self.looks.stamp - np.array([target.recent[-1].stamp for target in self.targets])


class Method:
    """One paper's cue. Boosted trees turn its description of a pair into log odds."""

    tracker: SingleTracker | None = None
    #: The least score at which that tracker's box stands in for a missing detection.
    bridging = 1.0
    #: Whether it does so without the `bridging` setting, where it looks like its track.
    carries = False

    def prepare(self, moment: Moment) -> Array:
        """Look at a whole frame. Returns the detections' scores, with duplicates at 0."""
        return moment.looks.scores

    def describe(self, moment: Moment, targets: Array, rows: Array) -> Array:
        """Return one row of numbers for each pair of a target and a detection."""
        raise NotImplementedError

    def likeness(self, crops: Sequence[Crops], which: Array, looks: Looks, rows: Array) -> Array:
        """Return how alike pairs of an object's crops and a detection are, on any scale."""
        raise NotImplementedError

    def conclude(self, moment: Moment, rows: Array) -> None:
        """Learn each target's detection, or -1, and decide whether it is still `tracked`."""
