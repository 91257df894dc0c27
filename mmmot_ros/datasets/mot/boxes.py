"""MOTChallenge's files of labels and results, and ours of hypotheses."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.tables import data_rows
from mmmot_ros.objects import Tracks

_PEDESTRIAN, _DISTRACTORS = 1, (2, 7, 8, 12)  # riders, static people, look-alikes and reflections
_MOT20_DISTRACTOR = 6  # prams and the like


class Labelled(NamedTuple):
    """One frame's labels."""

    ids: Array
    boxes: Array  # left, top, right and bottom
    scored: Array
    distracting: Array  # a result that matches one of these is ignored
    visibility: Array  # NaN where it is not given

    @property
    def occluded(self) -> Array:
        """Which are scored, and less than a tenth visible."""
        return np.asarray(self.scored & (self.visibility < 0.1))


def read_boxes(path: Path, length: int, unique: bool = True) -> defaultdict[int, Array]:
    """Return each frame's rows of identity, left, top, right, bottom and up to four more values."""
    frames, taken = defaultdict(list), set()
    for row in data_rows(path):
        row.expect(6, 7, 8, 9, 10)
        frame, identity = row.whole(0, 1, length), row.whole(1, 0, 2**53)
        left, top, width, height, *rest = row.numbers(2)
        if min(width, height) < 0:
            raise row.error("the width and the height may not be negative")
        if unique and (frame, identity) in taken:
            raise row.error(f"id {identity} appears twice in frame {frame}")
        taken.add((frame, identity))
        rest += [np.nan] * (4 - len(rest))
        frames[frame].append([identity, left, top, left + width, top + height, *rest])
    return defaultdict(lambda: np.zeros((0, 9)), {n: np.array(own) for n, own in frames.items()})


def read_labelled(folder: Path, length: int) -> list[Labelled]:
    """Return a sequence's labels, by frame number. MOT15's have no class and no visibility."""
    frames = read_boxes(folder / "gt/gt.txt", length)
    labelled = []
    distractors = [*_DISTRACTORS, *[_MOT20_DISTRACTOR] * folder.name.startswith("MOT20")]
    for number in range(length + 1):
        rows = frames[number]
        classed = np.isnan(rows[:, 8]) & (rows[:, 6] > 0)
        classes = np.where(classed, rows[:, 6], _PEDESTRIAN)
        scored = (rows[:, 5] != 0) & (classes == _PEDESTRIAN)
        visibility = np.where(classed, rows[:, 7], np.nan)
        ids = rows[:, 0].astype(np.int64)
        distracting = np.isin(classes, distractors)
        labelled.append(Labelled(ids, rows[:, 1:5], scored, distracting, visibility))
    return labelled


def box_lines(frame: int, tracks: Tracks, rows: Array, boxes: Array) -> Iterator[str]:
    """Yield `frame,id,left,top,width,height,score,-1,-1,-1` for (N, k, 4) boxes of some tracks."""
    for identity, score, own in zip(
        tracks.ids[rows].tolist(), tracks.scores[rows].tolist(), boxes[rows].tolist(), strict=True
    ):
        for left, top, right, bottom in own:
            box = f"{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f}"
            yield f"{frame},{identity + 1},{box},{score:.3f},-1,-1,-1\n"
