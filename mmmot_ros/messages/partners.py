"""Find the images, camera detections and further clouds that go with a leading message."""

from typing import Any, NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.messages.headers import SECOND, frame_of
from mmmot_ros.messages.places import Place
from mmmot_ros.messages.problems import SetupError
from mmmot_ros.messages.streams import Stream
from mmmot_ros.messages.topics import Inputs
from mmmot_ros.messages.transforms import TransformTree

_SKYWARD = 0.7  # the cosine between a camera's axis and the vertical


class Part(NamedTuple):
    """A message of another sensor, paired with the leading one."""

    topic: str
    message: Any
    pose: Array  # from the leading message's frame into an image's, or from a cloud's into it
    delay: float  # seconds from the leading message's stamp to its own
    info: Any = None


class Partners:
    """The streams that accompany the leading topic, and the cameras' calibrations."""

    def __init__(self, tree: TransformTree, config: Config) -> None:
        self._tree = tree
        self._tolerance = round(config.max_image_offset * SECOND)
        self.streams: dict[str, Stream] = {}
        self.infos: dict[str, Any] = {}
        self._inputs = Inputs("", (), {}, ())

    def set_inputs(self, inputs: Inputs) -> None:
        """Follow other topics from now on."""
        self._inputs = inputs
        self.streams = {topic: self.streams.get(topic, Stream()) for topic in inputs.partners}

    def awaited(self, stamp: int) -> bool:
        """Say whether a better partner for this stamp, or a first CameraInfo, may yet come."""
        return any(not stream.silent for stream in self._late(stamp)) or not all(
            topic in self.infos for topic in self._inputs.cameras.values() if topic
        )

    def give_up(self, stamp: int) -> None:
        """Wait no more for what has not come by now, until it speaks again."""
        self.infos = dict.fromkeys(self._inputs.cameras.values()) | self.infos
        for stream in self._late(stamp):
            stream.silent = True

    def _late(self, stamp: int) -> list[Stream]:
        return [s for s in self.streams.values() if not s.settled(stamp, self._tolerance)]

    def find(self, topic: str, stamp: int, place: Place) -> Part:
        """Return a topic's partner for a stamp, or raise the reason why there is none."""
        other_stamp, message = self._nearest(topic, stamp)
        delay = (other_stamp - stamp) / SECOND
        local = (place.local_frame, stamp)
        if self._inputs.in_image:
            return Part(topic, message, np.eye(4), delay)
        if topic in self._inputs.clouds:
            own = frame_of(message), other_stamp
            return Part(topic, message, self._between(local, own, place), delay)
        info = self._info(topic, message)
        optical = frame_of(message) or frame_of(info)
        pose = self._between((optical, other_stamp), local, place)
        if pose[2, :3] @ place.mount[2, :3] > _SKYWARD:
            raise SetupError(
                f"the z axis of its frame {optical!r} points up, so it has body axes",
                "stamp it with an optical frame: z forward, x right and y down",
            )
        return Part(topic, message, pose, delay, info)

    def _nearest(self, topic: str, stamp: int) -> tuple[int, Any]:
        stream = self.streams[topic]
        if not stream.messages:
            raise SetupError("no message has arrived yet", "check that its driver is running")
        other, message = stream.nearest(stamp)
        offset = f"its nearest stamp is {(other - stamp) / SECOND:+.3f} s from the cloud's"
        if abs(other - stamp) <= self._tolerance:
            return other, message
        if stream.silent:
            raise SetupError(
                f"it is silent or late: {offset}", "check its driver, or raise max_wait"
            )
        if abs(other - stamp) < SECOND:
            raise SetupError(offset, "raise its rate, or max_image_offset")
        raise SetupError(
            f"it has stopped, or is on another clock: {offset}", "stamp all sensors with ROS time"
        )

    def _info(self, topic: str, message: Any) -> Any:
        inputs = self._inputs
        names = [inputs.cameras[topic]] if topic in inputs.cameras else inputs.rectangles[topic]
        infos = [self.infos[name] for name in names if self.infos.get(name) is not None]
        if not infos:
            raise SetupError(
                f"no CameraInfo has arrived on {' or '.join(names) or 'any topic'}",
                "publish one with each image, or once as transient-local",
            )
        if len(names) > 1:
            infos = [info for info in infos if frame_of(info) == frame_of(message)]
        if len(infos) != 1:
            raise SetupError(
                f"{len(infos)} cameras have its frame {frame_of(message)!r}",
                "give it its image's header, or publish it beside that camera's camera_info",
            )
        return infos[0]

    def _between(self, target: tuple[str, int], source: tuple[str, int], place: Place) -> Array:
        """Return the pose between two frames at two stamps, allowing for the vehicle's motion."""
        tree, world = self._tree, place.world_frame
        if not tree.connected(target[0], source[0]):
            raise SetupError(
                f"TF has no transform from {source[0]!r} to {target[0]!r}",
                "publish the sensors' mounting on /tf_static",
            )
        into_target = tree.lookup(target[0], world, target[1])
        return np.matmul(into_target, tree.lookup(world, *source))
