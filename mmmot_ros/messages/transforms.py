"""The tree of coordinate frames that /tf and /tf_static describe."""

import bisect
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.poses import invert, pose_from, quaternion_of, slerp
from mmmot_ros.messages.headers import JUMP_BACK, SECOND, frame_of, stamp_of

_HISTORY = 10 * SECOND
_MAX_SAMPLES, MAX_FRAMES = 20_000, 2000  # of a link; of the tree
_EXTRAPOLATION = SECOND // 2  # beyond this a link holds still


class Joint(NamedTuple):
    """One link of the tree at one time."""

    parent: str
    child: str
    pose: Array
    static: bool


@dataclass
class _Link:
    """The poses of one frame in its parent: x, y, z and a unit quaternion, by stamp."""

    parent: str
    static: bool
    from_tf: bool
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
        refused = None
        for stamped in message.transforms:
            parent, child = frame_of(stamped), stamped.child_frame_id.lstrip("/")
            t, q = stamped.transform.translation, stamped.transform.rotation
            try:
                pose = _checked(parent, child, t, q)
                self._link(parent, child, static, from_tf=True).add(stamp_of(stamped), pose)
            except InputError as error:
                refused = error
        if refused:
            raise refused

    def add_pose(self, message: Any, vehicle: str) -> None:
        """Take in an Odometry or a stamped pose of the vehicle, unless TF says where that is."""
        parent, stamp = frame_of(message) or "odom", stamp_of(message)
        child = getattr(message, "child_frame_id", "").lstrip("/") or vehicle
        given = getattr(message.pose, "pose", message.pose)
        pose = _checked(parent, child, given.position, given.orientation)
        root = self.rigid_root(child)
        link = self._links.get(root)
        if link.from_tf if link else self.connected(parent, root):
            return
        if root != child:  # a frame has one parent, so the pose must be that of the topmost
            matrix = pose_from(pose[:3], pose[3:]) @ self.lookup(child, root, 0)
            pose = np.append(matrix[:3, 3], quaternion_of(matrix))
        self._link(parent, root, static=False, from_tf=False).add(stamp, pose)

    def _link(self, parent: str, child: str, static: bool, from_tf: bool) -> _Link:
        link = self._links.get(child)
        if link is None or (link.parent, link.static, link.from_tf) != (parent, static, from_tf):
            if child in self.ancestors(parent):
                raise InputError(f"the transform from {parent!r} to {child!r} would close a loop")
            if link is None and len(self._links) == MAX_FRAMES:
                raise InputError(f"TF names more frames than the limit of {MAX_FRAMES}")
            link = self._links[child] = _Link(parent, static, from_tf)
        return link

    def joints(self, frames: tuple[str, ...], stamp: int) -> list[Joint]:
        """Return the links from these frames up to their roots."""
        children = dict.fromkeys(f for frame in frames for f in self.ancestors(frame)[:-1])
        links = [(child, self._links[child]) for child in children]
        return [Joint(link.parent, child, link.at(stamp), link.static) for child, link in links]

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
        links = [link for side in self._path(target, source) for link in side]
        spans = [link.stamps for link in links if stamp and not link.static]
        return max([0, *(max(stamp - own[-1], own[0] - stamp - JUMP_BACK) for own in spans)])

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


def _checked(parent: str, child: str, t: Any, q: Any) -> Array:
    length = math.hypot(q.x, q.y, q.z, q.w)
    if not (1e-3 < length < 1e3 and math.hypot(t.x, t.y, t.z) < 1e8):
        raise InputError(
            f"the transform from {parent!r} to {child!r} is not finite or has no rotation"
        )
    return np.array([t.x, t.y, t.z, q.x / length, q.y / length, q.z / length, q.w / length])
