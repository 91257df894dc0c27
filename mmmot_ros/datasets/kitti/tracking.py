"""A KITTI tracking folder as a data set."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import find_sequences, read_entries, stack_detections
from mmmot_ros.datasets.kitti.calibration import NOMINAL_RIG, read_rig
from mmmot_ros.datasets.kitti.labels import read_tracking_labels
from mmmot_ros.datasets.kitti.results import result_lines
from mmmot_ros.datasets.kitti.sensors import PERIOD, read_cameras, read_poses, read_scan
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.tables import read_rows
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.messages.problems import Problems
from mmmot_ros.objects import Detections

_NOTHING = Detections([], [], [])
_KEYFRAME_PERIOD = 0.5  # s in nuScenes


def kitti_root(path: Path) -> Path | None:
    """Return the folder that holds calib/NNNN.txt, if `path` is a KITTI tracking folder."""
    return next(
        (root for root in (path, path / "training") if any(root.glob("calib/????.txt"))), None
    )


def sequence_names(
    root: Path, numbers: Sequence[int] | None, available: Iterable[str]
) -> list[str]:
    """Return the names of the chosen sequences, or of all available ones with a calibration."""
    known = sorted(file.stem for file in root.glob("calib/????.txt"))
    if numbers is None:
        return [name for name in known if name in set(available)]
    for number in numbers:
        if f"{number:04d}" not in known:
            raise InputError(f"{root} has no sequence {number}: there is no calib/{number:04d}.txt")
    return [f"{number:04d}" for number in numbers]


def listed_lengths(root: Path) -> dict[str, int]:
    """Return the frame counts in the folder's sequence map, if it has one."""
    lengths = {}
    for row in (
        row for file in sorted(root.glob("evaluate_tracking.seqmap*")) for row in read_rows(file)
    ):
        row.expect(4)
        lengths[f"{row.whole(0):04d}"] = row.whole(3)
    return lengths


class BoxFiles(Dataset):
    """Files of detections alone, without calibration, poses or labels."""

    has_detections = True

    def __init__(self, path: Path) -> None:
        self._path, files = path, find_sequences(path)
        self.sources = [file for own in files.values() for file in own]
        self.result_names = [f"{name}.txt" for name in files]
        entries = {name: read_entries(own) for name, own in files.items()}
        self._rigs = dict.fromkeys(entries, NOMINAL_RIG)
        self._detections = stack_detections(
            entries, lambda _, values: NOMINAL_RIG.from_kitti(values)
        )
        self.lengths = {
            name: max(frames, default=-1) + 1 for name, frames in self._detections.items()
        }

    def steps(self, name: str) -> Iterator[Step]:
        """Yield frames at 10 Hz, or at 2 Hz for files named after nuScenes scenes."""
        period = _KEYFRAME_PERIOD if name.startswith("scene-") else PERIOD
        for number in range(self.lengths[name]):
            yield Step(
                number,
                Frame(number * period, detections=self._detections[name].get(number, _NOTHING)),
            )

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Refuse, since there are none."""
        raise InputError(f"{self._path} holds detections alone, and no labels")

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write NAME.txt in KITTI's tracking format."""
        for name, tracked in results:
            with (folder / f"{name}.txt").open("w", encoding="utf-8") as file:
                for step, tracks in tracked:
                    file.writelines(result_lines(self._rigs[name], step, tracks))


class KittiTracking(BoxFiles):
    """KITTI's sequences, with a detector's files or else with their scans and images."""

    def __init__(
        self,
        root: Path,
        numbers: Sequence[int] | None,
        detections: Path | None,
        poses: Path | None,
        problems: Problems,
    ) -> None:
        self._root, self._problems, self.has_detections = root, problems, detections is not None
        scans = {
            folder.name: sorted(folder.glob("[0-9]*.bin")) for folder in root.glob("velodyne/*")
        }
        files = scans if detections is None else find_sequences(detections)
        names = sequence_names(root, numbers, files)
        for name in [name for name in names if not files.get(name)] or ([] if names else ["0000"]):
            raise InputError(
                f"{detections} has no detections for sequence {name}"
                if detections
                else f"{root} has no scans of sequence {name}; give --detections to track boxes"
            )
        self.result_names = [f"{name}.txt" for name in names]
        beside = [root / "calib", root / "label_02", root / "oxts", *filter(None, [poses])]
        self.sources = [
            *beside,
            *(folder / name for folder in beside for name in self.result_names),
            *(file for name in names for file in files[name]),
        ]
        self._scans = {
            name: {int(file.stem): file for file in scans.get(name, [])} for name in names
        }
        self._rigs = {name: read_rig(root / "calib" / f"{name}.txt") for name in names}
        if detections is None:
            self.lengths = {name: max(self._scans[name]) + 1 for name in names}
        else:
            entries = {name: read_entries(files[name]) for name in names}
            self._detections = stack_detections(
                entries, lambda name, values: self._rigs[name].from_kitti(values)
            )
            listed = listed_lengths(root)
            for name in names:
                for row, frame, *_ in entries[name]:
                    if frame >= listed.get(name, frame + 1):
                        raise row.error(
                            f"frame {frame} lies beyond the sequence's {listed[name]} frames"
                        )
            self.lengths = {
                name: listed.get(name, max(self._detections[name], default=-1) + 1)
                for name in names
            }
        if poses is not None and poses.is_file() and len(names) > 1:
            raise InputError(
                f"{poses} is one file, but {len(names)} sequences need a folder of NNNN.txt"
            )
        self._poses = {name: self._read_poses(name, poses) for name in names}

    def _read_poses(self, name: str, given: Path | None) -> Array | None:
        path = given or self._root / "oxts"
        path = path if path.is_file() else path / f"{name}.txt"
        if given is None and not path.exists():
            self._problems.report(
                "no odometry", f"sequence {name} has no oxts file; give --poses for better tracks"
            )
            return None
        poses = read_poses(path, self._rigs[name])
        if len(poses) < self.lengths[name]:
            raise InputError(
                f"{path} has {len(poses)} poses, but there are {self.lengths[name]} frames"
            )
        return poses

    def steps(self, name: str) -> Iterator[Step]:
        """Yield the frames at 10 Hz."""
        poses = self._poses[name]
        for number in range(self.lengths[name]):
            pose = None if poses is None else poses[number]
            if self.has_detections:
                yield Step(
                    number,
                    Frame(
                        number * PERIOD,
                        pose=pose,
                        detections=self._detections[name].get(number, _NOTHING),
                    ),
                )
            elif scan := self._scans[name].get(number):
                cameras = read_cameras(self._root / "image_02" / name, scan.stem, self._rigs[name])
                yield Step(
                    number,
                    Frame(
                        number * PERIOD,
                        read_scan(scan),
                        cameras,
                        np.eye(4),
                        pose,
                        None,
                        read_scan(scan, 3),
                    ),
                )

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Return the sequence's label_02 file."""
        return read_tracking_labels(self._root / "label_02" / f"{name}.txt", self._rigs[name])
