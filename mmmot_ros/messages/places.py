"""Decide which frames are the vehicle and the world, and where a message lies in them."""

from typing import NamedTuple

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.transforms import TransformTree

_STALE_POSE = SECOND // 2
_FIXED_FRAMES = ("odom", "map", "world")


class Place(NamedTuple):
    """Where one frame is tracked."""

    #: Set when the message's frame does not ride on the vehicle. It takes the data into the
    #: vehicle's, because detecting and judging depend on where the sensor is.
    into_vehicle: Array | None
    local_frame: str  # of the data, after that
    mount: Array
    pose: Array | None
    world_frame: str  # the vehicle's own, without odometry
    output_frame: str
    to_output: Array  # from the world frame


class Places:
    """Locates the leading messages in a transform tree."""

    def __init__(self, tree: TransformTree, config: Config, problems: Problems) -> None:
        self._tree, self._config, self._problems = tree, config, problems
        self._had_odometry = True

    def is_known(self, sensor: str, stamp: int) -> bool:
        """Say whether waiting for more transforms would be of no use."""
        _, world, lack = self._frames(sensor, stamp)
        output = self._config.output_frame or world
        if not self._tree.connected(sensor, output) or (lack and self._had_odometry):
            return False  # the first pose, or the first of a new pass, may be just behind
        return all(self._tree.lag(frame, sensor, stamp) == 0 for frame in (world, output))

    def locate(self, sensor: str, stamp: int) -> Place:
        """Return the place of a message with this frame and stamp."""
        tree, (body, world, lack) = self._tree, self._frames(sensor, stamp)
        if lack and self._had_odometry:
            self._problems.report("no odometry", f"{lack}, so tracks are relative to {body!r}")
        self._had_odometry = not lack
        output = self._config.output_frame or world
        if not tree.connected(world, output):
            raise InputError(f"TF does not link output_frame {output!r} to the frame {sensor!r}")
        local = body if self._is_fixed(sensor) else sensor
        return Place(
            into_vehicle=None if local == sensor else tree.lookup(local, sensor, stamp),
            local_frame=local,
            mount=tree.lookup(body, local, stamp),
            pose=None if lack else tree.lookup(world, body, stamp),
            world_frame=world,
            output_frame=output,
            to_output=tree.lookup(output, world, stamp),
        )

    def _is_fixed(self, frame: str) -> bool:
        return frame == self._config.world_frame or frame in _FIXED_FRAMES

    def _frames(self, sensor: str, stamp: int) -> tuple[str, str, str]:
        """Return the vehicle's frame, the world's, and why odometry is lacking, if it is."""
        tree, config = self._tree, self._config
        known = tree.connected(sensor, config.base_frame)
        body = config.base_frame if known else tree.rigid_root(sensor)
        world = (
            config.world_frame
            if tree.connected(sensor, config.world_frame)
            else tree.ancestors(sensor)[-1]
        )
        if not self._is_fixed(world) and world == tree.rigid_root(body):
            return body, body, f"TF has no fixed frame above {body!r}"
        if (lag := tree.lag(world, sensor, stamp)) > _STALE_POSE:
            return (
                body,
                body,
                f"the poses in {world!r} are {lag / SECOND:.2f} s from the sensor's stamp",
            )
        return body, world, ""
