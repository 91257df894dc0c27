"""KITTI's label files."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mmmot_ros.datasets.kitti.calibration import Rig
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.tables import Row, read_rows
from mmmot_ros.errors import InputError
from mmmot_ros.objects import our_label


def read_object_labels(path: Path, rig: Rig) -> Truth:
    """Read one frame of the object set. An object's identity is its line, counted from 0."""
    rows = list(read_rows(path))
    for row in rows:
        row.expect(15, 16)
    return _truth(rows, list(range(len(rows))), 0, rig)


def read_tracking_labels(path: Path, rig: Rig) -> defaultdict[int, Truth]:
    """Read one sequence of the tracking set, by frame."""
    frames = defaultdict(list)
    for row in read_rows(path):
        row.expect(17, 18)
        frames[row.whole(0)].append(row)
    truths = {
        n: _truth(rows, [row.whole(1, -1) for row in rows], 2, rig) for n, rows in frames.items()
    }
    return defaultdict(lambda: _truth([], [], 0, rig), truths)


def _truth(rows: Sequence[Row], ids: Sequence[int], first: int, rig: Rig) -> Truth:
    # The tracking set's Person is the object set's Person_sitting, and no pedestrian.
    names = [row.name(first) for row in rows]
    labels = np.array([our_label(name + "_sitting" * (name == "person")) for name in names], object)
    values = np.array([row.numbers(first + 4, first + 15) for row in rows]).reshape(-1, 11)
    cared = labels != "dontcare"
    boxes = rig.from_kitti(values[cared, 4:])
    return Truth(
        np.array(ids, np.int64)[cared],
        boxes,
        labels[cared],
        rig.camera,
        values[~cared, :4],
        values[cared, :4],
    )


def read_tracklets(path: Path, rig: Rig) -> defaultdict[int, Truth]:
    """Read the tracklet_labels.xml of a raw drive, by frame."""
    frames = defaultdict(list)
    try:
        for identity, tracklet in enumerate(ElementTree.parse(path).findall("tracklets/item")):
            label = our_label(tracklet.findtext("objectType", ""))
            size = [float(tracklet.findtext(name, "")) for name in "lwh"]
            for frame, pose in enumerate(
                tracklet.findall("poses/item"), int(tracklet.findtext("first_frame", ""))
            ):
                x, y, z, yaw = (float(pose.findtext(name, "")) for name in ("tx", "ty", "tz", "rz"))
                frames[frame].append((identity, label, [x, y, z + size[2] / 2, *size, yaw]))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} is not a tracklet file: {error}") from error

    def truth(rows: list[tuple[int, str, list[float]]]) -> Truth:
        stacked = Truth.of(rows)
        return Truth(stacked.ids, stacked.boxes, stacked.labels, rig.camera)

    return defaultdict(lambda: truth([]), {frame: truth(rows) for frame, rows in frames.items()})
