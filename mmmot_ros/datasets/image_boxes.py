"""Read the text files that camera detectors write, in their several layouts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mmmot_ros.datasets.detection_files import (
    Entry,
    entry_scores,
    is_one_frame,
    label_in,
    rows_by_frame,
)
from mmmot_ros.datasets.tables import Row, data_rows
from mmmot_ros.objects import LABELS, RECTANGLE_FAULTS, ImageDetections, our_label, rectangle_faults


def read_image_entries(files: Sequence[Path]) -> list[Entry]:
    """Read one sequence of KITTI's. Box values are left, top, right and bottom."""
    entries = [_entry(file, row) for file in files for row in data_rows(file)]
    return [entry for entry in entries if entry[2] != "dontcare"]


def _entry(file: Path, row: Row) -> Entry:
    count = len(row.cells)
    if is_one_frame(file):
        row.expect(6, 16)
        box = row.numbers(1, 5) if count == 6 else row.numbers(4, 8)
        return row, int(file.stem), label_in(row, 0), row.number(count - 1), box
    row.expect(6, 7, 10, 15, 17, 18)
    if count == 6:
        return row, row.whole(0), _folder_label(row), row.number(5), row.numbers(1, 5)
    if count == 10:
        return challenge_entry(row, _folder_label(row))
    if count in (7, 15):
        return row, row.whole(0), label_in(row, 1), row.number(6), row.numbers(2, 6)
    box = row.numbers(count - 12, count - 8)
    return row, row.whole(0), label_in(row, count - 16), row.number(count - 1), box


def challenge_entry(row: Row, label: str) -> Entry:
    """Read MOTChallenge's `frame, id, left, top, width, height, score`."""
    left, top, width, height = row.numbers(2, 6)
    return row, row.whole(0), label, row.number(6), [left, top, left + width, top + height]


def _folder_label(row: Row) -> str:
    name = row.path.absolute().parent.name
    for word in (name, *name.replace("-", "_").split("_")):
        if our_label(word) in LABELS:
            return our_label(word)
    raise row.error("these boxes name no class, so their folder must, as in Car/0000.txt")


def stack_image_detections(
    sequences: Mapping[str, Sequence[Entry]],
) -> dict[str, dict[int, ImageDetections]]:
    """Return each sequence's boxes by frame. A frame without any gives an empty set.

    Boxes without area, which detectors leave at the image's edge, are dropped.
    """
    stacked: dict[str, dict[int, ImageDetections]] = {}
    for (name, entries), scores in zip(sequences.items(), entry_scores(sequences), strict=True):
        boxes = np.array([entry[4] for entry in entries], float).reshape(-1, 4)
        faults = rectangle_faults(boxes, scores)
        flat = (boxes[:, 2:] - boxes[:, :2]).min(1) == 0
        for n in np.flatnonzero((faults > 0) & (~flat | flat.all())).tolist():
            raise entries[n][0].error(RECTANGLE_FAULTS[faults[n]])
        stacked[name] = defaultdict(lambda: ImageDetections([], [], []))
        for frame, rows in rows_by_frame(entries).items():
            own = [n for n in rows if not flat[n]]
            labels = [entries[n][2] for n in own]
            stacked[name][frame] = ImageDetections(boxes[own], scores[own], labels)
    return stacked
