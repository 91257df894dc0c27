"""A nuScenes folder as a data set: its key frames, with scans or a detector's boxes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import as_probabilities
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.nuscenes.submissions import META, read_submission, write_submission
from mmmot_ros.datasets.nuscenes.tables import boxes_of, choose_tables, pose_of, read_table, reading
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import invert
from mmmot_ros.objects import Detections, our_label


class NuScenes(Dataset):
    """The scenes that a detector's file covers or, without one, every scene's key-frame scans.

    With a detector's file, frames are in the ego vehicle's frame and carry no cloud.
    """

    def __init__(
        self, folders: Sequence[Path], numbers: Sequence[int] | None, detections: Path | None
    ) -> None:
        self._file = detections
        self.has_detections = detections is not None
        submission: Any = (
            read_submission(detections) if detections else {"meta": META, "results": {}}
        )
        self._meta = submission["meta"]
        self._results: Any = submission["results"]
        self._folder = folder = choose_tables(folders, self._results)
        with reading(folder):
            scenes = read_table(folder, "scene")
            self._samples = defaultdict(list)
            for sample in sorted(
                read_table(folder, "sample").values(), key=lambda sample: sample["timestamp"]
            ):
                self._samples[scenes[sample["scene_token"]]["name"]].append(sample)
            self._lidars = self._read_lidars()
        covered = [
            name
            for name, samples in sorted(self._samples.items())
            if not detections or any(s["token"] in self._results for s in samples)
        ]
        names = covered if numbers is None else [f"scene-{number:04d}" for number in numbers]
        if not names or not set(names) <= set(covered):
            lacking = next((name for name in names if name not in covered), "any scene")
            raise InputError(f"{detections or folder} has nothing for {lacking}")
        self.sources = [detections] if detections else []
        self.result_names = ["results.json"]
        self.lengths = {name: len(self._samples[name]) for name in names}
        with reading(detections or folder):
            scores = [
                np.array([box["detection_score"] for box in boxes], float)
                for boxes in self._results.values()
            ]
            self._scores = dict(zip(self._results, as_probabilities(scores), strict=True))

    def _read_lidars(self) -> dict[str, tuple[Path, Array, Array]]:
        """Return each sample's scan file, the LiDAR's mount and the vehicle's pose."""
        sensors, mounts, poses = (
            read_table(self._folder, name) for name in ("sensor", "calibrated_sensor", "ego_pose")
        )
        lidars = {}
        for data in read_table(self._folder, "sample_data").values():
            mount = mounts[data["calibrated_sensor_token"]]
            if data["is_key_frame"] and sensors[mount["sensor_token"]]["channel"] == "LIDAR_TOP":
                own = np.eye(4) if self.has_detections else pose_of(mount)
                lidars[data["sample_token"]] = (
                    self._folder.absolute().parent / data["filename"],
                    own,
                    pose_of(poses[data["ego_pose_token"]]),
                )
        return lidars

    def steps(self, name: str) -> Iterator[Step]:
        """Yield a scene's key frames."""
        for number, sample in enumerate(self._samples[name]):
            with reading(self._folder):
                scan, mount, pose = self._lidars[sample["token"]]
                stamp = sample["timestamp"] / 1e6
            if self._file is None:
                with reading(scan):
                    points = np.fromfile(scan, "<f4").reshape(-1, 5)
                yield Step(
                    number, Frame(stamp, points[:, :3].copy(), (), mount, pose, None, points[:, 3])
                )
            else:
                with reading(self._file):
                    detections = self._detections(sample["token"], invert(pose))
                yield Step(number, Frame(stamp, pose=pose, detections=detections))

    def _detections(self, token: str, to_vehicle: Array) -> Detections:
        boxes = self._results.get(token, [])
        velocities = np.array(
            [box.get("velocity") or (np.nan, np.nan) for box in boxes], float
        ).reshape(len(boxes), 2)
        # Zeros throughout stand for no velocities.
        known = velocities @ to_vehicle[:2, :2].T if velocities.any() else None
        return Detections(
            boxes_of(boxes, to_vehicle),
            self._scores.get(token, []),
            [our_label(box["detection_name"]) for box in boxes],
            known,
        )

    @cached_property
    def _annotations(self) -> dict[str, list[tuple[int, str, dict[str, Any]]]]:
        instances = read_table(self._folder, "instance")
        categories = read_table(self._folder, "category")
        numbers = {token: n for n, token in enumerate(instances)}
        annotations = defaultdict(list)
        for record in read_table(self._folder, "sample_annotation").values():
            # Categories read "vehicle.bus.rigid" or "human.pedestrian.adult".
            category = categories[instances[record["instance_token"]]["category_token"]]["name"]
            label = our_label(category.split(".")[:2][-1])
            annotations[record["sample_token"]].append(
                (numbers[record["instance_token"]], label, record)
            )
        return annotations

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Return the scene's annotations."""
        truths = {}
        with reading(self._folder):
            for number, sample in enumerate(self._samples[name]):
                rows = self._annotations[sample["token"]]
                _, mount, pose = self._lidars[sample["token"]]
                boxes = boxes_of([row[2] for row in rows], invert(pose @ mount))
                truths[number] = Truth.of(
                    [(row[0], row[1], box) for row, box in zip(rows, boxes, strict=True)]
                )
        return truths

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write results.json for the tracking benchmark."""
        tracked = (
            (name, self._samples[name][step.number]["token"], tracks)
            for name, own in results
            for step, tracks in own
        )
        write_submission(folder / "results.json", self._meta, tracked)
