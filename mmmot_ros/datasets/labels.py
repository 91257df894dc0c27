"""Ground truth: the labelled boxes of a frame, and the labels.csv of a recording."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.tables import Row, read_columns
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera
from mmmot_ros.objects import our_label

BOX_COLUMNS = ("x", "y", "z", "length", "width", "height", "yaw")
_COLUMNS = ("frame", "id", "label", *BOX_COLUMNS)


@dataclass(frozen=True)
class Truth:
    """The labelled objects of one frame, in the LiDAR's frame."""

    ids: Array
    boxes: Array
    labels: Array
    #: Set when only what this camera sees was labelled.
    view: Camera | None = None
    #: Rectangles of that camera's image in which nothing was labelled.
    unlabelled: Array = field(default_factory=lambda: np.zeros((0, 4)))
    #: The objects' own rectangles in that image, where they were drawn.
    rectangles: Array | None = None

    @classmethod
    def of(cls, rows: Sequence[tuple[int, str, Sequence[float]]]) -> "Truth":
        """Stack rows of identity, label and box."""
        ids, labels, boxes = zip(*rows, strict=True) if rows else ((), (), ())
        return cls(
            np.array(ids, np.int64), np.array(boxes, float).reshape(-1, 7), np.array(labels, object)
        )


def find_labels(recording: Path) -> Path:
    """Return the labels.csv of a recording, given its folder or its bag."""
    for folder in (recording, *recording.absolute().parents[: 2 if recording.is_file() else 1]):
        if (folder / "labels.csv").is_file():
            return folder / "labels.csv"
    cause = "there is no labels.csv in or beside it" if recording.exists() else "it does not exist"
    raise InputError(f"cannot read labels for {recording}: {cause}")


def read_labels(path: Path) -> defaultdict[int, Truth]:
    """Read a labels.csv. A frame without rows has no objects."""
    return read_boxes(read_columns(path, _COLUMNS))


def read_boxes(rows: Iterable[Row]) -> defaultdict[int, Truth]:
    """Group rows of frame, identity, label and box by frame."""
    frames: dict[int, dict[int, tuple[int, str, list[float]]]] = defaultdict(dict)
    identities: dict[str, int] = {}
    for row in rows:
        frame = row.whole(0)
        identity = identities.setdefault(row.cells[1], len(identities))
        box = row.numbers(3, 10)
        if min(box[3:6]) <= 0:
            raise row.error("length, width and height must be above 0")
        if identity in frames[frame]:
            raise row.error(f"id {row.cells[1]} appears twice in frame {frame}")
        frames[frame][identity] = identity, our_label(row.name(2)), box
    return defaultdict(
        lambda: Truth.of([]), {n: Truth.of(list(own.values())) for n, own in frames.items()}
    )


def write_labels(path: Path, frames: Iterable[Truth]) -> None:
    """Write a labels.csv."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for frame, truth in enumerate(frames):
            for identity, label, box in zip(truth.ids, truth.labels, truth.boxes, strict=True):
                writer.writerow([frame, identity, label, *(f"{value:.3f}" for value in box)])
