"""The tree of coordinate frames that /tf and /tf_static describe."""

import bisect
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.poses import invert, pose_from, slerp
from mmmot_ros.messages.headers import JUMP_BACK, SECOND, frame_of, stamp_of

_HISTORY = 10 * SECOND
_MAX_SAMPLES = 20_000
_EXTRAPOLATION = SECOND // 2  # beyond this a link holds still


@dataclass
class _Link:
    """The poses of one frame in its parent: x, y, z and a unit quaternion, by stamp."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    poses: list[Array] = field(default_factory=list)

    def add(self, stamp: int, pose: Array) -> None:
        if self.static or (self.stamps and stamp < self.stamps[-1] - JUMP_BACK):
            self.stamps, self.poses = [], []
        at = bisect.bisect_left(self.stamps, stamp)
        replaced = slice(at, at + (self.stamps[at : at + 1] == [stamp]))
        self.stamps[replaced], self.poses[replaced] = [stamp], [pose]
        stale = max(
            bisect.bisect_left(self.stamps, stamp - _HISTORY), len(self.stamps) - _MAX_SAMPLES
        )
        del self.stamps[:stale], self.poses[:stale]

    def at(self, stamp: int) -> Array:
        if len(self.stamps) == 1 or stamp == 0:  # as in tf2, no stamp means the latest
            return pose_from(self.poses[-1][:3], self.poses[-1][3:])
        later = min(max(bisect.bisect_left(self.stamps, stamp), 1), len(self.stamps) - 1)
        start, end = self.stamps[later - 1 : later + 1]
        first, second = self.poses[later - 1 : later + 1]
        reach = min(_EXTRAPOLATION, 10 * (end - start))
        fraction = (min(max(stamp, start - reach), end + reach) - start) / (end - start)
        return pose_from(
            first[:3] + fraction * (second[:3] - first[:3]), slerp(first[3:], second[3:], fraction)
        )


class TransformTree:
    """Remembers the last seconds of every transform, and interpolates between them."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, message: Any, static: bool) -> None:
        """Take in a TFMessage. Its usable transforms are kept even when another is refused."""
        refused = ""
        for stamped in message.transforms:
            parent, child = frame_of(stamped), stamped.child_frame_id.lstrip("/")
            t, q = stamped.transform.translation, stamped.transform.rotation
            length = math.hypot(q.x, q.y, q.z, q.w)
            if not (1e-3 < length < 1e3 and math.hypot(t.x, t.y, t.z) < 1e8):
                refused = (
                    f"the transform from {parent!r} to {child!r} is not finite or has no rotation"
                )
            elif child in self.ancestors(parent):
                refused = f"the transform from {parent!r} to {child!r} would close a loop"
            else:
                link = self._links.get(child)
                if link is None or (link.parent, link.static) != (parent, static):
                    link = self._links[child] = _Link(parent, static)
                pose = np.array(
                    [t.x, t.y, t.z, q.x / length, q.y / length, q.z / length, q.w / length]
                )
                link.add(stamp_of(stamped), pose)
        if refused:
            raise InputError(refused)

    def ancestors(self, frame: str) -> list[str]:
        """Return a frame, its parent, and so on up to the root of its tree."""
        chain = [frame]
        while chain[-1] in self._links:
            chain.append(self._links[chain[-1]].parent)
        return chain

    def connected(self, first: str, second: str) -> bool:
        """Say whether two frames are in one tree."""
        return self.ancestors(first)[-1] == self.ancestors(second)[-1]

    def rigid_root(self, frame: str) -> str:
        """Return the highest ancestor that static transforms alone lead to."""
        return next(
            f for f in self.ancestors(frame) if f not in self._links or not self._links[f].static
        )

    def lag(self, target: str, source: str, stamp: int) -> int:
        """Return how far a stamp lies outside what is known of the path between two frames."""
        moving = [
            link
            for side in self._path(target, source)
            for link in side
            if stamp and not link.static
        ]
        return max(
            [
                0,
                *(
                    max(stamp - link.stamps[-1], link.stamps[0] - stamp - JUMP_BACK)
                    for link in moving
                ),
            ]
        )

    def lookup(self, target: str, source: str, stamp: int) -> Array:
        """Return the pose that takes points from `source` into `target` at a stamp."""
        poses = [np.eye(4), np.eye(4)]
        for side, links in enumerate(self._path(target, source)):
            for link in links:
                poses[side] = link.at(stamp) @ poses[side]
        return invert(poses[0]) @ poses[1]

    def _path(self, target: str, source: str) -> tuple[list[_Link], list[_Link]]:
        if not self.connected(target, source):
            raise InputError(f"TF has no transform from {source!r} to {target!r}")
        above_target, above_source = self.ancestors(target), self.ancestors(source)
        return (
            [self._links[frame] for frame in above_target if frame not in above_source],
            [self._links[frame] for frame in above_source if frame not in above_target],
        )
