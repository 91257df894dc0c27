"""Learn without labels which scores an unknown detector overrates.

A real object is found again and again, and a false one mostly not for long. So a score is worth
no more than the share of its detections whose tracks last.
"""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.tracking.observations import LOGIT_LIMIT, logit_of
from mmmot_ros.tracking.records import UNKNOWN

_LOWEST, _LEVELS = -4.0, 13  # the scores' logits that are told apart, in steps of 1
#: What is known of one class at each level. The doubt is taken off the log odds.
TALLY = np.dtype([(name, "f8", _LEVELS) for name in ("tried", "lasted", "doubt")])

_LASTING, _FEWEST_HITS, _MOST_HITS = 1.5, 3, 15  # s of detections, and the limits on their count
_UNSTEADY, _STEADY = 0.7, 0.95  # hit rates, between which a track wins back its own scores
_MARGIN, _MOST_DOUBT = 1.5, 4.0  # log odds. The margin is for the false tracks that last
# In detections: the benefit of the doubt, what the other classes count for, and the memory.
_BENEFIT, _OTHERS, _MEMORY = 5.0, 50.0, 3000.0


@compiled
def _between(logit: float) -> tuple[int, float]:
    """Return the level below a logit, and the share of the next."""
    place = min(max(logit - _LOWEST, 0.0), _LEVELS - 1.001)
    return int(place), place % 1


@compiled
def doubt_scores(observations: Array, tallies: Array, classes: Array) -> None:
    """Lower the log odds, except those of obstacles, which break up and merge though real."""
    for seen in observations:
        if classes[seen.label].family != UNKNOWN:
            doubts, (level, share) = tallies[seen.label].doubt, _between(seen.logit)
            seen.logit -= (1 - share) * doubts[level] + share * doubts[level + 1]


@compiled
def review_scores(
    tracks: Array,
    observations: Array,
    matches: Array,
    dt: float,
    tallies: Array,
    classes: Array,
    rules: Array,
) -> None:
    """Learn from a frame's matches before they are counted, and spare steady tracks the doubt."""
    enough = min(max(_LASTING / dt, _FEWEST_HITS), _MOST_HITS) - 0.1
    lapse = rules[0].tentative_memory + 1e-3
    for n, track in enumerate(tracks):
        if classes[track.label].family == UNKNOWN:
            continue
        if track.frames == track.hits == 1:
            track.claims = _claim(track.score)
        if matches[n] >= 0:
            seen, hits = observations[matches[n]], track.hits + 1
            claim = _claim(seen.score)
            steady = (track.hits / track.frames - _UNSTEADY) / (_STEADY - _UNSTEADY)
            proof = min(max(steady, 0.0), 1.0) * min(hits / enough, 1.0)
            seen.logit += proof * (claim - seen.logit)
            track.claims += claim
            if hits >= enough:
                _settle(track, hits, 1.0, tallies[track.label])
        # Lone detections do not count, or plain noise would discredit the objects of its score.
        elif track.hits > max(track.settled, 1) and track.time_unseen + dt > lapse:
            _settle(track, track.hits, 0.0, tallies[track.label])
    _learn(tallies)


@compiled
def _claim(score: float) -> float:
    return min(max(logit_of(score), -LOGIT_LIMIT), LOGIT_LIMIT)


@compiled
def _settle(track: Record, hits: int, lasted: float, tally: Record) -> None:
    """Enter a track's detections since the last entry, at their mean logit."""
    count = hits - track.settled
    level, share = _between(track.claims / count)
    track.settled, track.claims = hits, 0.0
    for at, weight in ((level, count * (1 - share)), (level + 1, count * share)):
        kept = min(_MEMORY / (tally.tried[at] + weight + 1), 1.0)
        tally.tried[at] = kept * (tally.tried[at] + weight)
        tally.lasted[at] = kept * (tally.lasted[at] + weight * lasted)


@compiled
def _learn(tallies: Array) -> None:
    """Set the doubts. Where even the best level's tracks end early, the others' may as well."""
    best = 0.0
    for tally in tallies:
        for k in range(_LEVELS):
            best = max(best, tally.lasted[k] / (tally.tried[k] + _BENEFIT))
    floors = np.full(len(tallies), -np.inf)  # no score is worth less than a lower one
    for k in range(_LEVELS):
        lasted = expected = _BENEFIT
        for tally in tallies:
            lasted, expected = lasted + tally.lasted[k], expected + best * tally.tried[k]
        for n, tally in enumerate(tallies):
            share = tally.lasted[k] + _OTHERS * lasted / expected
            share /= best * tally.tried[k] + _OTHERS
            claim = _LOWEST + k
            worth = min(math.log(share / max(1 - share, 1e-9)) - _MARGIN, claim)
            worth = max(worth, floors[n])
            tally.doubt[k] = min(claim - worth, _MOST_DOUBT)
            if tally.tried[k] > _BENEFIT:
                floors[n] = worth
