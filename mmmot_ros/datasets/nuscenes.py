"""A nuScenes folder as a data set: its key frames, a detector's JSON file, and tracking results."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import as_probabilities
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, pose_from
from mmmot_ros.objects import Detections, Tracks, our_label

#: The benchmark's name for each of our labels that it scores.
TRACKING_NAMES = {
    label: label for label in ("car", "truck", "bus", "trailer", "motorcycle", "pedestrian")
} | {"cyclist": "bicycle"}
_MAX_BOXES = 500  # a frame, by the benchmark's rules
_META = {
    "use_camera": False,
    "use_lidar": True,
    "use_radar": False,
    "use_map": False,
    "use_external": False,
}


def nuscenes_tables(path: Path) -> list[Path]:
    """Return the folders of tables in a nuScenes root, or `path` itself if it is one."""
    return [
        file.parent
        for file in sorted([*path.glob("sample.json"), *path.glob("v1.0-*/sample.json")])
    ]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what a malformed JSON file causes into an error that names it."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    except KeyError as error:
        raise InputError(f"{path} lacks the entry {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path} is not in nuScenes' format: {error}") from error


def read_submission(path: Path) -> dict[str, Any]:
    """Return a file of detections or tracks, which holds `results` by sample token."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; nuScenes results are one JSON file")
    with reading(path):
        content = json.loads(path.read_bytes())
        return {"meta": content.get("meta", _META), "results": dict(content["results"])}


def read_table(folder: Path, name: str) -> dict[str, dict[str, Any]]:
    """Return a table's records by token."""
    with reading(folder / f"{name}.json"):
        return {
            record["token"]: record for record in json.loads((folder / f"{name}.json").read_bytes())
        }


def choose_tables(folders: Sequence[Path], tokens: Iterable[str]) -> Path:
    """Return the smallest version that holds all these samples."""
    wanted = set(tokens)
    sizes = {
        folder: len(samples)
        for folder in folders
        if wanted <= set(samples := read_table(folder, "sample"))
    }
    if not sizes:
        raise InputError(
            f"the results name samples that are not in {' or '.join(map(str, folders))}"
        )
    return min(sizes, key=sizes.__getitem__)


def _pose(record: Mapping[str, Any]) -> Array:
    return pose_from(
        np.array(record["translation"], float), np.roll(np.array(record["rotation"], float), -1)
    )


def _boxes(records: Sequence[Mapping[str, Any]], to_lidar: Array) -> Array:
    values = np.array(
        [[*r["translation"], *r["size"], *r["rotation"]] for r in records], float
    ).reshape(len(records), 10)
    w, x, y, z = values[:, 6:].T
    yaws = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return transform_boxes(to_lidar, np.column_stack([values[:, [0, 1, 2, 4, 3, 5]], yaws]))


class NuScenes(Dataset):
    """The scenes that a detector's file covers or, without one, every scene's key-frame scans.

    With a detector's file, frames are in the ego vehicle's frame and carry no cloud.
    """

    def __init__(
        self, folders: Sequence[Path], numbers: Sequence[int] | None, detections: Path | None
    ) -> None:
        self._file, self.has_detections = detections, detections is not None
        submission: Any = (
            read_submission(detections) if detections else {"meta": _META, "results": {}}
        )
        self._meta = submission["meta"]
        self._results: Any = submission["results"]
        self._folder = folder = choose_tables(folders, self._results)
        with reading(folder):
            scenes, self._samples = read_table(folder, "scene"), defaultdict(list)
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
        for name in [name for name in names if name not in covered] or (
            [] if names else ["any scene"]
        ):
            raise InputError(f"{detections or folder} has nothing for {name}")
        self.sources, self.result_names = [detections] if detections else [], ["results.json"]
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
                own = np.eye(4) if self.has_detections else _pose(mount)
                lidars[data["sample_token"]] = (
                    self._folder.absolute().parent / data["filename"],
                    own,
                    _pose(poses[data["ego_pose_token"]]),
                )
        return lidars

    def steps(self, name: str) -> Iterator[Step]:
        """Yield a scene's key frames."""
        for number, sample in enumerate(self._samples[name]):
            with reading(self._folder):
                (scan, mount, pose), stamp = (
                    self._lidars[sample["token"]],
                    sample["timestamp"] / 1e6,
                )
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
        known = (
            velocities @ to_vehicle[:2, :2].T if velocities.any() else None
        )  # zeros stand for none
        return Detections(
            _boxes(boxes, to_vehicle),
            self._scores.get(token, []),
            [our_label(box["detection_name"]) for box in boxes],
            known,
        )

    @cached_property
    def _annotations(self) -> dict[str, list[tuple[int, str, dict[str, Any]]]]:
        instances, categories = (
            read_table(self._folder, "instance"),
            read_table(self._folder, "category"),
        )
        numbers, annotations = {token: n for n, token in enumerate(instances)}, defaultdict(list)
        for record in read_table(self._folder, "sample_annotation").values():
            # Categories read "vehicle.bus.rigid" or "human.pedestrian.adult".
            label = our_label(
                categories[instances[record["instance_token"]]["category_token"]]["name"].split(
                    "."
                )[:2][-1]
            )
            annotations[record["sample_token"]].append(
                (numbers[record["instance_token"]], label, record)
            )
        return annotations

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Return the scene's annotations."""
        truths = {}
        with reading(self._folder):
            for number, sample in enumerate(self._samples[name]):
                rows, (_, mount, pose) = (
                    self._annotations[sample["token"]],
                    self._lidars[sample["token"]],
                )
                boxes = _boxes([row[2] for row in rows], invert(pose @ mount))
                truths[number] = Truth.of(
                    [(row[0], row[1], box) for row, box in zip(rows, boxes, strict=True)]
                )
        return truths

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write results.json for the tracking benchmark."""
        with (folder / "results.json").open("w", encoding="utf-8") as file:
            file.write(f'{{"meta": {json.dumps(self._meta)}, "results": {{')
            separator = ""
            for name, tracked in results:
                for step, tracks in tracked:
                    token = self._samples[name][step.number]["token"]
                    records = json.dumps(_records(name, token, tracks))
                    file.write(f"{separator}\n{json.dumps(token)}: {records}")
                    separator = ","
            file.write("\n}}\n")


def _records(scene: str, token: str, tracks: Tracks) -> list[dict[str, Any]]:
    scored = [
        n
        for n in np.argsort(-tracks.scores)
        if tracks.labels[n] in TRACKING_NAMES and not tracks.occluded[n]
    ]
    boxes = tracks.boxes.round(4)
    return [
        {
            "sample_token": token,
            "translation": boxes[n, :3].tolist(),
            "size": boxes[n, [4, 3, 5]].tolist(),
            "rotation": [np.cos(boxes[n, 6] / 2), 0.0, 0.0, np.sin(boxes[n, 6] / 2)],
            "velocity": tracks.velocities[n, :2].round(4).tolist(),
            "tracking_id": f"{scene}/{tracks.ids[n]}",
            "tracking_name": TRACKING_NAMES[tracks.labels[n]],
            "tracking_score": float(tracks.scores[n]),
        }
        for n in scored[:_MAX_BOXES]
    ]
