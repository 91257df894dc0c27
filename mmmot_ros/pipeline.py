"""The whole algorithm, from a frame to tracks."""

import time

from mmmot_ros.config import Config
from mmmot_ros.detection.finder import OwnDetector
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import checked_pose
from mmmot_ros.geometry.viewing import Viewer
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.perception import Perception
from mmmot_ros.tracking.cues import Cues
from mmmot_ros.tracking.rehearsal import rehearse
from mmmot_ros.tracking.tracker import Tracker


class Pipeline:
    """Detects, fuses and tracks. Creating one loads, compiles and warms up all that it needs.

    Args:
        config: the settings; the defaults if omitted.
        detector: a function from a frame to its detections, in place of the `detector` setting.
    """

    def __init__(self, config: Config | None = None, detector: OwnDetector | None = None) -> None:
        self.config = config = config or Config()
        self.tracker = Tracker(config)
        self.perception = Perception(config, detector)
        self._viewer = Viewer(config.camera_motion, config.depth_model)
        #: Those of the latest frame, in the LiDAR's frame. `Tracks.detection_indices` points here.
        self.detections = Detections([], [], [])
        #: How long each stage took on the latest frame.
        self.seconds: dict[str, float] = {}
        self.warm_up()

    def process(self, frame: Frame) -> Tracks:
        """Return the tracks in the world frame or, without a pose, in the vehicle's."""
        if frame.in_image:
            return self._process_image(frame)
        to_world, moving = checked_pose(frame.to_world), frame.pose is None
        start = time.perf_counter()
        self.detections, cues = self.detect(frame)
        detected = time.perf_counter()
        tracks = self.tracker.update(
            self.detections,
            frame.stamp,
            to_world,
            moving=moving,
            cues=cues,
            cameras=frame.cameras,
            points=frame.points,
        )
        self.seconds = {"detect": detected - start, "track": time.perf_counter() - detected}
        self.perception.follow(tracks, frame.stamp)
        return tracks

    def _process_image(self, frame: Frame) -> Tracks:
        """Track one camera's boxes in its image."""
        start = time.perf_counter()
        cameras = [self._viewer.complete(c) for c in frame.cameras if c.detections is not None]
        camera, viewed = cameras[0], time.perf_counter()
        assert camera.detections is not None
        tracks = self.tracker.update(camera.detections, frame.stamp, camera.warp, cameras=cameras)
        self.seconds = {"detect": viewed - start, "track": time.perf_counter() - viewed}
        return tracks

    def detect(self, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the frame's own detections or else the detector's, fused, with their cues."""
        return self.perception.perceive(frame)

    def warm_up(self) -> None:
        """Take every path once on the calling thread, so that no real frame waits. Then restart."""
        finder = self.perception.finder
        if not finder.is_external:
            for frame in practice_frames(with_boxes=finder.is_foreign):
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

    def restart(self) -> None:
        """Begin another recording, whose identities count from 0."""
        self.tracker = Tracker(self.config, self.tracker.profile)
        self._viewer.restart()
        self.perception.restart()
