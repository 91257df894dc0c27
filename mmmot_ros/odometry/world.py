"""Keep one continuous world to track in, wherever the poses come from."""

import math

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import JUMP_BACK, LONGEST_STEP, is_jump
from mmmot_ros.geometry.poses import invert, planar_pose
from mmmot_ros.odometry.motion import advance, twist_of
from mmmot_ros.odometry.scans import MIN_POINTS, ScanMatcher

_LEAP, _ACCELERATION = 1.5, 10.0  # m and m/s²: a pose further from its prediction has jumped
_TWITCH, _TURN_RATE = 0.3, 3.0  # likewise in rad and rad/s
_BLIND = 1.0  # s that a pose is predicted without any measurement
_SETTLING = 20.0  # s over which the estimate's drift in tilt is taken back


class World:
    """The sensor's pose in the frame that tracking runs in.

    That frame begins as TF's. When poses jump, stop or first arrive, it carries on smoothly, so
    that tracks keep their identities and gain no false speed.
    """

    def __init__(self, matcher: ScanMatcher | None) -> None:
        self._matcher = matcher
        self._restart()

    def _restart(self) -> None:
        #: The sensor's twist, where known.
        self.twist: Array | None = None
        self._pose: Array | None = None
        self._stamp = -math.inf
        self._source: object = None
        self._sensor = ""
        self._from_source = np.eye(4)

    def _predict(self, stamp: float) -> tuple[float, Array | None]:
        if stamp < self._stamp - JUMP_BACK:
            self._restart()
        dt, self.twist = stamp - self._stamp, self.twist_at(stamp)
        if self._pose is None or self.twist is None:
            return dt, self._pose
        return dt, self._pose @ advance(self.twist, dt)

    def twist_at(self, stamp: float) -> Array | None:
        """Return the twist, unless time has jumped since it was measured."""
        return None if is_jump(stamp - self._stamp) else self.twist

    def follow(self, stamp: float, measured: Array, source: str, sensor: str) -> Array:
        """Return the pose that corresponds to a sensor's, as measured in the frame `source`."""
        if sensor != self._sensor and source == self._source:  # the same world, from elsewhere
            self._pose = self.twist = None
        dt, expected = self._predict(stamp)
        self._sensor = sensor
        pose = self._from_source @ measured
        if dt <= 0 and source == self._source:
            return pose
        if expected is not None and (source != self._source or self._jumped(expected, pose, dt)):
            turn = expected[:3, :3] @ measured[:3, :3].T
            self._from_source = planar_pose(0, 0, 0, math.atan2(turn[1, 0], turn[0, 0]))
            self._from_source[:3, 3] = expected[:3, 3] - self._from_source[:3, :3] @ measured[:3, 3]
            pose, self.twist = self._from_source @ measured, None
        elif self._pose is not None and dt <= LONGEST_STEP:
            self.twist = twist_of(invert(self._pose) @ pose, dt)
        self._pose, self._source, self._stamp = pose, source, stamp
        return pose

    def _jumped(self, expected: Array, pose: Array, dt: float) -> bool:
        if self.twist is None:
            return False
        error = twist_of(invert(expected) @ pose, 1.0)
        return (
            math.hypot(*error[:3]) > _LEAP + _ACCELERATION * dt * dt / 2
            or math.hypot(*error[3:]) > _TWITCH + _TURN_RATE * dt
        )

    def estimate(self, stamp: float, points: Array, mount: Array) -> Array | None:
        """Return the pose from a sampled scan, or None if it cannot be estimated."""
        dt, expected = self._predict(stamp)
        matcher = self._matcher
        usable = len(points) >= MIN_POINTS
        if matcher is None or (not usable and dt > _BLIND):
            self._restart()
            return None
        if dt <= 0 or not usable:
            return expected
        if self._source is not matcher or dt > LONGEST_STEP:
            matcher.reset()
        step = matcher.step(points, mount, None if self.twist is None else advance(self.twist, dt))
        pose = mount if expected is None else expected
        if step is not None and self._pose is not None:
            # Averaged, because a scan deskewed with the last step alone makes the steps oscillate.
            twist = twist_of(step, dt)
            self.twist = twist if self.twist is None else (twist + self.twist) / 2
            pose = self._pose @ step
            tilt = np.cross(pose[2, :3], mount[2, :3])
            pose = pose @ advance(np.append(np.zeros(3), -tilt), dt / _SETTLING)
        self._pose, self._source, self._stamp = pose, matcher, stamp
        return pose
