"""The state model of boxes in one camera's image."""

from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.poses import checked_warp
from mmmot_ros.objects import ImageDetections, Tracks
from mmmot_ros.tracking.cameras.witnesses import MAX_CAMERA_BOXES
from mmmot_ros.tracking.classes import MAX_LABELS, Classes
from mmmot_ros.tracking.images.agility import note_paces
from mmmot_ros.tracking.images.costs import image_pairs
from mmmot_ros.tracking.images.existence import judge_image_tracks, report_image_tracks
from mmmot_ros.tracking.images.occlusion import find_covered
from mmmot_ros.tracking.images.places import describe_places, image_hypotheses, place_shifts
from mmmot_ros.tracking.images.records import (
    IMAGE_INPUTS,
    LURKING_INPUTS,
    NOISE,
    PAIR_INPUTS,
    PLACE_INPUTS,
    VIEW,
)
from mmmot_ros.tracking.images.repeats import find_repeats
from mmmot_ros.tracking.images.states import (
    observe_image,
    predict_image,
    start_rates,
    track_rectangles,
)
from mmmot_ros.tracking.lifecycle import renew_tracks, unmatched
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import RULES, Update
from mmmot_ros.tracking.space import Scene, Space

_STILL, _NO_DEPTH = np.eye(2, 3), np.zeros((0, 0), np.float32)
_MIN_BIRTH_SCORE = 0.4  # detectors that keep weaker boxes give dozens of them a frame


class ImageSpace(Space):
    """The state is a box's centre, height, aspect and inverse depth, and three rates."""

    def __init__(self, profile: Profile, classes: Classes) -> None:
        self._classes, self.rules = classes, np.zeros(1, RULES)
        self.noise = np.zeros(1, NOISE)
        for name, values in profile.image_noise.items():
            self.noise[name] = values
        self._matching = profile.image_matching.packed(PAIR_INPUTS)
        self._existence = profile.image_existence.packed(IMAGE_INPUTS)
        self._places = profile.image_places.packed(PLACE_INPUTS).astype(np.float32)
        self._lurking = profile.image_lurking.packed(LURKING_INPUTS)
        #: What the models were asked about the latest frame. Fitting reads it.
        self.pair_inputs = self.inputs = np.zeros((0, 0), np.float32)
        self._depth, self._adapts = _NO_DEPTH, False
        self.reset()

    def retune(self, rules: Array) -> None:
        """Go on with other settings, of which those about 3D boxes do not apply."""
        self.rules, self._adapts = rules.copy(), bool(rules["adaptive_noise"][0])
        self.rules["merge_duplicates"] = False
        self.rules["birth_score"] = np.maximum(rules["birth_score"], _MIN_BIRTH_SCORE)

    def reset(self) -> None:
        """Forget how the camera and each class move."""
        self._paces = np.zeros((MAX_LABELS, 2))
        self._view = np.zeros(1, VIEW)

    def check(self, scene: Scene) -> None:
        """Make the pose a warp, and the points a depth image."""
        if len(scene.cameras) > 1:
            raise InputError("tracking in the image takes one camera; use a tracker for each")
        depth = scene.cameras[0].depth if scene.cameras else None
        scene.pose = _STILL if scene.pose is None else checked_warp(scene.pose)
        scene.moving = False
        scene.points = _NO_DEPTH if depth is None else _checked_depth(depth)

    def observe(self, detections: ImageDetections, labels: Array, scene: Scene) -> Array:
        """Return the boxes with their inverse depths."""
        if len(detections) > MAX_CAMERA_BOXES:
            raise InputError(f"an image may have {MAX_CAMERA_BOXES} boxes, not {len(detections)}")
        width = height = 0
        if scene.cameras:
            width, height = scene.cameras[0].calibration.width, scene.cameras[0].calibration.height
        self._depth = scene.points
        size = (float(width), float(height))
        boxes, scores = detections.boxes, detections.scores
        return observe_image(boxes, scores, labels, size, self._depth, self._view, self.noise)

    def predict(self, tracks: Array, seen: Array, dt: float, scene: Scene) -> None:
        """Advance at constant velocity, and follow the camera."""
        predict_image(tracks, seen, dt, scene.pose, self._view, self.noise, self._known_paces())

    def _known_paces(self) -> Array:
        return self._paces if self._adapts else self._paces[:0]

    def pairs(self, tracks: Array, seen: Array, slack: float) -> Array:
        """Return the pairs that overlap or are within the gate."""
        pairs, self.pair_inputs = image_pairs(
            tracks, seen, self._matching, self._classes.table, self.rules
        )
        return pairs

    def find_hidden(self, tracks: Array, seen: Array, dt: float, scene: Scene) -> None:
        """Note how fast the seen tracks move, and compare every depth with that in its place."""
        note_paces(tracks, dt, self._paces[: len(self._classes)])
        find_covered(tracks, seen, self._depth, self._view, self.rules)

    def renew(self, tracks: Array, seen: Array, matches: Array, scene: Scene) -> Array:
        """End and start tracks."""
        free = unmatched(matches, len(seen))
        if self.rules[0]["learned_existence"]:
            free &= ~find_repeats(tracks, seen, free)
        tracks = renew_tracks(tracks, seen, free, False, self._classes.table, self.rules)
        start_rates(tracks, self._view, self.noise, self._known_paces())
        return tracks

    def judge(self, update: Update, scene: Scene) -> tuple[Update, Array]:
        """Judge how likely each box is to cover its object."""
        logits, self.inputs = judge_image_tracks(
            update.table,
            self._depth,
            self._view,
            self._existence,
            self._places,
            self._lurking,
            self.rules,
        )
        return update, logits

    def places(self, tracks: Array, rows: Array) -> tuple[Array, Array]:
        """Return the box and the model's inputs of every place where some tracks may be hiding."""
        own = track_rectangles(tracks)
        boxes = [np.zeros((0, 4))]
        inputs = [np.zeros((0, len(PLACE_INPUTS)))]
        for n in rows:
            values, possible = describe_places(tracks, own, n, self._depth, self._view[0])
            boxes.append(own[n] + np.outer(place_shifts(tracks[n])[possible], (1, 0, 1, 0)))
            inputs.append(values.T[possible])
        return np.concatenate(boxes), np.concatenate(inputs)

    def hypotheses(self, tracks: Array, rows: Array) -> Array:
        """Return the likeliest boxes of some tracks, reported or not."""
        boxes = track_rectangles(tracks)
        count = self.rules["hypotheses"][0]
        return image_hypotheses(tracks, boxes, rows, self._depth, self._view, self._places, count)

    def report(self, update: Update, frame: int) -> Tracks:
        """Return the tracks in pixels."""
        *columns, hypotheses = report_image_tracks(
            update.table,
            frame,
            self._depth,
            self._view,
            self._places,
            self._classes.table,
            self.rules,
        )
        tracks = Tracks(*columns)
        tracks.labels = self._classes.names[tracks.labels]
        tracks.hypotheses = hypotheses
        return tracks


def _checked_depth(values: Any) -> Array:
    depth = np.asarray(values)
    if depth.ndim != 2 or depth.dtype.kind not in "fiu":
        raise InputError(f"a depth image must be (H, W) numbers, not {depth.shape} {depth.dtype}")
    return np.require(depth, np.float32, ["C", "W"])
