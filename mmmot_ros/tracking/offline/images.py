"""Offline tracking in an image: keep the sure tracks, mend their gaps and smooth them."""

from collections.abc import Iterator, Sequence

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.images.places import SPREAD
from mmmot_ros.tracking.images.states import track_rectangles
from mmmot_ros.tracking.records import VX

_SURE, _MIN_SURE_HITS = 0.8, 8
_SMOOTHING = np.array([0.1, 0.25, 0.3, 0.25, 0.1])
_PARABOLA = np.array([-3, 12, 17, 12, -3]) / 35  # Savitzky and Golay's, which keeps accelerations
_KEPT = np.dtype(
    [
        *((name, "i8") for name in ("frame", "id", "label", "row", "bridged")),
        ("existence", "f8"),
        ("agility", "f8"),
        ("box", "f8", 4),
        ("velocity", "f8", 2),
        ("covariance", "f8", (2, 2)),
    ]
)


def kept_tracks(table: Array, frame: int) -> Array:
    """Return what is needed later of a frame's tracks."""
    rows = np.flatnonzero((table["row"] >= 0) | (table["confirmed"] > 0))
    kept = np.zeros(len(rows), _KEPT)
    kept["frame"] = frame
    kept["box"] = track_rectangles(table)[rows]
    kept["velocity"] = table["mean"][rows, VX : VX + 2]
    kept["covariance"] = SPREAD**2 * table["covariance"][rows, :2, :2]
    for name in ("id", "label", "row", "existence", "agility"):
        kept[name] = table[name][rows]
    return kept


def filled_tracks(frames: Sequence[Array], classes: Classes) -> Iterator[Tracks]:
    """Yield each frame's tracks, given what was kept of all frames."""
    table = np.concatenate([own.view(np.uint8) for own in frames]).view(_KEPT)
    table = table[np.argsort(table["id"], kind="stable")]
    for life in np.split(table, np.flatnonzero(np.diff(table["id"])) + 1):
        _revise(life)
    likely = table["existence"] >= classes.table["min_existence"][table["label"]]
    table = table[likely | (table["bridged"] > 0)]
    table = table[np.argsort(table["frame"], kind="stable")]
    for own in np.split(table, np.searchsorted(table["frame"], range(1, len(frames)))):
        yield Tracks(
            own["id"],
            own["box"],
            own["velocity"],
            np.zeros(len(own)),
            own["covariance"],
            own["existence"],
            classes.names[own["label"]],
            own["row"] < 0,
            own["row"],
        )


def _revise(life: Array) -> None:
    """Bend each forecast towards the box that ended its gap, and judge the track as a whole."""
    hits = np.flatnonzero(life["row"] >= 0)
    boxes = life["box"]
    existence = life["existence"]
    if (existence[hits] > _SURE).sum() < _MIN_SURE_HITS:
        existence[:] = 0
        return
    for start, end in np.column_stack([hits[:-1], hits[1:]])[np.diff(hits) > 1]:
        jump = boxes[end] - (2 * boxes[end - 1] - boxes[end - 2])
        gap = slice(start + 1, end)
        boxes[gap] += np.linspace(0, 1, end - start + 1)[1:-1, None] * jump
        life["bridged"][gap] = True
    if len(life) > 4:
        weights = _SMOOTHING + life["agility"].mean() * (_PARABOLA - _SMOOTHING)
        for i in range(4):
            boxes[2:-2, i] = np.convolve(boxes[:, i], weights, "valid")
