"""Offline tracking in an image: report each sure track from its first box on, and fill its gaps."""

from collections.abc import Iterator, Sequence

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.classes import Classes
from mmmot_ros.tracking.image_states import track_rectangles
from mmmot_ros.tracking.records import VX

_SURE, _MIN_SURE_HITS = 0.7, 3
_KEPT = np.dtype(
    [
        *((name, "i8") for name in ("frame", "id", "label", "row")),
        ("existence", "f8"),
        ("box", "f8", 4),
        ("velocity", "f8", 2),
        ("covariance", "f8", (2, 2)),
    ]
)


def kept_hits(table: Array, frame: int) -> Array:
    """Return what is needed later of the tracks that were seen in a frame."""
    rows = np.flatnonzero(table["row"] >= 0)
    kept = np.empty(len(rows), _KEPT)
    kept["frame"], kept["box"] = frame, track_rectangles(table)[rows]
    kept["velocity"], kept["covariance"] = (
        table["mean"][rows, VX : VX + 2],
        table["covariance"][rows, :2, :2],
    )
    for name in ("id", "label", "row", "existence"):
        kept[name] = table[name][rows]
    return kept


def filled_tracks(frames: Sequence[Array], classes: Classes) -> Iterator[Tracks]:
    """Yield each frame's tracks, given the hits of all frames."""
    hits = np.concatenate([own.view(np.uint8) for own in frames]).view(_KEPT)
    hits = hits[np.argsort(hits["id"], kind="stable")]
    lives = [hits[:0]]
    for own in np.split(hits, np.flatnonzero(np.diff(hits["id"])) + 1):
        if (own["existence"] > _SURE).sum() >= _MIN_SURE_HITS:
            lives.append(
                _filled(own[own["existence"] >= classes.table["min_existence"][own["label"]]])
            )
    table = np.concatenate(lives)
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


def _filled(hits: Array) -> Array:
    if not len(hits):
        return hits
    frames = np.arange(hits["frame"][0], hits["frame"][-1] + 1)
    life = hits[np.searchsorted(hits["frame"], frames, "right") - 1]
    life["row"][life["frame"] != frames], life["frame"] = -1, frames
    for i in range(4):
        life["box"][:, i] = np.interp(frames, hits["frame"], hits["box"][:, i])
    return life
