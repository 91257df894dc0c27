"""The whole algorithm, from a frame to tracks."""

import pkgutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.finder import OwnDetector
from mmmot_ros.detection.found import Found
from mmmot_ros.detection.practice import practice_film, practice_frames
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import checked_pose
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.perception import Perception
from mmmot_ros.tracking.cues import Cues
from mmmot_ros.tracking.offline.hindsight import Hindsight
from mmmot_ros.tracking.offline.renaming import renamed
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.rehearsal import rehearse
from mmmot_ros.tracking.tracker import Tracker
from mmmot_ros.viewing.depth import depth_model
from mmmot_ros.viewing.viewer import Viewer

if TYPE_CHECKING:
    from mmmot_ros.association.association import Association
    from mmmot_ros.association.recognition import Recognition

_ASSOCIATION = "mmmot_ros.association.association:Association"
_RECOGNITION = "mmmot_ros.association.recognition:Recognition"


class Pipeline:
    """Detects, fuses and tracks. Creating one loads, compiles and warms up all that it needs.

    Args:
        config: the settings; the defaults if omitted.
        detector: a function from a frame to its detections, in place of the `detector` setting.
    """

    def __init__(self, config: Config | None = None, detector: OwnDetector | None = None) -> None:
        self.config = config = config or Config()
        self.perception = Perception(config, detector)
        ours = self.perception.finder.is_builtin and not config.profile
        self.tracker = Tracker(config, Profile.load("builtin") if ours else None)
        #: The further paper's cue that the settings ask for.
        self.association: Association | None = None
        if config.association not in ("combined", "mahalanobis"):  # these load torch
            self.association = pkgutil.resolve_name(_ASSOCIATION)(config)
        self._recognition: Recognition | None = None  # from a recording's first image on
        self._online: list[tuple[Array, Array]] | None = None  # for `hindsight`, in an image
        self._viewer = Viewer(
            config.camera_motion, depth_model(config) if config.depth_model else None
        )
        #: Those of the latest frame, in the LiDAR's frame. `Tracks.detection_indices` points here.
        self.detections: Any = Detections([], [], [])
        #: How long each stage took on the latest frame.
        self.seconds: dict[str, float] = {}
        self.warm_up()

    def process(self, frame: Frame, found: Found | None = None) -> Tracks:
        """Return the tracks in the world frame or, without a pose, in the vehicle's.

        `found` is what `perception.detect` gave for the frame, if that has run ahead.
        """
        if frame.in_image:
            return self._process_image(frame)
        pose = checked_pose(frame.to_world)
        with self._timing("detect"):
            # Level the cloud, and find its boxes with their bird's-eye features.
            found = found or self.perception.detect(frame)
            # Add the images' features, which give the odds of a birth and the learned distance.
            detections, cues = self.perception.fuse(found, frame)
        with self._timing("track"):
            tracks = self._track(frame, detections, pose, cues)
        self.perception.follow(tracks, frame.stamp)
        return tracks

    def _process_image(self, frame: Frame) -> Tracks:
        with self._timing("detect"):
            cameras = [self._viewer.complete(c) for c in frame.cameras if c.detections is not None]
        with self._timing("track"):
            frame, camera = replace(frame, cameras=tuple(cameras)), cameras[0]
            tracks = self._track(frame, camera.detections, camera.warp, None)
            if self.config.association == "combined" and camera.image is not None:
                self._recognition = self._recognition or pkgutil.resolve_name(_RECOGNITION)()
            if self._recognition is not None:
                tracks = self._recognition.named(frame, self.detections, tracks, self.tracker)
        if self._online is not None:
            self._online.append((tracks.detection_indices, tracks.ids))
        return tracks

    def _track(self, frame: Frame, detections: Any, pose: Any, cues: Cues | None) -> Tracks:
        """Update the tracker. A further paper's cue takes the place of the fusion's."""
        tracker, paper = self.tracker, self.association
        self.detections = paper.look(frame, detections, tracker) if paper else detections
        tracks = tracker.update(
            self.detections,
            frame.stamp,
            pose,
            moving=frame.pose is None,
            cues=paper or cues,
            cameras=frame.cameras,
            points=frame.points,
        )
        return paper.named(tracks, tracker) if paper else tracks

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start

    def detect(self, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the frame's own detections or else the detector's, fused, with their cues."""
        return self.perception.fuse(self.perception.detect(frame), frame)

    def hindsight(self) -> Callable[[], Iterable[Tracks]]:
        """Return a function that gives the offline tracks of the frames from now until its call."""
        tracks = Hindsight(self.tracker).tracks
        if self.association is not None and (regrouped := self.association.revision()):
            return lambda: regrouped(tracks())
        online = self._online = []
        return lambda: renamed(list(tracks()), online) if online else tracks()

    def warm_up(self) -> None:
        """Take every path once on the calling thread, so that no real frame waits. Then restart."""
        finder = self.perception.finder
        if finder.is_external:
            frames = [] if self.config.association == "mahalanobis" else practice_film()
        else:
            frames = practice_frames(with_boxes=finder.is_foreign)
        for frame in frames:
            self.process(frame)
        rehearse(self.tracker, in_image=finder.is_external)
        self.restart()

    def retune(self, config: Config) -> None:
        """Go on with other settings of the tracker, keeping its tracks and its profile."""
        self.config = config
        self.tracker.retune(config)

    def reset(self) -> None:
        """Forget every track. Identities go on counting."""
        self.tracker.reset()
        self._recognition = None
        if self.association is not None:
            self.association.reset()

    def restart(self) -> None:
        """Begin another recording, whose identities count from 0."""
        self.tracker = Tracker(self.config, self.tracker.profile)
        self._viewer.restart()
        self._recognition = self._online = None
        self.perception.restart()
        if self.association is not None:
            self.association.restart()
