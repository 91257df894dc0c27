"""The tracker: one loop of predict, cost, match, update, start and report."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera, is_jump
from mmmot_ros.objects import Detections, ImageDetections, Tracks
from mmmot_ros.tracking.boxes.space import BoxSpace
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.cues import Cues, apply_cues
from mmmot_ros.tracking.doubts import Doubts
from mmmot_ros.tracking.existence import believe, count_outcomes
from mmmot_ros.tracking.images.space import ImageSpace
from mmmot_ros.tracking.lifecycle import copy_tracks
from mmmot_ros.tracking.matching import match_greedily, match_optimally
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import RULES, TRACK, Update
from mmmot_ros.tracking.space import Scene, Space
from mmmot_ros.tracking.states import update_tracks

AFRESH = 1e3  # s, the time step into a frame that has no predecessor


class Tracker:
    """Follows objects through the detections of consecutive frames.

    Args:
        config: the settings; the defaults if omitted.
        profile: used in place of the file that the `profile` setting names.
    """

    def __init__(self, config: Config | None = None, profile: Profile | None = None) -> None:
        config = config or Config()
        self.profile = profile or Profile.load(config.profile)
        self.classes = Classes(self.profile, config)
        self.boxes = BoxSpace(self.profile, self.classes)
        self.images = ImageSpace(self.profile, self.classes)
        #: The state model of the latest frame.
        self.space: Space = self.boxes
        self.retune(config)
        self._next_id, self._moving = 0, False
        #: Called with each Update. Offline tracking keeps its history this way.
        self.listener: Callable[[Update], None] | None = None
        self.reset()
        self.update(Detections([], [], []), 0.0, np.eye(4))  # compiles, or loads compiled code
        self.reset()

    def retune(self, config: Config) -> None:
        """Go on with other thresholds, keeping the tracks and the profile."""
        self.config, self.rules = config, rules_of(config)
        self._match = match_optimally if config.matching == "optimal" else match_greedily
        self.classes.retune(config, self.space is self.images)
        self.boxes.retune(self.rules)
        self.images.retune(self.rules)

    def reset(self) -> None:
        """Forget every track. Identities go on counting, so that none is used twice."""
        #: Every live track, reported or not, as rows of `records.TRACK`.
        self.table = np.zeros(0, TRACK)
        self._stamp, self._frames = -math.inf, 0
        self._doubts = Doubts(self.profile, self.classes, self.space is self.images)
        self.space.reset()

    def new_identity(self) -> int:
        """Return an identity that no track has had or will have."""
        self._next_id += 1
        return self._next_id - 1

    def update(
        self,
        detections: Detections | ImageDetections,
        stamp: float,
        pose: Any = None,
        *,
        moving: bool = False,
        cues: Cues | None = None,
        cameras: Sequence[Camera] = (),
        points: Any = None,
    ) -> Tracks:
        """Take in one frame and return the tracks at its time, in the world frame or the image.

        Args:
            detections: the frame's boxes, in 3D or in one camera's image.
            stamp: its time in seconds. A repeated or late frame is answered from the existing
                tracks and leaves them unchanged. After a jump in time, tracking starts afresh.
            pose: a 4x4 transform from the boxes' frame to the world. Without it they are the same.
                For image boxes, the 2x3 warp from the previous image to this one.
            moving: the world frame rides on a vehicle whose motion is unknown. When this changes,
                so has the world frame, and tracking starts afresh.
            cues: further evidence for matching.
            cameras: their `detections` confirm, name and carry 3D tracks. For image boxes, the
                one camera, which tells the image's size and perhaps its depths.
            points: the LiDAR's cloud in the boxes' frame, which shows what is hidden.
        """
        space: Space = self.images if isinstance(detections, ImageDetections) else self.boxes
        space.check(scene := Scene(pose, moving, cameras, points))
        labels = np.fromiter(map(self.classes.__getitem__, detections.labels), np.int64)
        dt = self._time_step(stamp, space, scene.moving)
        tracks = copy_tracks(self.table)  # so that a refused frame leaves the tracker as it was

        seen = space.observe(detections, labels, scene)
        self._doubts.lower(seen, self.config)
        space.predict(tracks, seen, dt, scene)
        if dt <= 0:
            tracks["row"] = tracks["observation"] = -1
            return self._report(Update(dt, scene.pose, scene.moving, seen, tracks))
        matches = self._associate(tracks, seen, cues)
        update_tracks(tracks, seen, matches, scene.moving, space.rules)
        self._doubts.review(tracks, seen, matches, dt, self.config)
        count_outcomes(tracks, seen, matches, dt)
        space.find_hidden(tracks, seen, dt, scene)
        tracks = space.renew(tracks, seen, matches, scene)
        update, logits = space.judge(Update(dt, scene.pose, scene.moving, seen, tracks), scene)
        self._next_id = believe(update.table, logits, dt, self._next_id, self.classes.table)
        if cues is not None:
            cues.remember(update.table["id"], update.table["row"])

        self.table = update.table
        self._stamp = float(stamp)
        self._frames += 1
        return self._report(update)

    def _associate(self, tracks: Array, seen: Array, cues: Cues | None) -> Array:
        """Return each track's observation, or -1."""
        pairs = self.space.pairs(tracks, seen, 0.0 if cues is None else cues.reach)
        if cues is not None:
            apply_cues(cues, pairs, tracks, seen)
        return self._match(pairs, len(tracks), len(seen))

    def _report(self, update: Update) -> Tracks:
        if self.listener is not None:
            self.listener(update)
        return self.space.report(update, self._frames)

    def _time_step(self, stamp: float, space: Space, moving: bool) -> float:
        try:
            dt = float(stamp) - self._stamp
        except (TypeError, ValueError):
            dt = stamp = math.nan
        if not abs(float(stamp)) < 1e11:
            raise InputError(f"the stamp must be a finite time in seconds, not {stamp!r}")
        alike = space is self.space and moving == self._moving
        if alike and not is_jump(dt, self.config.memory):
            return dt
        self.space, self._moving = space, moving
        self.classes.retune(self.config, space is self.images)
        self.reset()
        return AFRESH


def rules_of(config: Config) -> Array:
    """Return the settings as compiled code reads them."""
    rules = np.zeros(1, RULES)
    for name in RULES.names or ():
        rules[name] = getattr(config, name)
    return rules
