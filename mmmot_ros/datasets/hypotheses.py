"""The table hypotheses.csv: the likeliest places of a recording's hidden tracks."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.tables import read_columns
from mmmot_ros.objects import Tracks, our_label

HYPOTHESIS_COLUMNS = ("frame", "id", "x", "y", "z")


def hypothesis_rows(number: int, tracks: Tracks) -> Iterator[list[object]]:
    """Yield a row for each place of each hidden track, the likeliest first."""
    if tracks.hypotheses is not None:
        for identity, places in zip(
            tracks.ids[tracks.occluded], tracks.hypotheses[tracks.occluded], strict=True
        ):
            for place in places.tolist():
                yield [number, identity, *(f"{value:.4f}" for value in place)]


def read_hidden(table: Path) -> dict[int, tuple[Array, Array]]:
    """Return by frame the labels and (N, k, 3) places of the hidden tracks in a tracks.csv.

    Without a hypotheses.csv beside it, each has its own place alone.
    """
    places, beside = defaultdict(list), table.with_name("hypotheses.csv")
    for row in read_columns(beside, HYPOTHESIS_COLUMNS) if beside.exists() else ():
        places[row.whole(0), row.cells[1]].append(row.numbers(2))
    count = max(map(len, places.values()), default=1)
    frames = defaultdict(list)
    for row in read_columns(table, (*HYPOTHESIS_COLUMNS, "label", "occluded")):
        if row.whole(6, 0, 1):
            own = places.get((row.whole(0), row.cells[1]), [row.numbers(2, 5)])
            frames[row.whole(0)].append((our_label(row.name(5)), np.resize(own, (count, 3))))
    return {
        frame: (np.array([label for label, _ in own], object), np.array([rows for _, rows in own]))
        for frame, own in frames.items()
    }
