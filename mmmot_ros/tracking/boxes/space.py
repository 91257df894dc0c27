"""The state model of upright 3D boxes in a world frame."""

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.frame import checked_points
from mmmot_ros.geometry.poses import checked_pose
from mmmot_ros.objects import Detections, Tracks
from mmmot_ros.tracking.boxes.costs import gated_pairs
from mmmot_ros.tracking.boxes.occlusion import find_hidden, weigh_hidden
from mmmot_ros.tracking.cameras.witnesses import Witnesses, any_detections
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.existence import judge_tracks
from mmmot_ros.tracking.inputs import INPUTS
from mmmot_ros.tracking.lifecycle import renew_tracks, unmatched
from mmmot_ros.tracking.observations import observe
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import RULES, Update
from mmmot_ros.tracking.reporting import report
from mmmot_ros.tracking.space import Scene, Space
from mmmot_ros.tracking.states import expect_wheels, predict_tracks

_IDENTITY, _NO_VELOCITIES = np.eye(4), np.zeros((0, 2))


class BoxSpace(Space):
    """The state is the box, its velocity and its yaw rate."""

    def __init__(self, profile: Profile, classes: Classes) -> None:
        self._profile = profile
        self._classes = classes
        self.rules = np.zeros(1, RULES)
        self._networks = profile.vehicle_existence.packed(INPUTS), profile.existence.packed(INPUTS)
        self._witnesses: Witnesses | None = None
        self._tests_clouds = False
        self._steps: tuple[Array, Array] | None = None  # identities, and the steps to their places

    def retune(self, rules: Array) -> None:
        """Go on with other settings."""
        self.rules = rules
        self._tests_clouds = bool(rules["occlusion"][0])

    def reset(self) -> None:
        """Forget what is known of the cameras."""
        self._witnesses = self._steps = None

    def check(self, scene: Scene) -> None:
        """Make the pose a matrix, and keep only the cameras and the cloud that will be used."""
        scene.anchored = scene.pose is not None and not scene.moving
        scene.pose = _IDENTITY if scene.pose is None else checked_pose(scene.pose)
        if scene.cameras and not any_detections(scene.cameras):
            scene.cameras = ()
        if scene.points is not None:
            scene.points = checked_points(scene.points) if self._tests_clouds else None

    def observe(self, detections: Detections, labels: Array, scene: Scene) -> Array:
        """Return the detections in the world frame."""
        velocities = _NO_VELOCITIES if detections.velocities is None else detections.velocities
        boxes, scores, classes = detections.boxes, detections.scores, self._classes.table
        return observe(boxes, scores, labels, velocities, scene.pose, classes, self.rules)

    def predict(self, tracks: Array, seen: Array, dt: float, scene: Scene) -> None:
        """Advance at constant speed and turn rate."""
        predict_tracks(tracks, dt, scene.pose, scene.moving, self._classes.table, self.rules)

    def pairs(self, tracks: Array, seen: Array, slack: float) -> Array:
        """Return the pairs within the Mahalanobis gate."""
        return gated_pairs(tracks, seen, self._classes.table, self.rules, slack)

    def find_hidden(self, tracks: Array, seen: Array, dt: float, scene: Scene) -> None:
        """Test the missed tracks against the cloud."""
        self._steps = None
        if scene.points is not None:
            frame = scene.points, scene.pose, dt, scene.moving
            self._steps = tracks["id"], find_hidden(tracks, *frame, self._classes.table, self.rules)

    def renew(self, tracks: Array, seen: Array, matches: Array, scene: Scene) -> Array:
        """End, start and merge tracks."""
        classes = self._classes.table
        tracks = renew_tracks(
            tracks, seen, unmatched(matches, len(seen)), scene.moving, classes, self.rules
        )
        if scene.anchored:
            expect_wheels(tracks, seen, classes, self.rules)
        return tracks

    def judge(self, update: Update, scene: Scene) -> tuple[Update, Array]:
        """Judge the tracks by their detections, and then hear the camera detectors."""
        logits = judge_tracks(update.table, scene.pose, *self._networks, self._classes.table)
        if self._witnesses is None and scene.cameras:
            self._witnesses = Witnesses(self._profile, self._classes)
        if self._witnesses is not None:
            update, logits = self._witnesses.hear(scene.cameras, update, logits, self.rules)
        if scene.points is not None:
            weigh_hidden(update.table, logits, self._classes.table)
        return update, logits

    def report(self, update: Update, frame: int) -> Tracks:
        """Return the tracks in the world frame."""
        tracks = report(update.table, update.notes, frame, self._classes, self.rules)
        if self._steps is not None:
            (ids, steps), hidden = self._steps, tracks.occluded
            tracks.hypotheses = np.repeat(tracks.boxes[:, None, :3], steps.shape[1], axis=1)
            tracks.hypotheses[hidden, :, :2] += steps[np.searchsorted(ids, tracks.ids[hidden])]
        return tracks
