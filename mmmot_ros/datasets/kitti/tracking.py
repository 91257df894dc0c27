"""A KITTI tracking folder as a data set."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import (
    check_frames,
    find_sequences,
    read_entries,
    stack_detections,
)
from mmmot_ros.datasets.image_boxes import read_image_entries, stack_image_detections
from mmmot_ros.datasets.kitti.calibration import read_rig
from mmmot_ros.datasets.kitti.labels import read_tracking_labels
from mmmot_ros.datasets.kitti.results import write_results
from mmmot_ros.datasets.kitti.sensors import PERIOD, read_cameras, read_poses, read_scan
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.tables import read_rows
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.messages.problems import NO_ODOMETRY, Problems
from mmmot_ros.objects import ImageDetections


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


class KittiTracking(Dataset):
    """KITTI's sequences, with a detector's files or else with their scans and images.

    Beside a detector's files, only the `sensors` named are read: `velodyne` and `image_02`.
    """

    def __init__(
        self,
        root: Path,
        numbers: Sequence[int] | None,
        detections: Path | None,
        poses: Path | None,
        problems: Problems,
        camera_detections: Path | None = None,
        *,
        sensors: Collection[str] = (),
    ) -> None:
        self._root = root
        self._problems = problems
        self.has_detections = detections is not None
        self._sensors = sensors if self.has_detections else ("velodyne", "image_02")
        scans = {own.name: sorted(own.glob("[0-9]*.bin")) for own in root.glob("velodyne/*")}
        files = scans if detections is None else find_sequences(detections)
        names = sequence_names(root, numbers, files)
        if not names or not all(map(files.get, names)):
            lacking = (
                " or ".join(f"sequence {name}" for name in names if not files.get(name))
                or "any sequence"
            )
            if detections is None:
                raise InputError(f"{root} has no scans of {lacking}; give --detections instead")
            raise InputError(f"{detections} has no detections for {lacking}")
        if poses is not None and poses.is_file() and len(names) > 1:
            raise InputError(f"{poses} is one file, but several sequences need a folder")
        self._files = {name: files[name] for name in names}
        self._rigs = {name: read_rig(root / "calib" / f"{name}.txt") for name in names}
        if self.has_detections:
            self.lengths = self._read_detections()
        else:
            self.lengths = {name: int(scans[name][-1].stem) + 1 for name in names}
        self._poses = {name: self._read_poses(name, poses) for name in names}
        self.result_names = [f"{name}.txt" for name in names]
        beside = [root / "calib", root / "label_02", root / "oxts", *filter(None, [poses])]
        self.sources = [*beside, *(own / name for own in beside for name in self.result_names)]
        self.sources += [file for own in self._files.values() for file in own]
        self._sighted = self._read_camera_detections(camera_detections) if camera_detections else {}

    def _read_detections(self) -> dict[str, int]:
        """Read the detector's files, and return the sequences' lengths."""
        entries = {name: read_entries(files) for name, files in self._files.items()}
        self._found = stack_detections(
            entries, lambda name, values: self._rigs[name].from_kitti(values)
        )
        lengths = {name: max(own, default=-1) + 1 for name, own in self._found.items()}
        lengths |= {name: n for name, n in listed_lengths(self._root).items() if name in lengths}
        for name, length in lengths.items():
            check_frames(entries[name], length)
        return lengths

    def _read_camera_detections(self, path: Path) -> dict[str, dict[int, ImageDetections]]:
        files, listed = find_sequences(path), listed_lengths(self._root)
        for name in self.lengths:
            if name not in files:
                raise InputError(f"{path} has no camera detections for sequence {name}")
            self.sources = [*self.sources, *files[name]]
        entries = {name: read_image_entries(files[name]) for name in self.lengths}
        for name in entries.keys() & listed.keys():
            check_frames(entries[name], listed[name])
        return stack_image_detections(entries)

    def _read_poses(self, name: str, given: Path | None) -> Array | None:
        path = given or self._root / "oxts"
        path = path if path.is_file() else path / f"{name}.txt"
        if given is None and not path.exists():
            self._problems.report(
                NO_ODOMETRY, f"sequence {name} has no oxts file; give --poses for better tracks"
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
        for number, frame in self._frames(name):
            if self._sighted:
                (camera,) = frame.cameras or (self._rigs[name].camera,)
                camera = replace(camera, detections=self._sighted[name][number])
                frame = replace(frame, cameras=(camera,))
            yield Step(number, replace(frame, pose=None if poses is None else poses[number]))

    def _frames(self, name: str) -> Iterator[tuple[int, Frame]]:
        if self.has_detections:
            stems = {number: f"{number:06d}" for number in range(self.lengths[name])}
        else:
            stems = {int(scan.stem): scan.stem for scan in self._files[name]}
        for number, stem in stems.items():
            frame = Frame(
                number * PERIOD,
                detections=self._found[name][number] if self.has_detections else None,
            )
            if (
                "velodyne" in self._sensors
                and (scan := self._root / f"velodyne/{name}/{stem}.bin").exists()
            ):
                rows = read_scan(scan, columns=4)
                frame = replace(frame, points=rows[:, :3].copy(), intensities=rows[:, 3].copy())
            if "image_02" in self._sensors:
                frame = replace(
                    frame,
                    cameras=read_cameras(self._root / "image_02" / name, stem, self._rigs[name]),
                )
            yield number, frame

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Return the sequence's label_02 file."""
        return read_tracking_labels(self._root / "label_02" / f"{name}.txt", self._rigs[name])

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write NNNN.txt for each sequence."""
        for name, tracked in results:
            write_results(folder / f"{name}.txt", self._rigs[name], tracked)
