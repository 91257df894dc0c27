"""Decide which frames are the vehicle and the world, and where a message lies in them."""

from typing import NamedTuple

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import SetupError
from mmmot_ros.messages.transforms import Joint, TransformTree

_STALE_POSE = SECOND // 2
_FIXED_FRAMES = ("odom", "map", "world")
_UPRIGHT = 0.8  # the cosine of the tilt


class Place(NamedTuple):
    """Where one frame is tracked."""

    #: Set when the message's frame does not ride on the vehicle, or holds boxes and is not upright.
    #: It takes the data into the vehicle's, because detecting and judging depend on the viewpoint.
    into_vehicle: Array | None
    local_frame: str  # of the data, after that
    mount: Array
    pose: Array | None
    body_frame: str
    world_frame: str  # the vehicle's own, without odometry
    output_frame: str
    to_output: Array  # from the frame that tracking runs in
    lack: SetupError | None  # why there is no pose
    joints: list[Joint]  # what TF says of these frames
    output_rides: bool  # the output frame moves with the vehicle
    twist: Array | None = None  # of the local frame, once decoding has found it
    to_local: Array | None = None  # from the decoded frame, if decoding has moved its origin

    @property
    def to_world(self) -> Array:
        """From the local frame to `world_frame`."""
        return self.mount if self.pose is None else self.pose @ self.mount


def is_fixed(frame: str, config: Config) -> bool:
    """Say whether a frame's name marks it as standing still."""
    return frame == config.world_frame or frame.rpartition("/")[2] in _FIXED_FRAMES


class Places:
    """Locates the leading messages in a transform tree."""

    def __init__(self, tree: TransformTree, config: Config) -> None:
        self._tree, self._config = tree, config
        self._had_odometry = True

    def is_known(self, sensor: str, stamp: int) -> bool:
        """Say whether waiting for more transforms would be of no use."""
        _, world, lack = self._frames(sensor, stamp)
        output = self._config.output_frame or world
        if not self._tree.connected(sensor, output) or (lack and self._had_odometry):
            return False  # the first pose, or the first of a new pass, may be just behind
        lags = (self._tree.lag(frame, sensor, stamp) for frame in (world, output))
        return not any(0 < lag <= _STALE_POSE for lag in lags)

    def locate(self, sensor: str, stamp: int, upright: bool = False) -> Place:
        """Return the place of a message with this frame and stamp, in an upright frame if asked."""
        tree = self._tree
        body, world, lack = self._frames(sensor, stamp)
        self._had_odometry = not lack
        output = self._config.output_frame or world
        if not tree.connected(world, output):
            raise SetupError(
                f"TF does not link output_frame {output!r} to the frame {sensor!r}",
                f"publish that transform, or choose among {', '.join(tree.ancestors(sensor))}",
            )
        mount = tree.lookup(body, sensor, stamp)
        local = sensor
        if is_fixed(sensor, self._config) or (upright and mount[2, 2] < _UPRIGHT):
            local = body
        # Of poses on another clock, the latest is the best there is.
        moment = 0 if tree.lag(output, world, stamp) > _STALE_POSE else stamp
        return Place(
            into_vehicle=None if local == sensor else mount,
            local_frame=local,
            mount=mount if local == sensor else tree.lookup(body, body, stamp),
            pose=None if lack else tree.lookup(world, body, stamp),
            body_frame=body,
            world_frame=world,
            output_frame=output,
            to_output=tree.lookup(output, world, moment),
            lack=lack,
            joints=tree.joints((sensor, body, output), 0 if lack else moment),
            output_rides=tree.rigid_root(output) == tree.rigid_root(body),
        )

    def _frames(self, sensor: str, stamp: int) -> tuple[str, str, SetupError | None]:
        """Return the vehicle's frame, the world's, and why odometry is lacking, if it is."""
        tree, config = self._tree, self._config
        known = tree.connected(sensor, config.base_frame)
        if known and is_fixed(sensor, config):  # then the vehicle's pose is only a viewpoint
            known = tree.lag(sensor, config.base_frame, stamp) <= _STALE_POSE
        body = config.base_frame if known else tree.rigid_root(sensor)
        world = (
            config.world_frame
            if tree.connected(sensor, config.world_frame)
            else tree.ancestors(sensor)[-1]
        )
        if not is_fixed(world, config) and world == tree.rigid_root(body):
            cause = f"TF has no fixed frame above {body!r}"
            return body, body, SetupError(cause, "publish odometry, on /tf or as an Odometry topic")
        if (lag := tree.lag(world, sensor, stamp)) > _STALE_POSE:
            cause = f"the poses in {world!r} are {lag / SECOND:.2f} s from the sensor's stamp"
            fix = "check that they still come, and stamp them and the sensor with one clock"
            return body, body, SetupError(cause, fix)
        return body, world, None
