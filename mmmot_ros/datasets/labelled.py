"""Find labelled scans for training, in any layout that we read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.dataset import Dataset
from mmmot_ros.datasets.kitti.calibration import read_raw_rig, read_rig
from mmmot_ros.datasets.kitti.labels import read_object_labels, read_tracking_labels, read_tracklets
from mmmot_ros.datasets.kitti.sensors import PERIOD, read_cameras, read_scan
from mmmot_ros.datasets.kitti.tracking import KittiTracking, sequence_names
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.nuscenes.scenes import NuScenes
from mmmot_ros.datasets.nuscenes.tables import nuscenes_tables
from mmmot_ros.datasets.recordings import Recording
from mmmot_ros.frame import Frame
from mmmot_ros.messages.problems import Problems

#: The consecutive frames of one drive. A lone scan is a drive of one frame. A drive may have
#: images without scans.
Drive = Iterator[tuple[Frame, Truth]]


@dataclass(frozen=True)
class Cutout:
    """The points of one labelled object, in the frame of the LiDAR that saw it."""

    label: str
    box: Array
    points: Array
    scene: int  # objects of one scan share this number


def labelled_drives(
    path: Path, sequences: Sequence[int] | None, config: Config, problems: Problems
) -> Iterator[Drive]:
    """Yield the drives of a KITTI or nuScenes folder, or of a recording with a labels.csv."""
    root = path / "training" if (path / "training").is_dir() else path
    if (root / "label_2").is_dir():
        yield from (_object_frame(root, scan) for scan in sorted(root.glob("velodyne/*.bin")))
    elif (root / "label_02").is_dir():
        yield from _tracking_drives(root, sequences, problems)
    elif tables := nuscenes_tables(path):
        scenes = NuScenes(tables, sequences, None)
        yield from (_with_labels(scenes, name) for name in scenes.lengths)
    elif tracklets := sorted(root.glob("**/tracklet_labels.xml")):
        yield from (_raw_frames(file) for file in tracklets)
    else:
        recording = Recording(path, config, problems)
        yield from (_with_labels(recording, name) for name in recording.lengths)


def labelled_cutouts(path: Path) -> Iterator[Cutout]:
    """Yield the objects of a KITTI object folder's gt_database, if it has one."""
    root, name, scene = path / "training", "", -1
    for file in sorted(path.glob("gt_database/*_*_*.bin")):
        if not file.name.startswith(f"{name}_"):
            name, scene = file.name.partition("_")[0], scene + 1
            text = f"{name:0>6}.txt"
            truth = read_object_labels(root / "label_2" / text, read_rig(root / "calib" / text))
        for row in np.flatnonzero(truth.ids.astype(str) == file.stem.rpartition("_")[2]):
            box = truth.boxes[row]
            points = read_scan(file) + box[:3] - (0, 0, box[5] / 2)
            yield Cutout(truth.labels[row], box, points, scene)


def _tracking_drives(
    root: Path, sequences: Sequence[int] | None, problems: Problems
) -> Iterator[Drive]:
    filmed = {folder.name for folder in root.glob("image_02/*")}
    scanned = {folder.name for folder in root.glob("velodyne/*")}
    for name in sequence_names(root, sequences, filmed | scanned):
        if name in filmed - scanned:
            yield _image_frames(root, name)
        else:
            yield _with_labels(KittiTracking(root, [int(name)], None, None, problems), name)


def _image_frames(root: Path, name: str) -> Drive:
    rig = read_rig(root / "calib" / f"{name}.txt")
    folder = root / "image_02" / name
    truths = read_tracking_labels(root / "label_02" / f"{name}.txt", rig)
    for image in sorted(folder.glob("[0-9]*.*")):
        number = int(image.stem)
        yield Frame(number * PERIOD, None, read_cameras(folder, image.stem, rig)), truths[number]


def _object_frame(root: Path, scan: Path) -> Drive:
    rig = read_rig(root / "calib" / f"{scan.stem}.txt")
    frame = Frame(0.0, read_scan(scan), read_cameras(root / "image_2", scan.stem, rig))
    yield frame, read_object_labels(root / "label_2" / f"{scan.stem}.txt", rig)


def _with_labels(dataset: Dataset, name: str) -> Drive:
    truths = dataset.truths(name)
    return ((step.frame, truths[step.number]) for step in dataset.steps(name))


def _raw_frames(tracklets: Path) -> Drive:
    drive = tracklets.parent
    rig = read_raw_rig(drive.absolute().parent)
    truths = read_tracklets(tracklets, rig)
    for scan in sorted(drive.glob("velodyne_points/data/[0-9]*.bin")):
        number = int(scan.stem)
        cameras = read_cameras(drive / "image_02" / "data", scan.stem, rig)
        yield Frame(number * PERIOD, read_scan(scan), cameras), truths[number]
