"""Fit the part of a profile that tracks in images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.mot.boxes import Labelled
from mmmot_ros.evaluation.challenge import assigned
from mmmot_ros.fitting.classifier import MIN_ERRORS, fit_network
from mmmot_ros.fitting.films import Film, match_boxes
from mmmot_ros.fitting.image_noise import Oracle, fit_noise
from mmmot_ros.geometry.projection import rectangle_ious
from mmmot_ros.tracking.image_records import IMAGE_INPUTS, PAIR_INPUTS
from mmmot_ros.tracking.image_states import track_rectangles
from mmmot_ros.tracking.profile import Network, Profile
from mmmot_ros.tracking.tracker import Tracker

_ROUNDS = 2  # each model changes what the other is asked
_DECAY = 4e-3  # strong, because a film's many rows show few people


def fit_images(films: Sequence[Film], config: Config, prior: Profile) -> Profile:
    """Return a profile for the films' detector. Where they say too little, `prior` stays."""
    return fit_models(films, config, replace(prior, image_noise=fit_noise(films, config, prior)))


def fit_models(films: Sequence[Film], config: Config, profile: Profile) -> Profile:
    """Return a profile with its models of matching and existence in images fitted anew."""
    for _ in range(_ROUNDS):
        tracker = Tracker(config, profile)
        pairs, tracks, missed = zip(*(_outcomes(film, tracker) for film in films), strict=True)
        profile = replace(
            profile,
            image_matching=_fit(pairs, PAIR_INPUTS) or profile.image_matching,
            image_existence=_fit(tracks, IMAGE_INPUTS) or profile.image_existence,
            image_lurking=_fit(missed, IMAGE_INPUTS) or profile.image_lurking,
        )
    return profile


def _outcomes(film: Film, tracker: Tracker) -> list[Array]:
    """Return the inputs of pairs, tracks and missed tracks, each row followed by its outcome."""
    tracker.reset()
    oracle, space = Oracle(decides=False), tracker.images
    pairs, tracks = [np.zeros((0, len(PAIR_INPUTS) + 1))], [np.zeros((0, len(IMAGE_INPUTS) + 1))]
    missed = tracks.copy()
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
        tracks.append(np.column_stack([space.inputs, matches >= 0])[known])
        lurking = _lurking(truth, table, matches, space.hypotheses(table))
        missed.append(np.column_stack([space.inputs, lurking])[~np.isnan(lurking)])
    return [np.concatenate(rows, dtype=np.float32) for rows in (pairs, tracks, missed)]


def _lurking(truth: Labelled, table: Array, matches: Array, hypotheses: Array) -> Array:
    """Return 1 for missed tracks near a hidden person, 0 for those near nobody, and else NaN."""
    rows = np.flatnonzero((table["misses"] > 0) & (table["confirmed"] > 0))
    overlaps = rectangle_ious(truth.boxes, hypotheses[rows].reshape(-1, 4))
    overlaps = overlaps.reshape(len(truth.ids), len(rows), hypotheses.shape[1]).max(2)
    free = truth.scored | truth.distracting
    free[matches[(matches >= 0) & (table["misses"] == 0) & (table["existence"] > 0.5)]] = False
    people, found = assigned(overlaps * free[:, None])
    outcomes = np.full(len(table), np.nan)
    outcomes[rows] = 0
    outcomes[rows[found]] = np.where(truth.occluded[people], 1, np.nan)
    return outcomes


def _fit(tables: Sequence[Array], names: Sequence[str]) -> Network | None:
    table = np.concatenate(tables)
    if min(table[:, -1].sum(), (1 - table[:, -1]).sum()) < MIN_ERRORS:
        return None
    # One crowded sequence should not outweigh all others.
    weights = np.concatenate([np.full(len(own), max(len(own), 1) ** -0.5) for own in tables])
    return fit_network(table[:, :-1], names, names, table[:, -1], weights, _DECAY)
