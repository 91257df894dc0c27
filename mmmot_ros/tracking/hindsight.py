"""Offline tracking: join broken tracks, smooth them, fill their gaps and score them as wholes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.joining import successors
from mmmot_ros.tracking.lifecycle import report_tracks
from mmmot_ros.tracking.records import HINDSIGHT_INPUTS, OBSERVATION, TRACK, VEHICLE
from mmmot_ros.tracking.smoothing import Timeline, smooth
from mmmot_ros.tracking.tracker import Tracker, Update

_HIT = np.dtype([("frame", "i8"), ("id", "i8"), ("trust", "f8"), ("seen", OBSERVATION)])
_MIN_TRUST = -2.0  # a track that was never more likely than this is forgotten
_NEARBY = 0.35  # s, the reach of the `nearby` inputs


class Life(NamedTuple):
    """One track in every frame from its first hit to its last."""

    identity: int
    label: int
    frames: Array
    rows: Array  # of the detections, or -1 in a gap
    means: Array
    covariances: Array
    inputs: Array  # HINDSIGHT_INPUTS


class Hindsight:
    """Listens to a tracker, and afterwards gives the tracks of every frame that it saw."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, tracker.listener = tracker, self._add
        self._frames: list[tuple[float, Array, bool]] = []
        self._hits = [np.zeros(0, np.uint8)]

    def _add(self, update: Update) -> None:
        rows, seen = update.table["row"], update.observations
        matched = np.flatnonzero(rows >= 0)
        hits = np.empty(len(matched), _HIT)
        hits["frame"], hits["id"], hits["trust"] = (
            len(self._frames),
            update.table["id"][matched],
            update.table["trust"][matched],
        )
        hits["seen"] = seen[np.argsort(seen["row"])[rows[matched]]]
        self._hits.append(hits.view(np.uint8))
        self._frames.append((max(update.dt, 0.0), update.pose, update.moving))

    def tracks(self) -> Iterator[Tracks]:
        """Yield the tracks of each frame in turn."""
        tracker, lives = self._tracker, self.lives()
        rules = tracker.rules.copy()
        rules["learned_existence"] = True
        chances = [
            1 / (1 + np.exp(-tracker.profile.hindsight.logits(life.inputs, HINDSIGHT_INPUTS)))
            for life in lives
        ]
        present: list[list[tuple[Life, int, float]]] = [[] for _ in self._frames]
        for life, chance in zip(lives, chances, strict=True):
            for n in np.flatnonzero(chance >= tracker.classes.table["min_existence"][life.label]):
                present[life.frames[n]].append((life, n, chance[n]))
        for entries in present:
            table = np.zeros(len(entries), TRACK)
            table["confirmed"] = 1
            if entries:
                rows = [
                    (
                        life.identity,
                        life.label,
                        life.rows[n],
                        life.means[n],
                        life.covariances[n],
                        chance,
                    )
                    for life, n, chance in entries
                ]
                for name, column in zip(
                    ("id", "label", "row", "mean", "covariance", "existence"),
                    zip(*rows, strict=True),
                    strict=True,
                ):
                    table[name] = column
            tracks = Tracks(*report_tracks(table, 0, tracker.classes.table, rules))
            tracks.labels = tracker.classes.names[tracks.labels]
            yield tracks

    def lives(self) -> list[Life]:
        """Return every plausible track, joined and smoothed, in order of identity."""
        hits = np.concatenate(self._hits).view(_HIT)
        order = np.argsort(hits["id"], kind="stable")
        pieces = (
            np.split(order, np.flatnonzero(np.diff(hits["id"][order])) + 1) if len(hits) else []
        )
        pieces = [piece for piece in pieces if hits["trust"][piece].max() > _MIN_TRUST]
        if not pieces:
            return []
        steps, poses, moving = map(np.array, zip(*self._frames, strict=True))
        timeline = Timeline(np.cumsum(steps), poses, moving)
        lives = [self._life(timeline, hits[piece]) for piece in pieces]
        following = self._successors(timeline, lives)
        joined = []
        for first in sorted(set(range(len(lives))) - set(following.tolist())):
            chain = [first]
            while following[chain[-1]] >= 0:
                chain.append(following[chain[-1]])
            whole = np.concatenate([pieces[n] for n in chain])
            joined.append(lives[first] if len(chain) == 1 else self._life(timeline, hits[whole]))
        return joined

    def _successors(self, timeline: Timeline, lives: list[Life]) -> Array:
        ends, starts = np.zeros(len(lives), TRACK), np.zeros(len(lives), TRACK)
        for table, n in ((starts, 0), (ends, -1)):
            table["label"] = [life.label for life in lives]
            table["mean"] = [life.means[n] for life in lives]
            table["covariance"] = [life.covariances[n] for life in lives]
        spans = np.array([life.frames[[0, -1]] for life in lives])
        return successors(
            ends, starts, spans, *timeline, self._tracker.classes.table, self._tracker.rules
        )

    def _life(self, timeline: Timeline, hits: Array) -> Life:
        classes, seen, hit_frames = (
            self._tracker.classes.table,
            hits["seen"].copy(),
            hits["frame"].copy(),
        )
        label = int(np.bincount(seen["label"], np.logaddexp(0, seen["logit"])).argmax())
        means, covariances = smooth(timeline, hit_frames, seen, label, classes, self._tracker.rules)
        frames = np.arange(hit_frames[0], hit_frames[-1] + 1)
        rows = np.full(len(frames), -1)
        rows[hit_frames - frames[0]] = seen["row"]
        ranges = np.hypot(*(means[:, :2] - timeline.poses[frames, :2, 3]).T)
        inputs = _describe(
            timeline.times[frames],
            rows >= 0,
            seen["logit"],
            hits["trust"],
            classes["family"][label] == VEHICLE,
            ranges,
        )
        return Life(int(hits["id"][0]), label, frames, rows, means, covariances, inputs)


def _describe(
    times: Array, hit: Array, logits: Array, trusts: Array, vehicle: bool, ranges: Array
) -> Array:
    """Return the inputs of the hindsight model for each frame of a life."""
    hit_times, period = times[hit], max(np.ptp(times) / max(len(times) - 1, 1), 0.01)
    reach = int(3 * _NEARBY / period) + 1
    kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) * period / _NEARBY)

    def nearby(values: Array | float, where: Array) -> Array:
        spread = np.zeros(len(times))
        spread[where] = values
        return np.convolve(spread, kernel)[reach:-reach]

    weight = nearby(1.0, hit) + 1e-3
    before, after = np.cumsum(hit) - 1, np.cumsum(hit) - hit
    columns = {
        "missed": ~hit,
        "log_gap": np.log1p((hit_times[after] - hit_times[before]) / 0.1),
        "nearby_logit": nearby(logits, hit) / weight,
        "nearby_hits": weight / kernel.sum(),
        "mean_logit": logits.mean(),
        "best_logit": logits.max(),
        "log_hits": np.log(min(len(logits), 100)),
        "hit_rate": hit.mean(),
        "mean_trust": trusts.mean(),
        "best_trust": trusts.max(),
        "nearby_trust": nearby(trusts, hit) / weight,
        "time_from_start": np.sqrt(np.minimum(times - times[0], 3)),
        "time_to_end": np.sqrt(np.minimum(times[-1] - times, 3)),
        "vehicle": vehicle,
        "log_range": np.log1p(ranges),
    }
    return np.column_stack(
        [np.broadcast_to(columns[name], len(times)) for name in HINDSIGHT_INPUTS]
    ).astype(float)
