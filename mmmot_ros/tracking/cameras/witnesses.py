"""Camera detectors as witnesses: they confirm or doubt tracks, name them, and carry them on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera
from mmmot_ros.geometry.poses import checked_pose
from mmmot_ros.geometry.upright import quarter_turns, turned, turned_rectangles
from mmmot_ros.objects import ImageDetections
from mmmot_ros.tracking.cameras.credibility import check_camera, new_witness, soundness_of
from mmmot_ros.tracking.cameras.lifting import TYPICAL_SIZES, Lens
from mmmot_ros.tracking.cameras.sightings import (
    align_notes,
    blank_notes,
    find_cover,
    hand_over,
    note_sightings,
    sighting_pairs,
    weigh_sightings,
)
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.inputs import CAMERA_INPUTS
from mmmot_ros.tracking.lifecycle import carry_tracks
from mmmot_ros.tracking.matching import match_optimally
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import NOTE, TRACK, VX, YAW, Update
from mmmot_ros.tracking.states import update_tracks

MAX_CAMERA_BOXES = 2000
_BIRTH_LOGIT = 0.0

#: A box that a camera's detector found.
_BOX = np.dtype([("rectangle", "f8", 4), ("label", "i8"), ("logit", "f8")])


def any_detections(cameras: Sequence[Camera]) -> bool:
    """Say whether a detector has looked through any camera, refusing what cannot be used."""
    for camera in cameras:
        if camera.detections is None:
            continue
        if not isinstance(camera.detections, ImageDetections):
            kind = type(camera.detections).__name__
            raise InputError(f"camera {camera.name!r} holds {kind}, not ImageDetections")
        if len(camera.detections) > MAX_CAMERA_BOXES:
            raise InputError(f"camera {camera.name!r} has more than {MAX_CAMERA_BOXES} detections")
        checked_pose(camera.extrinsic)
    return any(camera.detections is not None for camera in cameras)


class Witnesses:
    """The camera detectors of one stream. Each counts only while the LiDAR bears it out."""

    def __init__(self, profile: Profile, classes: Classes) -> None:
        self._classes, self._labels = classes, profile.camera_labels
        self._networks = (
            profile.camera_vehicle_existence.packed(CAMERA_INPUTS),
            profile.camera_existence.packed(CAMERA_INPUTS),
        )
        self._witnesses: dict[str, Array] = {}
        self._latest: dict[str, Array] = {}
        #: A row of `records.NOTE` for each track.
        self.notes = np.zeros(0, NOTE)
        self._tracks = np.zeros(0, TRACK)  # the table that they belong to

    def hear(
        self, cameras: Sequence[Camera], update: Update, logits: Array, rules: Array
    ) -> tuple[Update, Array]:
        """Return the update after every camera has had its say, and the tracks' log odds.

        `logits` are those of the LiDAR alone. New tracks have no identity yet.
        """
        self.notes = align_notes(self.notes, self._tracks, update.table, logits, update.dt)
        for index, camera in enumerate(cameras):
            if camera.detections is not None and not self._repeats(camera.name, camera.detections):
                turns = quarter_turns(camera, update.pose[2, :3])
                standing = turned(camera, turns)
                update = self._hear(index, standing, update, rules)
                if turns:  # users get rectangles in the image as they gave it
                    own = (self.notes["camera"] == index) & (self.notes["time_unlooked"] == 0)
                    self.notes["rectangle"][own] = turned_rectangles(
                        self.notes["rectangle"][own], standing.calibration, 4 - turns
                    )
        logits = weigh_sightings(update.table, self.notes, *self._networks, self._classes.table)
        self._tracks = update.table
        return replace(update, notes=self.notes), logits

    def _repeats(self, name: str, found: ImageDetections) -> bool:
        """Say whether a camera gives the boxes that it gave before, as a frozen one does."""
        before = self._latest.get(name)
        self._latest[name] = found.boxes.copy()
        return len(found) > 0 and before is not None and np.array_equal(before, found.boxes)

    def _hear(self, index: int, camera: Camera, update: Update, rules: Array) -> Update:
        found = camera.detections
        assert found is not None
        witness = self._witness(camera.name)
        tracks = update.table
        lens = Lens(camera, update.pose)
        boxes = np.zeros(len(found), _BOX)
        boxes["rectangle"] = found.boxes - np.tile(witness["shift"][0], 2)
        rows = {label: self._classes.like(label) for label in dict.fromkeys(found.labels)}
        boxes["label"] = [rows[label] for label in found.labels]
        boxes["logit"] = np.log((found.scores + 0.01) / (1.01 - found.scores))
        classes = self._classes.table
        people = self._classes.kinds == "pedestrian"

        states = tracks["mean"][:, : YAW + 1].copy()
        states[:, :3] += camera.delay * tracks["mean"][:, VX : VX + 3]
        views = lens.views(states, people[tracks["label"]])
        find_cover(self.notes, views)
        pairs = sighting_pairs(tracks, self.notes, views, boxes, classes)
        matches = match_optimally(pairs, len(tracks), len(boxes))
        if not check_camera(witness, tracks, self.notes, views, boxes, matches, classes):
            return update
        kept = hand_over(tracks, self.notes, views, boxes, matches)
        if not kept.all():
            tracks = tracks[kept]
            self.notes = self.notes[kept]
            views = views[kept]
            matches = matches[kept]
            update = replace(update, table=tracks)
        note_sightings(witness, index, tracks, self.notes, views, boxes, matches, classes)
        if not soundness_of(witness):
            return update

        carried = np.flatnonzero((matches >= 0) & (tracks["misses"] > 0) & (views["share"] > 0.7))
        sized = tracks["hits"][carried] > 0
        states = tracks["mean"][carried, : YAW + 1]
        lifted = lens.lift(states, sized, views[carried], boxes[matches[carried]])
        new = self._newcomers(lens, boxes, matches)
        if len(new):
            born, views = lens.place(new, self._classes.kinds[new["label"]])
            shown = views["share"] > 0
            new = new[shown]
            views = views[shown]
            lifted = _joined(lifted, born[shown])
        if not len(lifted):
            return update
        first = len(update.observations)
        tracks, matches = carry_tracks(tracks, carried, lifted, first, update.moving, classes)
        update_tracks(tracks, lifted, matches, update.moving, rules)
        if len(new):
            notes, own = blank_notes(len(new)), tracks[-len(new) :]
            note_sightings(witness, index, own, notes, views, new, np.arange(len(new)), classes)
            self.notes = _joined(self.notes, notes)
        return replace(update, table=tracks, observations=_joined(update.observations, lifted))

    def _newcomers(self, lens: Lens, boxes: Array, matches: Array) -> Array:
        """Return the confident, whole boxes that no track explains."""
        free = boxes["logit"] > _BIRTH_LOGIT
        free[matches[matches >= 0]] = False
        if not free.any():
            return boxes[:0]
        free &= np.isin(self._classes.kinds[boxes["label"]], list(TYPICAL_SIZES))
        return boxes[free & lens.holds(boxes["rectangle"])]

    def _witness(self, name: str) -> Array:
        if name not in self._witnesses:
            self._witnesses[name] = new_witness(
                [self._classes.like(label) for label in self._labels]
            )
        return self._witnesses[name]


def _joined(first: Array, second: Array) -> Array:
    """Concatenate tables. As bytes, that is many times faster."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)
