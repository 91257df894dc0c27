"""Who each track in an image is. An identity outlives its track, and may pass to another."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmmot_ros.arrays import Array
from mmmot_ros.association.history import Crops, History
from mmmot_ros.association.looks import MAX_CROPS, Looks
from mmmot_ros.association.method import Likeness
from mmmot_ros.geometry.rectangles import rectangle_ious
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.images.states import track_rectangles
from mmmot_ros.tracking.tracker import Tracker

_MEMORY, _MAX_LOST = 8.0, 128  # s; identities without a track
_WAIT = 0.25  # s that a track in doubt goes unreported
_SPLIT_AFTER, _ACCEPT_AFTER = 0.15, 0.7  # s of clear crops that do not look as they should
_POOR = 0.4  # a crop of this quality cannot say that the next shows somebody else
_DOUBLED = 0.4  # the overlap from which two tracks may be on one object
_MIN_TRUST = 0.2  # in the looks of the poorest crop
#: The spread of a forecast's place, in heights, and of its log height; and their growth a second.
_PLACE_SPREAD, _HEIGHT_SPREAD = (0.15, 0.3), (0.15, 0.08)
_BRIEF = 2.5  # s; after a longer gap, nine in ten who appear at a forecast are somebody new
_FADING = 2.0  # s, over which it ceases to matter where an identity's missed track is
# The rest are log odds that a track shows an identity.
_AT_FORECAST, _PER_DISTANCE, _PER_GROWTH, _PER_SECOND, _PER_OVERLAP = 1.2, 2.0, 2.5, 0.3, 3.0
_OWN = 4.0  # of the identity that it has
_GONE = -2.5  # of one that has been lost for a second longer than briefly
_FAR = -9.0  # looks cannot make up for less
_UNSEEN, _DOUBT = 0.5, -1.5  # what a clear crop might yet add; what is worth waiting for
_ALIKE, _UNLIKE = 1.0, -6.0  # by looks alone


@dataclass(eq=False)
class _Identity:
    """One object, as it was last recognised. Its box moves with the camera."""

    number: int
    label: int
    holder: "_Track | None" = None
    crops: Crops = field(default_factory=Crops)
    stamp: float = 0.0
    centre: Array = field(default_factory=lambda: np.zeros(2))
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    height: float = 1.0


@dataclass(eq=False)
class _Track:
    """One of the tracker's own tracks."""

    number: int | None  # its own, until an identity has been given it
    index: int = -1  # in the tracker's table
    identity: _Identity | None = None
    settled: bool = False  # recognised, and in clear sight ever since
    waited: float = 0.0  # s
    in_clear: float = 0.0  # s

    def become(self, identity: _Identity | None) -> None:
        if self.identity is not None:
            self.identity.holder = None
        if identity is not None:
            if identity.holder is not None:
                identity.holder.become(None)
            identity.holder = self
        self.identity, self.settled, self.waited = identity, False, 0.0


class Identities:
    """Hands lost identities to new tracks, and takes them from tracks that show somebody else."""

    def __init__(self, likeness: Likeness) -> None:
        self._likeness, self._stamp = likeness, -math.inf
        self._tracks: dict[int, _Track] = {}
        self._known: list[_Identity] = []

    def update(
        self, tracker: Tracker, reported: Array, looks: Looks, history: History, warp: Array | None
    ) -> None:
        """Take in the frame that the tracker and the history have just seen."""
        table = tracker.table
        dt = min(looks.stamp - self._stamp, 1.0)
        self._stamp = looks.stamp
        tracks = self._advance(table, warp)
        boxes = track_rectangles(table)
        rows = np.where(table["row"] < len(looks.scores), table["row"], -1)
        clear = np.append(looks.clear(), False)[rows]
        for track, in_clear in zip(tracks, clear.tolist(), strict=True):
            track.settled &= in_clear
            track.in_clear = (track.in_clear + dt) * in_clear
        asked = [track for track in tracks if rows[track.index] >= 0 and not track.settled]
        wanted = np.isin(table["id"], reported)
        recognised = self._recognise(asked, table, boxes, looks, wanted, dt)
        for track in asked:
            if track.identity is None and track in recognised:
                number = tracker.new_identity() if track.number is None else track.number
                self._known.append(_Identity(number, table["label"][track.index]))
                track.become(self._known[-1])
                track.number = None
            track.settled = track in recognised and bool(clear[track.index])
        for identity, track in self._tracks.items():
            own, box = track.identity, boxes[track.index]
            if own is not None and (track.settled or track in recognised):
                own.crops.offer(history[identity].recent[-1])
                own.centre = (box[:2] + box[2:]) / 2
                own.height = box[3] - box[1]
                own.stamp = looks.stamp
                own.velocity = table["cruise"][track.index].copy()
                own.label = table["label"][track.index]

    def named(self, tracks: Tracks) -> Tracks:
        """Return the tracks that have identities, under those and in their order."""
        given = {n: own.identity.number for n, own in self._tracks.items() if own.identity}
        ids = np.array([given.get(number, -1) for number in tracks.ids.tolist()], np.int64)
        return replace(tracks, ids=ids).at(np.argsort(ids)[(ids < 0).sum() :])

    def _advance(self, table: Array, warp: Array | None) -> list[_Track]:
        """Follow the table and the camera, and forget what has been lost for too long."""
        earlier = self._tracks
        self._tracks = {n: earlier.pop(n, _Track(n)) for n in table["id"].tolist()}
        for ended in earlier.values():
            ended.become(None)
        for index, track in enumerate(self._tracks.values()):
            track.index = index
        lost = [own for own in self._known if not own.holder and self._stamp - own.stamp < _MEMORY]
        lost.sort(key=lambda own: -own.stamp)
        self._known = [own for own in self._known if own.holder] + lost[:_MAX_LOST]
        if warp is not None:
            warp = np.asarray(warp)
            zoom = math.sqrt(np.linalg.det(warp[:, :2]))
            for own in self._known:
                own.centre = warp[:, :2] @ own.centre + warp[:, 2]
                own.height *= zoom
        return list(self._tracks.values())

    def _recognise(
        self,
        asked: list[_Track],
        table: Array,
        boxes: Array,
        looks: Looks,
        wanted: Array,
        dt: float,
    ) -> set[_Track]:
        """Move identities among tracks. Returns those that show theirs, or else somebody new."""
        free = [own for own in self._known if not (own.holder and own.holder.settled)]
        indices = np.array([track.index for track in asked], np.int64)
        odds = alike = trust = np.zeros((len(asked), len(free)))
        disowned = odds > 0
        if odds.size:
            held = np.array([own.holder.index if own.holder else -1 for own in free])
            fresh = np.exp(-table["time_unseen"][held] / _FADING) * (held >= 0)
            odds = _by_place(free, boxes[indices], looks.stamp)
            odds += _PER_OVERLAP * rectangle_ious(boxes[indices], boxes[held]) * fresh
            odds[table["label"][indices, None] != [own.label for own in free]] = -np.inf
            odds[~wanted[indices]] = -np.inf
            own = indices[:, None] == held
            odds[own] = _OWN
            alike, trust = self._by_looks(free, odds, looks, table["row"][indices])
            in_clear = np.array([[track.in_clear] for track in asked])
            disowned = own & (alike < _UNLIKE) & (in_clear > _SPLIT_AFTER)
            odds = np.where(disowned, -np.inf, odds + alike)
            gains = np.maximum(odds, 0.01 * own)  # a track keeps its own unless offered another
            for n, k in np.transpose(linear_sum_assignment(-gains)).tolist():
                if gains[n, k] > 0 and asked[n].identity is not free[k]:
                    asked[n].become(free[k])
        hopes = (odds + _UNSEEN * (1 - trust)).max(1, initial=-np.inf)
        recognised = set()
        for n, track in enumerate(asked):
            if track.identity is not None:
                k = free.index(track.identity)
                if disowned[n, k]:
                    track.become(None)
                    recognised.add(track)
                elif (
                    alike[n, k] > _ALIKE
                    or track.in_clear > _ACCEPT_AFTER
                    or free[k].crops[-1].quality < _POOR
                ):
                    recognised.add(track)
            elif wanted[track.index]:
                # Only a second track on somebody stays unreported for long.
                repeats = odds[n].max(initial=-1) >= 0 and self._is_doubled(track, table, boxes)
                if hopes[n] < _DOUBT or (track.waited >= _WAIT and not repeats):
                    recognised.add(track)
                track.waited += dt
        return recognised

    def _is_doubled(self, track: _Track, table: Array, boxes: Array) -> bool:
        """Say whether a detected track with an identity has much the same box."""
        others = np.array([own.holder.index for own in self._known if own.holder], np.int64)
        others = others[table["row"][others] >= 0]
        return bool((rectangle_ious(boxes[[track.index]], boxes[others]) >= _DOUBLED).any())

    def _by_looks(
        self, free: list[_Identity], odds: Array, looks: Looks, rows: Array
    ) -> tuple[Array, Array]:
        """Return what looks add to the likeliest pairs, and how far they can be trusted."""
        best = np.array([own.crops[-1].quality for own in free])
        trust = looks.signals[rows, None] ** 2 * _trust(looks.fits[rows, None]) * _trust(best)
        trust *= looks.shown[rows, None] & [own.crops[-1].embedding.any() for own in free]
        first, second = np.nonzero((odds > _FAR) & (trust > 0))
        kept = np.argsort(-odds[first, second], kind="stable")[:MAX_CROPS]
        first = first[kept]
        second = second[kept]
        alike = np.zeros(odds.shape)
        if len(kept):
            used, which = np.unique(second, return_inverse=True)
            crops = [free[k].crops for k in used]
            restored = looks._replace(embeddings=looks.embeddings / looks.signals[:, None])
            alike[first, second] = self._likeness(crops, which, restored, rows[first])
        return alike * trust, trust


def _trust(qualities: Array) -> Array:
    return np.maximum(qualities**2 / (qualities**2 + 0.12), _MIN_TRUST)


def _by_place(identities: list[_Identity], found: Array, stamp: float) -> Array:
    """Return the log odds that each box is each identity, by that one's forecast."""
    centres, velocities, heights, gaps = map(
        np.array,
        zip(*((o.centre, o.velocity, o.height, stamp - o.stamp) for o in identities), strict=True),
    )
    tall = found[:, 3:] - found[:, 1:2]
    errors = (found[:, None, :2] + found[:, None, 2:]) / 2 - centres - velocities * gaps[:, None]
    spread, growth = (start + rate * gaps for start, rate in (_PLACE_SPREAD, _HEIGHT_SPREAD))
    return np.asarray(
        _AT_FORECAST
        - _PER_DISTANCE * np.log1p((errors**2).sum(2) / (tall * heights * spread**2))
        - _PER_GROWTH * np.log1p((np.log(tall / heights) / growth) ** 2)
        - _PER_SECOND * gaps
        + _GONE * np.clip(gaps - _BRIEF, 0, 1)
    )
