"""The noise of boxes in an image: errors from statistics, and motion by search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.fitting.images.films import Film
from mmmot_ros.fitting.statistics import MIN_MATCHES, error_scale
from mmmot_ros.tracking.images.states import LOGIT_LIMIT, SHARP_LOGIT
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.tracker import Tracker

_FACTORS = (2.0, 1.4)  # by which the search tries each value larger and smaller
_LOST = 0.3  # an error beyond this share of the box is as bad as any


def fit_noise(films: Sequence[Film], config: Config, prior: Profile) -> dict[str, Array]:
    """Return a profile's `image_noise`."""
    noise = {**prior.image_noise, **_detection_errors(films)}
    best = _losses(films, config, prior, noise)
    # The four axes are independent, so one run tries a change to each.
    for factor in _FACTORS:
        for name in ("drift", "acceleration"):
            start, axes = noise[name], len(noise[name])
            for trial in (start * factor, start / factor):
                losses = _losses(films, config, prior, {**noise, name: trial})
                better = (losses < best)[:axes]
                noise[name] = np.where(better, trial, noise[name])
                best[:axes] = np.where(better, losses[:axes], best[:axes])
    return noise


def _states(boxes: Array) -> Array:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3)
    return np.column_stack([boxes[:, :2] + sides / 2, sides[:, 1], sides[:, 0] / sides[:, 1]])


def _errors(states: Array, true: Array) -> Array:
    return (states - true) / true[:, [2, 2, 2, 3]]


def _detection_errors(films: Sequence[Film]) -> dict[str, Array]:
    rows = [np.zeros((0, 9))]
    for film in films:
        for truth, found, matches in zip(film.truths, film.detections, film.matches, strict=True):
            own = matches >= 0
            rows.append(
                np.column_stack([found.boxes[own], truth.boxes[matches[own]], found.scores[own]])
            )
    table = np.concatenate(rows)
    if len(table) < MIN_MATCHES:
        raise InputError(
            f"fewer than {MIN_MATCHES} detections match a label; "
            "check that they belong to these sequences"
        )
    errors = _errors(_states(table[:, :4]), _states(table[:, 4:8]))
    odds = table[:, 8]
    logits = np.clip(np.log((odds + 1e-9) / (1 + 1e-9 - odds)), -LOGIT_LIMIT, SHARP_LOGIT)
    bias = np.clip(np.median(errors, axis=0), -0.3, 0.3)
    error, slope = np.transpose([error_scale(column, logits) for column in (errors - bias).T])
    return {"bias": bias, "error": error, "error_slope": slope}


def _losses(
    films: Sequence[Film], config: Config, prior: Profile, noise: Mapping[str, Array]
) -> Array:
    """Return each axis's mean error, when every detection goes to the right track."""
    tracker = Tracker(config, replace(prior, image_noise=noise))
    errors = [np.zeros((0, 4))]
    for film in films:
        tracker.reset()
        oracle = Oracle()
        for n, (truth, found) in enumerate(zip(film.truths, film.detections, strict=True)):
            oracle.people = np.append(truth.ids, -1)[film.matches[n]]
            camera = film.cameras[n]
            tracker.update(found, film.stamps[n], camera.warp, cues=oracle, cameras=[camera])
            tracks, rows = np.nonzero(oracle.followed[:, None] == truth.ids)
            errors.append(_errors(tracker.table["mean"][tracks, :4], _states(truth.boxes[rows])))
    # Sideways, what counts is the share of the width.
    return np.minimum(np.abs(np.concatenate(errors)) * (2.5, 1, 1, 1), _LOST).mean(0)


class Oracle:
    """Cues that know which person each detection shows, and so which one each track follows."""

    reach = np.inf

    def __init__(self, decides: bool = True) -> None:
        self._decides = decides
        self.people = self.ids = self.followed = np.zeros(0, np.int64)
        #: For each of the latest pairs, the track's person and the detection's; -1 for nobody.
        self.pairs = self.people, self.people

    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        """Allow the right pairs alone, the older track first; or else just take note."""
        followed, shown = self.pairs = (
            self.followed[np.searchsorted(self.ids, ids)],
            self.people[rows],
        )
        if not self._decides:
            return plain
        return np.where((followed == shown) & (shown >= 0), -1 - 1 / (1 + ids), 1.0)

    def remember(self, ids: Array, rows: Array) -> None:
        """A track follows the person whom it was last seen on."""
        earlier = np.append(self.followed, -1)[np.searchsorted(self.ids, ids)]
        shown = np.append(self.people, -1)[rows]
        self.ids = ids.copy()
        self.followed = np.where(shown >= 0, shown, earlier)
