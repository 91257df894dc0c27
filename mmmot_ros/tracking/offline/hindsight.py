"""Offline tracking: join broken tracks, smooth them, fill their gaps and score them as wholes."""

from collections.abc import Iterator

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.inputs import CAMERA_HINDSIGHT_INPUTS
from mmmot_ros.tracking.offline.images import filled_tracks, kept_tracks
from mmmot_ros.tracking.offline.joining import successors
from mmmot_ros.tracking.offline.lives import HIT, LOOK, Life, life_of
from mmmot_ros.tracking.offline.smoothing import Timeline
from mmmot_ros.tracking.records import HIDDEN, NOTE, TRACK, Update
from mmmot_ros.tracking.reporting import report
from mmmot_ros.tracking.tracker import Tracker

_MIN_TRUST = -2.0  # a track that was never more likely than this is forgotten


class Hindsight:
    """Listens to a tracker, and afterwards gives the tracks of every frame that it saw."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, tracker.listener = tracker, self._add
        self._frames: list[tuple[float, Array, bool]] = []
        self._hits, self._looks = [np.zeros(0, np.uint8)], [np.zeros(0, np.uint8)]
        self._in_image: list[Array] = []
        self._hidden: dict[tuple[int, int], float] = {}  # the existence, by frame and identity

    def _add(self, update: Update) -> None:
        if self._tracker.space is self._tracker.images:
            self._in_image.append(kept_tracks(update.table, len(self._in_image)))
            return
        table, frame = update.table, len(self._frames)
        matched = np.flatnonzero(table["observation"] >= 0)
        hits = np.empty(len(matched), HIT)
        hits["frame"] = frame
        hits["seen"] = update.observations[table["observation"][matched]]
        for name in ("id", "alias", "trust"):
            hits[name] = table[name][matched]
        self._hits.append(hits.view(np.uint8))
        for n in np.flatnonzero(table["sight"] == HIDDEN):
            self._hidden[frame, table["id"][n]] = table["existence"][n]
        if update.notes is not None:
            judged = np.flatnonzero(update.notes["judged"])
            looks = np.empty(len(judged), LOOK)
            looks["frame"] = frame
            for name in (LOOK.names or ())[1:]:
                looks[name] = (update.notes if name in (NOTE.names or ()) else table)[name][judged]
            self._looks.append(looks.view(np.uint8))
        self._frames.append((max(update.dt, 0.0), update.pose, update.moving))

    def chances(self, life: Life) -> Array:
        """Return the probability that a track is right, in each frame of its life."""
        profile = self._tracker.profile
        logits = profile.hindsight.logits(life.inputs, CAMERA_HINDSIGHT_INPUTS)
        if life.judged.any():
            logits[life.judged] = profile.camera_hindsight.logits(
                life.inputs[life.judged], CAMERA_HINDSIGHT_INPUTS
            )
        return 1 / (1 + np.exp(-logits))

    def tracks(self) -> Iterator[Tracks]:
        """Yield the tracks of each frame in turn."""
        classes = self._tracker.classes
        rules = self._tracker.rules.copy()
        if self._in_image:
            yield from filled_tracks(self._in_image, classes)
            return
        rules["learned_existence"] = True
        present: list[list[tuple[Life, int, float]]] = [[] for _ in self._frames]
        for life in self.lives():
            chances = self.chances(life)
            hidden = [key in self._hidden for key in zip(life.frames, life.owners, strict=True)]
            likely = chances >= classes.table["min_existence"][life.label]
            for n in np.flatnonzero(likely | hidden).tolist():
                present[life.frames[n]].append((life, n, chances[n]))
        for entries in present:
            table, notes = np.zeros(len(entries), TRACK), np.zeros(len(entries), NOTE)
            table["confirmed"] = 1
            for track, note, (life, n, chance) in zip(table, notes, entries, strict=True):
                track["id"], track["label"], track["alias"] = life.identity, life.label, life.alias
                track["mean"], track["covariance"] = life.means[n], life.covariances[n]
                track["row"], track["existence"] = life.rows[n], chance
                if (key := (life.frames[n], life.owners[n])) in self._hidden:
                    track["sight"] = HIDDEN
                    track["existence"] = track["lurking"] = self._hidden[key]
                note["camera"], note["rectangle"] = life.cameras[n], life.rectangles[n]
            notes["time_unlooked"] = notes["camera"] < 0
            yield report(table, notes if len(self._looks) > 1 else None, 0, classes, rules)

    def lives(self) -> list[Life]:
        """Return every plausible track, joined and smoothed, in order of identity."""
        hits = np.concatenate(self._hits).view(HIT)
        order = np.argsort(hits["id"], kind="stable")
        pieces = (
            np.split(order, np.flatnonzero(np.diff(hits["id"][order])) + 1) if len(hits) else []
        )
        pieces = [piece for piece in pieces if hits["trust"][piece].max() > _MIN_TRUST]
        if not pieces:
            return []
        steps, poses, moving = map(np.array, zip(*self._frames, strict=True))
        timeline = Timeline(np.cumsum(steps), poses, moving)
        looks = np.concatenate(self._looks).view(LOOK)
        classes, rules = self._tracker.classes.table, self._tracker.rules
        lives = [life_of(timeline, hits[piece], looks, classes, rules) for piece in pieces]
        following = self._successors(timeline, lives)
        joined = []
        for first in sorted(set(range(len(lives))) - set(following.tolist())):
            chain = [first]
            while following[chain[-1]] >= 0:
                chain.append(following[chain[-1]])
            whole = np.concatenate([pieces[n] for n in chain])
            joined.append(
                lives[first]
                if len(chain) == 1
                else life_of(timeline, hits[whole], looks, classes, rules)
            )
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
