"""Learn without labels which scores an unknown detector overrates.

A real object is found again and again, and a false one mostly not for long. So a score is worth
no more than the share of its detections whose tracks last.
"""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.config import Config
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import UNKNOWN

_LOWEST, _LEVELS = -4.0, 13  # the scores' logits that are told apart, in steps of 1
#: What is known of one class at each level. The doubt is taken off the log odds.
_TALLY = np.dtype([(name, "f8", _LEVELS) for name in ("tried", "lasted", "lapses", "doubt")])

_LASTING, _FEWEST_HITS, _MOST_HITS = 1.5, 3, 15  # s of detections, and the limits on their count
_UNSTEADY, _STEADY = 0.7, 0.95  # hit rates, between which a track wins back its own scores
_MARGIN, _IMAGE_MARGIN = 1.5, 0.5  # log odds, for the false tracks that last too
_MOST_DOUBT = 4.0
_FEWEST_LAPSES = 3  # tracks that ended early; fewer may be real objects that passed quickly
# In detections: the benefit of the doubt, what the other classes count for, and the memory.
_BENEFIT, _OTHERS, _MEMORY = 5.0, 50.0, 3000.0


class Doubts:
    """What one run has shown of the scores. A detector that the profile was fitted to has none."""

    def __init__(self, profile: Profile, classes: Classes, in_image: bool) -> None:
        general = Profile.load()
        self._unknown = (
            profile.image_existence is general.image_existence if in_image else profile is general
        )
        self._margin = _IMAGE_MARGIN if in_image else _MARGIN
        self._classes, self._tallies = classes, np.zeros(0, _TALLY)

    def _active(self, config: Config) -> bool:
        return self._unknown and config.self_calibration and config.learned_existence

    def lower(self, observations: Array, config: Config) -> None:
        """Take the doubts off some observations' log odds."""
        if self._active(config):
            if new := len(self._classes) - len(self._tallies):
                self._tallies = np.concatenate([self._tallies, np.zeros(new, _TALLY)])
            _lower(observations, self._tallies, self._classes.table)

    def review(self, tracks: Array, seen: Array, matches: Array, dt: float, config: Config) -> None:
        """Learn from a frame's matches before they are counted, and spare the steady tracks."""
        if self._active(config):
            known = self._tallies, self._classes.table, self._margin
            _review(tracks, seen, matches, dt, config.tentative_memory, *known)


@compiled
def _between(logit: float) -> tuple[int, float]:
    """Return the level below a logit, and the share of the next."""
    place = min(max(logit - _LOWEST, 0.0), _LEVELS - 1.001)
    return int(place), place % 1


@compiled
def _lower(observations: Array, tallies: Array, classes: Array) -> None:
    """Obstacles are left alone, since they break up and merge though they are real."""
    for seen in observations:
        if classes[seen.label].family != UNKNOWN:
            doubts, (level, share) = tallies[seen.label].doubt, _between(seen.logit)
            seen.doubt = (1 - share) * doubts[level] + share * doubts[level + 1]
            seen.logit -= seen.doubt


@compiled
def _review(
    tracks: Array,
    observations: Array,
    matches: Array,
    dt: float,
    memory: float,
    tallies: Array,
    classes: Array,
    margin: float,
) -> None:
    enough = min(max(_LASTING / dt, _FEWEST_HITS), _MOST_HITS) - 0.1
    for n, track in enumerate(tracks):
        lapsed = matches[n] < 0 and track.time_unseen + dt > memory + 1e-3
        # Lone detections do not count, or plain noise would discredit the objects of its score.
        news = track.hits > max(track.settled, 1) and classes[track.label].family != UNKNOWN
        if news and (lapsed or track.hits >= enough):
            _settle(track, track.hits >= enough, tallies[track.label])
        if matches[n] >= 0:
            seen = observations[matches[n]]
            steady = (track.hits / track.frames - _UNSTEADY) / (_STEADY - _UNSTEADY)
            spared = min(max(steady, 0.0), 1.0) * min((track.hits + 1) / enough, 1.0) * seen.doubt
            seen.logit, seen.doubt = seen.logit + spared, seen.doubt - spared
    _learn(tallies, margin)


@compiled
def _settle(track: Record, lasted: bool, tally: Record) -> None:
    """Enter a track's detections since the last entry, at their mean logit."""
    count = track.hits - track.settled
    level, share = _between(track.claims / count)
    track.settled, track.claims = track.hits, 0.0
    for at, part in ((level, 1 - share), (level + 1, share)):
        weight = count * part
        tally.lapses[at] += 0.0 if lasted else part
        kept = min(_MEMORY / (tally.tried[at] + weight + 1), 1.0)
        tally.tried[at] = kept * (tally.tried[at] + weight)
        tally.lasted[at] = kept * (tally.lasted[at] + weight * lasted)


@compiled
def _learn(tallies: Array, margin: float) -> None:
    """Set the doubts. Where even the best level's tracks end early, the others' may as well."""
    best = 0.0
    for tally in tallies:
        for k in range(_LEVELS):
            best = max(best, tally.lasted[k] / (tally.tried[k] + _BENEFIT))
    floors = np.full(len(tallies), -np.inf)  # no score is worth less than a lower one
    for k in range(_LEVELS):
        lasted, expected, lapses = _BENEFIT, _BENEFIT, 0.0
        for tally in tallies:
            lapses += tally.lapses[k]
            lasted, expected = lasted + tally.lasted[k], expected + best * tally.tried[k]
        for n, tally in enumerate(tallies):
            share = tally.lasted[k] + _OTHERS * lasted / expected
            share /= best * tally.tried[k] + _OTHERS
            claim = _LOWEST + k
            worth = min(math.log(share / max(1 - share, 1e-9)) - margin, claim)
            worth = max(worth, floors[n])
            tally.doubt[k] = min(claim - worth, _MOST_DOUBT) * (lapses >= _FEWEST_LAPSES)
            if tally.tried[k] > _BENEFIT:
                floors[n] = worth
