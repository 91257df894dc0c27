"""How freely each class moves in the image.

A profile's noise suits people who walk past a slow camera. From a vehicle, boxes move and grow
many times faster, so the noise is raised by as much as a class is seen to move.
"""

import math

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.tracking.images.records import ASPECT, GROWTH, TALL
from mmmot_ros.tracking.records import VX, VY, X, Y

#: A track's agility runs from 0 to 1. At 1, the profile's noise is this many times larger.
ACCELERATION, DRIFT, INITIAL_RATE = (20.0, 11.0, 27.0), (2.1, 2.1, 2.1, 2.9), 5.2
#: What the camera's turning adds sideways at 1, in image widths, to the acceleration and the rate.
SWERVE, TURN = 0.15, 0.1

_WIDE = 0.8  # of its height. Shapes tell vehicles from people, whatever a detector calls them
_WIDE_PACE, _FASTEST = 2.0, 8.0  # how many times a wide box's speed counts; box heights a second
_MEMORY, _PRIOR = 5.0, 0.3  # s, of one track
#: At low frame rates, fast people are lost before their pace shows, so some is taken for granted.
_BRISK, _PER_SECOND, _MOST_FOR_RATE = 0.075, 6.0, 0.4  # s between frames; the pace added beyond
_MOST_GROWTH = 0.2  # in one step


@compiled
def note_paces(tracks: Array, dt: float, paces: Array) -> None:
    """Add the matched tracks to their labels' sums of time and of squared speed."""
    kept = math.exp(-dt / _MEMORY)
    for pace in paces:
        pace[0], pace[1] = kept * pace[0], kept * pace[1]
    for track in tracks:
        if not track.misses and track.hits > 2 and track.logit > 0:
            paces[track.label, 0] += dt
            paces[track.label, 1] += dt * _pace(track.mean) ** 2


@compiled
def _pace(state: Array) -> float:
    speed = min(math.hypot(state[VX], state[VY]) / state[TALL], _FASTEST)
    return speed * (_WIDE_PACE if state[ASPECT] > _WIDE else 1.0)


@compiled
def agility_of(track: Record, paces: Array, dt: float) -> float:
    """Return the log of its class's pace. Until that is known, a wide box is taken to be fast."""
    if not len(paces):
        return 0.0
    time, squares = paces[track.label, 0], paces[track.label, 1]
    least = 1 + min(_PER_SECOND * max(dt - _BRISK, 0.0), _MOST_FOR_RATE)
    if track.mean[ASPECT] > _WIDE:
        squares += _PRIOR * math.e**2
        least = max(_pace(track.mean), least)  # or standing traffic would slow a passing car down
    return min(math.log(max(math.sqrt(squares / (time + _PRIOR)), least)), 1.0)


@compiled
def approach(state: Array, dt: float) -> None:
    """Prepare a linear step that ends where steady motion in space would: what nears speeds up."""
    factor = 1 / (1 - min(max(state[GROWTH] / state[TALL] * dt, -_MOST_GROWTH), _MOST_GROWTH))
    for i in range(3):
        state[X + i] += state[VX + i] * dt * (factor - factor**2)
        state[VX + i] *= factor**2


@compiled
def cut_off(state: Array, size: Array) -> None:
    """Cut a forecast off at the image's borders, leaving at least a quarter of each side."""
    width, height = state[TALL] * state[ASPECT], state[TALL]
    for i in (X, Y):
        side = height if i == Y else width
        low = min(max(state[i] - side / 2, 0.0), state[i] + side / 4)
        high = max(min(state[i] + side / 2, size[i]), state[i] - side / 4)
        state[i] = (low + high) / 2
        width, height = (width, high - low) if i == Y else (high - low, height)
    state[TALL], state[ASPECT] = height, width / height
