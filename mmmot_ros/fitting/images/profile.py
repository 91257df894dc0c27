"""Fit the part of a profile that tracks in images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.fitting.images.films import Film, fit_outcomes, match_boxes
from mmmot_ros.fitting.images.hiding import fit_hiding
from mmmot_ros.fitting.images.noise import Oracle, fit_noise
from mmmot_ros.tracking.images.records import IMAGE_INPUTS, PAIR_INPUTS
from mmmot_ros.tracking.images.states import track_rectangles
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.tracker import Tracker

_ROUNDS = 2  # each model changes what the other is asked


def fit_images(films: Sequence[Film], config: Config, prior: Profile) -> Profile:
    """Return a profile for the films' detector. Where they say too little, `prior` stays."""
    profile = replace(prior, image_noise=fit_noise(films, config, prior))
    return fit_hiding(films, config, fit_models(films, config, profile))


def fit_models(films: Sequence[Film], config: Config, profile: Profile) -> Profile:
    """Return a profile with its models of matching and existence in images fitted anew."""
    for _ in range(_ROUNDS):
        tracker = Tracker(config, profile)
        pairs, tracks = zip(*(_outcomes(film, tracker) for film in films), strict=True)
        profile = replace(
            profile,
            image_matching=fit_outcomes(pairs, PAIR_INPUTS) or profile.image_matching,
            image_existence=fit_outcomes(tracks, IMAGE_INPUTS) or profile.image_existence,
        )
    return profile


def _outcomes(film: Film, tracker: Tracker) -> list[Array]:
    """Return the inputs of pairs and of tracks, each row followed by its outcome."""
    tracker.reset()
    oracle, space = Oracle(decides=False), tracker.images
    pairs: list[Array] = [np.zeros((0, len(PAIR_INPUTS) + 1))]
    tracks = [np.zeros((0, len(IMAGE_INPUTS) + 1))]
    for n, (truth, camera) in enumerate(zip(film.truths, film.cameras, strict=True)):
        oracle.people = np.append(truth.ids, -1)[film.matches[n]]
        tracker.update(
            film.detections[n], film.stamps[n], camera.warp, cues=oracle, cameras=[camera]
        )
        followed, shown = oracle.pairs
        known = np.maximum(followed, shown) >= 0
        pairs.append(np.column_stack([space.pair_inputs, followed == shown])[known])
        table = tracker.table
        matches = match_boxes(truth, track_rectangles(table), table["existence"])
        known = ~np.append(truth.distracting, False)[matches]
        known &= (table["misses"] == 0) | (table["confirmed"] > 0)  # no other is ever reported
        tracks.append(np.column_stack([space.inputs[:, : len(IMAGE_INPUTS)], matches >= 0])[known])
    return [np.concatenate(rows, dtype=np.float32) for rows in (pairs, tracks)]
