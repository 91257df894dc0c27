"""Turn consecutive bundles into frames that lie in one world, with or without odometry."""

import math
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.levelling import find_level
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.flat import image_frame
from mmmot_ros.messages.headers import frame_of
from mmmot_ros.messages.places import Place, is_fixed
from mmmot_ros.messages.problems import NO_ODOMETRY, Problems, SetupError
from mmmot_ros.objects import MAX_COORDINATE, Detections
from mmmot_ros.odometry.motion import deskew
from mmmot_ros.odometry.scans import MIN_POINTS, ScanMatcher, sample
from mmmot_ros.odometry.world import World

_FAR = 30.0  # m: a LiDAR always sees something nearer than this
_ABOVE = np.array([0, 0, 1.2])  # m, from most points up to their LiDAR


class Decoder:
    """Decodes one stream of bundles, and supplies the poses and the mounting that TF lacks."""

    def __init__(self, config: Config, problems: Problems) -> None:
        self._config, self._problems = config, problems
        self._matcher = ScanMatcher() if config.ego_motion else None
        self._world = World(self._matcher)
        self._mounts: dict[str, Array] = {}
        self._adrift: str | None = None
        #: What stands in for odometry at present; empty while there is some.
        self.mode = ""

    def warm_up(self) -> None:
        """Compile what a first frame would wait for."""
        points = np.random.default_rng(0).uniform(-20, 20, (1000, 3)).astype(np.float32)
        deskew(points, np.zeros(len(points)), np.zeros(6))
        find_level(points, np.eye(4))

    @np.errstate(all="ignore")  # clouds hold any bits at all
    def decode(self, bundle: Bundle) -> tuple[Bundle, Frame] | None:
        """Return the frame, and the bundle with the way from its tracks to the output frame."""
        if bundle.in_image:
            flat = image_frame(bundle, self._problems)
            return None if flat is None else (bundle, flat)
        place, world, config = bundle.place, self._world, self._config
        to_world = None
        if place.pose is not None:
            names = place.world_frame, place.local_frame
            to_world = world.follow(bundle.time, place.to_world, *names)
            self.mode = ""
        place = place._replace(twist=world.twist_at(bundle.time))
        clouds = [part.message for part in bundle.clouds] + [bundle.message] * bundle.of_cloud
        riding = not any(is_fixed(frame_of(cloud), config) for cloud in clouds)
        frame = replace(bundle, place=place).decode(self._problems, config.deskew and riding)
        if frame is None:
            return None
        if bundle.of_cloud and (centre := self._far_centre(frame, place)) is not None:
            frame = _seen_from(centre, frame)
            shift = planar_pose(centre[0], centre[1], centre[2], 0)
            frame = replace(frame, mount=np.eye(4), pose=place.to_world @ shift)
            self._world = World(self._matcher)
            return replace(bundle, place=place._replace(to_local=shift, twist=None)), frame
        if to_world is None:
            frame = self._estimated(frame, place)
        else:
            frame = replace(frame, pose=to_world @ invert(frame.mount))
        to_output = place.to_output @ place.to_world @ invert(frame.to_world)
        place = place._replace(to_output=to_output, twist=world.twist)
        if bundle.clouds and riding and not bundle.of_cloud:
            frame = _seen_from(bundle.clouds[0].pose[:3, 3], frame)
        return replace(bundle, place=place), frame

    def _far_centre(self, frame: Frame, place: Place) -> Array | None:
        """Return where the LiDAR is, if its cloud is in a fixed frame and TF cannot say."""
        local = place.local_frame
        fixed = is_fixed(local, self._config) or local == self._adrift
        if frame.points is None or not (fixed or place.pose is None):
            return None
        few = frame.points[:: len(frame.points) // 1000 + 1]
        few = few[(np.abs(few) < MAX_COORDINATE).all(1) & few.any(1)]
        if len(few) < MIN_POINTS:
            return None
        if not fixed and np.percentile(np.hypot(few[:, 0], few[:, 1]), 2) < _FAR:
            return None
        if local != self._adrift:
            cause = f"the cloud's frame {local!r} stands still, and TF does not say where we are"
            fix = "publish the cloud in the LiDAR's frame, or the vehicle's pose on /tf"
            self._problems.report("taking the cloud's middle for the LiDAR", SetupError(cause, fix))
        self._adrift, self.mode = local, "the LiDAR's place is estimated"
        return np.median(few, axis=0).astype(float) + _ABOVE

    def _estimated(self, frame: Frame, place: Place) -> Frame:
        points = np.zeros((0, 3), np.float32) if frame.points is None else sample(frame.points)
        mount, local = frame.mount, place.local_frame
        guessed = place.body_frame != self._config.base_frame
        if guessed and local not in self._mounts and len(points) >= MIN_POINTS:
            self._mounts = {local: find_level(points, mount)}
        guessed = guessed and local in self._mounts
        mount = self._mounts[local] if guessed else mount
        to_world = self._world.estimate(frame.stamp, points, mount)
        self._explain(place, mount if guessed else None, to_world is not None)
        pose = None if to_world is None else to_world @ invert(mount)
        return replace(frame, mount=mount, pose=pose)

    def _explain(self, place: Place, guessed: Array | None, estimated: bool) -> None:
        mode = "ego motion is estimated from the clouds"
        if not estimated:
            mode = f"velocities are relative to {place.body_frame!r}"
        if mode == self.mode or place.lack is None:
            return
        self.mode = mode
        cause = f"{place.lack.cause}, so {mode}"
        if guessed is not None:
            tilt = math.degrees(math.acos(min(guessed[2, 2], 1.0)))
            cause += (
                f". The mounting is estimated: {guessed[2, 3]:.2f} m above the ground, "
                f"tilted by {tilt:.1f} degrees"
            )
        self._problems.report(NO_ODOMETRY, SetupError(cause, place.lack.fix))


def _seen_from(origin: Array, frame: Frame) -> Frame:
    """Move the frame's origin to its LiDAR, from where the rays and the ranges count."""
    if frame.points is None or not origin.any():
        return frame
    back = planar_pose(origin[0], origin[1], origin[2], 0)
    found = frame.detections
    if found is not None:
        boxes = transform_boxes(invert(back), found.boxes)
        found = Detections(boxes, found.scores, found.labels, found.velocities)
    return replace(
        frame,
        points=frame.points - origin.astype(np.float32),
        cameras=tuple(replace(view, extrinsic=view.extrinsic @ back) for view in frame.cameras),
        mount=frame.mount @ back,
        detections=found,
    )
