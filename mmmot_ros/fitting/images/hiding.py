"""Fit the models of where missed tracks hide in an image, and of whether they do."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.mot.boxes import Labelled
from mmmot_ros.fitting.images.films import Film, fit_outcomes, match_overlaps
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.tracking.images.records import LURKING_INPUTS, PLACE_INPUTS
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.tracker import Tracker

# With more of the inputs, the model learns to recognise the scenes that it was fitted on.
_TELLING = (
    "log_hits",
    "hit_rate",
    "time_unseen",
    "recent_surprise",
    "trust",
    "cover_when_seen",
    "share",
    "log_speed",
    "log_spread",
    "log_chance",
    "log_best_chance",
    "places_cover",
    "places_rival",
    "log_climb",
    "log_swerve",
    "log_pan",
    "zoom",
)
_PLACE_DECAY = 2e-3
_EVERY = 3  # frames, since neighbouring ones show the places alike

#: Given a tracker, the rows of its missed tracks, the labels and which of those no visible track
#: has taken, returns rows of inputs that are each followed by their outcome.
_Examiner = Callable[[Tracker, Array, Labelled, Array], Array]


def fit_hiding(films: Sequence[Film], config: Config, profile: Profile) -> Profile:
    """Return a profile with `image_places` and then `image_lurking` fitted anew."""
    # Keep the hopeless tracks too, which the models must learn to tell.
    config = replace(config, memory=max(config.memory, config.max_hidden))
    tables = [_examine(film, Tracker(config, profile), _places, _EVERY) for film in films]
    places = fit_outcomes(tables, PLACE_INPUTS, decay=_PLACE_DECAY)
    placed = replace(profile, image_places=places or profile.image_places)
    tables = [_examine(film, Tracker(config, placed), _lurking, 1) for film in films]
    lurking = fit_outcomes(tables, LURKING_INPUTS, _TELLING)
    # The second reads what the first says, so they are replaced together.
    return replace(placed, image_lurking=lurking) if lurking else profile


def _examine(film: Film, tracker: Tracker, examiner: _Examiner, every: int) -> Array:
    tables = []
    for n, (truth, camera) in enumerate(zip(film.truths, film.cameras, strict=True)):
        tracks = tracker.update(film.detections[n], film.stamps[n], camera.warp, cameras=[camera])
        if n % every == 0:
            seen = tracks.detection_indices >= 0
            overlaps = rectangle_ious(truth.boxes, tracks.boxes[seen])
            free = truth.scored | truth.distracting
            people = match_overlaps(overlaps * free[:, None], tracks.scores[seen])
            free[people[people >= 0]] = False
            missed = (tracker.table["misses"] > 0) & (tracker.table["confirmed"] > 0)
            tables.append(examiner(tracker, np.flatnonzero(missed), truth, free))
    return np.concatenate(tables, dtype=np.float32)


def _places(tracker: Tracker, rows: Array, truth: Labelled, free: Array) -> Array:
    """A place is right if it shows someone hidden."""
    boxes, inputs = tracker.images.places(tracker.table, rows)
    overlaps = rectangle_ious(truth.boxes[free & truth.occluded], boxes)
    return np.column_stack([inputs, overlaps.max(0, initial=0) >= 0.5])


def _lurking(tracker: Tracker, rows: Array, truth: Labelled, free: Array) -> Array:
    """A track is right near someone hidden, and wrong near nobody. The fresher of two is right."""
    hypotheses = tracker.images.hypotheses(tracker.table, rows)
    overlaps = rectangle_ious(truth.boxes, hypotheses.reshape(-1, 4))
    overlaps = overlaps.reshape(len(truth.ids), *hypotheses.shape[:2]).max(2) * free[:, None]
    people = match_overlaps(overlaps, 3 * np.exp(-tracker.table["time_unseen"][rows] / 2))
    hidden = np.append(truth.occluded, False)[people]
    return np.column_stack([tracker.images.inputs[rows], hidden])[hidden | (people < 0)]
