"""The whole algorithm, from a frame to tracks."""

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import checked_pose
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.cues import Cues
from mmmot_ros.tracking.tracker import Tracker


class Pipeline:
    """Detects, fuses and tracks. Creating one loads, compiles and warms up all that it needs."""

    def __init__(self, config: Config | None = None) -> None:
        self.config = config = config or Config()
        self.tracker = Tracker(config)
        self.perception = None
        if config.detector == "builtin" and not config.detections:
            # Imported here, so that tracking outside detections never loads torch.
            from mmmot_ros.perception import Perception

            self.perception = Perception(config)
        self.warm_up()

    def process(self, frame: Frame) -> Tracks:
        """Return the tracks in the world frame or, without a pose, in the vehicle's."""
        to_world = checked_pose(frame.to_world)
        detections, cues = self.detect(frame)
        return self.tracker.update(
            detections, frame.stamp, to_world, moving=frame.pose is None, cues=cues
        )

    def detect(self, frame: Frame) -> tuple[Detections, Cues | None]:
        """Return the frame's own detections, or else the built-in detector's with their cues."""
        if frame.detections is not None:
            return frame.detections, None
        if self.perception is None:
            raise InputError("the frame has no detections, and the built-in detector is turned off")
        return self.perception.perceive(frame)

    def warm_up(self) -> None:
        """Take every path once on the calling thread, so that no real frame waits. Then restart."""
        for frame in self.perception.practice_frames() if self.perception else ():
            self.process(frame)
        self.restart()

    def reset(self) -> None:
        """Forget every track. Identities go on counting."""
        self.tracker.reset()

    def restart(self) -> None:
        """Begin another recording, whose identities count from 0."""
        self.tracker = Tracker(self.config, self.tracker.profile)
