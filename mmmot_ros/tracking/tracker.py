"""The tracker: one loop of predict, cost, match, update, start and report."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.poses import checked_pose
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.costs import gated_pairs
from mmmot_ros.tracking.cues import Cues, apply_cues
from mmmot_ros.tracking.existence import believe, count_outcomes, judge_tracks
from mmmot_ros.tracking.lifecycle import copy_tracks, renew_tracks
from mmmot_ros.tracking.matching import match_greedily, match_optimally
from mmmot_ros.tracking.observations import observe
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import INPUTS, RULES, TRACK, Update
from mmmot_ros.tracking.reporting import report
from mmmot_ros.tracking.states import predict_tracks, update_tracks
from mmmot_ros.tracking.witnesses import Witnesses, any_detections

_IDENTITY, _NO_VELOCITIES = np.eye(4), np.zeros((0, 2))
_JUMP_BACK = 1.0  # s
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
        self._networks = (
            self.profile.vehicle_existence.packed(INPUTS),
            self.profile.existence.packed(INPUTS),
        )
        self.retune(config)
        self._next_id, self._moving = 0, False
        #: Called with each Update. Offline tracking keeps its history this way.
        self.listener: Callable[[Update], None] | None = None
        self.reset()
        self.update(Detections([], [], []), 0.0)  # compiles, or loads compiled code
        self.reset()

    def retune(self, config: Config) -> None:
        """Go on with other thresholds, keeping the tracks and the profile."""
        self.config, self.rules = config, rules_of(config)
        self._match = match_optimally if config.matching == "optimal" else match_greedily
        self.classes.retune(config)

    def reset(self) -> None:
        """Forget every track. Identities go on counting, so that none is used twice."""
        #: Every live track, reported or not, as rows of `records.TRACK`.
        self.table = np.zeros(0, TRACK)
        self._stamp, self._frames = -math.inf, 0
        self._witnesses: Witnesses | None = None

    def update(
        self,
        detections: Detections,
        stamp: float,
        pose: Any = None,
        *,
        moving: bool = False,
        cues: Cues | None = None,
        cameras: Sequence[Camera] = (),
    ) -> Tracks:
        """Take in one frame and return the tracks at its time, in the world frame.

        Args:
            detections: the frame's boxes.
            stamp: its time in seconds. A repeated or late frame is answered from the existing
                tracks and leaves them unchanged. After a jump in time, tracking starts afresh.
            pose: a 4x4 transform from the boxes' frame to the world. Without it they are the same.
            moving: the world frame rides on a vehicle whose motion is unknown. When this changes,
                so has the world frame, and tracking starts afresh.
            cues: further evidence for matching.
            cameras: their `detections` confirm, name and carry tracks. Images are not needed.
        """
        pose = _IDENTITY if pose is None else checked_pose(pose)
        labels = np.fromiter(map(self.classes.__getitem__, detections.labels), np.int64)
        velocities = _NO_VELOCITIES if detections.velocities is None else detections.velocities
        witnessed = any_detections(cameras)
        dt = self._time_step(stamp, moving)
        # On a copy, so that a refused frame leaves the tracker as it was.
        tracks, classes, rules = copy_tracks(self.table), self.classes.table, self.rules

        seen = observe(
            detections.boxes, detections.scores, labels, velocities, pose, classes, rules
        )
        predict_tracks(tracks, dt, pose, moving, classes, rules)
        if dt <= 0:
            tracks["row"] = tracks["observation"] = -1
            return self._report(Update(dt, pose, moving, seen, tracks))
        pairs = gated_pairs(tracks, seen, classes, rules, 0.0 if cues is None else cues.reach)
        if cues is not None:
            apply_cues(cues, pairs, tracks, seen)
        matches = self._match(pairs, len(tracks), len(seen))
        update_tracks(tracks, seen, matches, moving, rules)
        count_outcomes(tracks, seen, matches, dt)
        tracks = renew_tracks(tracks, seen, matches, moving, classes, rules)
        update = Update(dt, pose, moving, seen, tracks)
        logits = judge_tracks(tracks, pose, *self._networks, classes)
        if witnessed or self._witnesses:
            self._witnesses = self._witnesses or Witnesses(self.profile, self.classes)
            update, logits = self._witnesses.hear(cameras, update, logits, rules)
        self._next_id = believe(update.table, logits, self._next_id, self.classes.table)
        if update.notes is not None:
            update.notes["id"] = update.table["id"]
        if cues is not None:
            cues.remember(update.table["id"], update.table["row"])

        self.table, self._stamp, self._frames = update.table, float(stamp), self._frames + 1
        return self._report(update)

    def _report(self, update: Update) -> Tracks:
        if self.listener is not None:
            self.listener(update)
        return report(update.table, update.notes, self._frames, self.classes, self.rules)

    def _time_step(self, stamp: float, moving: bool) -> float:
        try:
            dt = float(stamp) - self._stamp
        except (TypeError, ValueError):
            dt = stamp = math.nan
        if not abs(float(stamp)) < 1e11:
            raise InputError(f"the stamp must be a finite time in seconds, not {stamp!r}")
        if moving == self._moving and -_JUMP_BACK <= dt <= max(self.config.memory, 2.0):
            return dt
        self.reset()
        self._moving = moving
        return AFRESH


def rules_of(config: Config) -> Array:
    """Return the settings as compiled code reads them."""
    rules = np.zeros(1, RULES)
    for name in RULES.names or ():
        rules[name] = getattr(config, name)
    return rules
