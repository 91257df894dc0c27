"""Give offline tracks in an image the identities under which their boxes were recognised online."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Tracks

_FEWEST = 5  # boxes in a row under one identity; fewer were a passing mistake


def renamed(frames: Sequence[Tracks], online: Sequence[tuple[Array, Array]]) -> Iterator[Tracks]:
    """Yield each frame, given its online detection indices and ids. An identity has one box."""
    votes: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for frame, (tracks, (rows, ids)) in enumerate(zip(frames, online, strict=False)):
        given = dict(zip(rows.tolist(), ids.tolist(), strict=True))
        for track, row in zip(tracks.ids.tolist(), tracks.detection_indices.tolist(), strict=True):
            if row >= 0 and row in given:
                votes[track].append((frame, given[row]))
    spells = {track: _spells(own) for track, own in votes.items()}
    for frame, tracks in enumerate(frames):
        ids = tracks.ids.copy()
        for n, track in enumerate(tracks.ids.tolist()):
            if own := spells.get(track):
                ids[n] = next((identity for last, identity in own if last >= frame), own[-1][1])
        order = np.lexsort((-tracks.scores, tracks.detection_indices < 0))
        yield replace(tracks, ids=ids).at(order[np.unique(ids[order], return_index=True)[1]])


def _spells(votes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the last frame and the identity of each run of votes that lasted."""
    runs = [list(run) for _, run in groupby(votes, lambda vote: vote[1])]
    enough = min(_FEWEST, max(map(len, runs)))
    return [run[-1] for run in runs if len(run) >= enough]
