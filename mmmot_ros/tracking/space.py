"""What the tracker's loop asks of a state model. There is one for 3D boxes and one for images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from mmmot_ros.arrays import Array
from mmmot_ros.frame import Camera
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.records import Update


@dataclass(slots=True)
class Scene:
    """What comes with a frame's detections."""

    pose: Any
    moving: bool
    cameras: Sequence[Camera]
    points: Any
    anchored: bool = False  # a pose was given, and its world stands still


class Space(Protocol):
    """A state model. Its methods are the steps of `Tracker.update`, and work on tracks in place."""

    #: The settings as compiled code reads them.
    rules: Array

    def retune(self, rules: Array) -> None:
        """Go on with other settings."""

    def reset(self) -> None:
        """Forget what was learned of the scene."""

    def check(self, scene: Scene) -> None:
        """Put the scene into the form that the other steps take, or refuse it."""

    def observe(self, detections: Any, labels: Array, scene: Scene) -> Array:
        """Return the detections as observations, each with its noise."""

    def predict(self, tracks: Array, seen: Array, dt: float, scene: Scene) -> None:
        """Advance the tracks by dt seconds."""

    def pairs(self, tracks: Array, seen: Array, slack: float) -> Array:
        """Return the pairs whose cost may be below `slack`, ordered by track."""

    def find_hidden(self, tracks: Array, seen: Array, dt: float, scene: Scene) -> None:
        """Tell the missed tracks that something hides from those that stand in free space."""

    def renew(self, tracks: Array, seen: Array, matches: Array, scene: Scene) -> Array:
        """Return the tracks that live on, and then new ones."""

    def judge(self, update: Update, scene: Scene) -> tuple[Update, Array]:
        """Return the update as other sensors leave it, and the log odds that each track is real."""

    def report(self, update: Update, frame: int) -> Tracks:
        """Return the tracks worth reporting. `frame` counts from 1."""
