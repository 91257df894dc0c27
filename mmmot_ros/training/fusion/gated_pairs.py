"""Find out which pairs the tracker weighs, and what they cost before any learned distance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.frame import Frame
from mmmot_ros.fusion.cues import FeatureCues
from mmmot_ros.tracking.tracker import Tracker

# Keep every so many frames. The slower the rate, the more often motion alone is in doubt.
_STEPS = (1, 2, 3, 4, 5)


class _Listener:
    """Cues that change nothing. Detections are numbered on from `first`."""

    reach = FeatureCues.reach

    def __init__(self) -> None:
        self.first, self.pairs = 0, [np.zeros((0, 3))]
        self._latest: dict[int, int] = {}

    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        earlier = [self._latest[identity] for identity in ids]
        self.pairs.append(np.column_stack([earlier, self.first + rows, plain]))
        return plain

    def remember(self, ids: Array, rows: Array) -> None:
        self._latest.update(zip(ids[rows >= 0], self.first + rows[rows >= 0], strict=True))


def gated_pairs(steps: Sequence[tuple[Frame, int]], config: Config) -> Iterator[Array]:
    """Yield rows of a track's latest detection, a new detection, and their cost.

    Each step is a frame of detections and the number of its first. The drive is tracked at
    several rates, with and without its odometry.
    """
    for step in _STEPS if len(steps) > 1 else ():
        for start in range(step):
            tracker, listener = Tracker(config), _Listener()
            for frame, listener.first in steps[start::step]:
                own = replace(frame, pose=None) if start % 2 else frame
                assert own.detections is not None
                tracker.update(
                    own.detections, own.stamp, own.to_world, moving=own.pose is None, cues=listener
                )
            yield np.concatenate(listener.pairs)
