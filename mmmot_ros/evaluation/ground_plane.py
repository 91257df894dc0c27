"""Ground-plane HOTA: similarity falls from 1 to 0 over two metres between box centres."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.datasets.hypotheses import read_hidden
from mmmot_ros.datasets.labels import Truth, find_labels, read_labels
from mmmot_ros.datasets.recordings import Recording, read_results
from mmmot_ros.errors import InputError
from mmmot_ros.evaluation.metrics import Comparison, Scores, score_sequences, sequence_data
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.boxes import count_points, transform_boxes
from mmmot_ros.geometry.poses import invert, transform_points
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import NO_ODOMETRY, Problems
from mmmot_ros.objects import VEHICLES, Tracks

GROUPS = {"vehicle": VEHICLES, "pedestrian": ("pedestrian",), "cyclist": ("cyclist", "motorcycle")}
FRONT_VIEW = math.radians(40)
_RANGE, REACH, _MIN_POINTS = 50.0, 2.0, 5
# Labels that never stray further from straight ahead than this were made in a front camera's view.
_FRONT_LABELS = math.radians(50)


class Hidden(NamedTuple):
    """The tracks that are flagged as occluded."""

    labels: Array = np.zeros(0, object)
    places: Array = np.zeros((0, 1, 3))  # the likeliest first

    def moved(self, pose: Array) -> "Hidden":
        """Return them in another frame."""
        return Hidden(self.labels, transform_points(pose, self.places))


_NONE_HIDDEN = Hidden()


@dataclass(frozen=True)
class Snapshot:
    """One frame's labels and tracks, in the vehicle's axes with the LiDAR at the origin."""

    truth: Truth
    seen: Array  # which labels hold enough points
    tracks: Truth
    hidden: Hidden = _NONE_HIDDEN


def snapshot(frame: Frame, truth: Truth, tracks: Truth, hidden: Hidden = _NONE_HIDDEN) -> Snapshot:
    """Bring together labels and tracks that are both in the LiDAR's frame."""
    upright, seen = np.eye(4), np.ones(len(truth.ids), bool)
    upright[:3, :3] = frame.mount[:3, :3]
    if frame.points is not None:
        seen = count_points(frame.points, truth.boxes) >= _MIN_POINTS
    return Snapshot(
        replace(truth, boxes=transform_boxes(upright, truth.boxes)),
        seen,
        replace(tracks, boxes=transform_boxes(upright, tracks.boxes)),
        hidden.moved(upright),
    )


def snapshot_of(frame: Frame, truth: Truth, tracks: Tracks) -> Snapshot:
    """Bring together labels and what the pipeline returned for their frame."""
    own = transform_tracks(invert(frame.to_world), tracks)
    hidden = tracks.occluded
    places = own.boxes[:, None, :3] if own.hypotheses is None else own.hypotheses
    visible = Truth(own.ids[~hidden], own.boxes[~hidden], own.labels[~hidden])
    return snapshot(frame, truth, visible, Hidden(own.labels[hidden], places[hidden]))


def _bearings(boxes: Array) -> Array:
    return np.abs(np.arctan2(boxes[:, 1], boxes[:, 0]))


def labelled_view(snapshots: Iterable[Snapshot]) -> float:
    """Return the half angle to score: ±40° if only the front was labelled, else all round."""
    boxes = np.concatenate([np.zeros((0, 7)), *(shot.truth.boxes for shot in snapshots)])
    # Near objects reach into the view from beside it.
    distant = boxes[np.hypot(boxes[:, 0], boxes[:, 1]) > 15]
    ahead = len(distant) and _bearings(distant).max() < _FRONT_LABELS
    return FRONT_VIEW if ahead and _bearings(boxes).max() < 2 else math.pi


def inside(boxes: Array, view: float) -> Array:
    """Say which boxes or places lie in the region that is scored."""
    return (np.hypot(boxes[:, 0], boxes[:, 1]) <= _RANGE) & (_bearings(boxes) <= view)


def _compare(shot: Snapshot, labels: tuple[str, ...], view: float) -> Comparison:
    truth, tracks = shot.truth, shot.tracks
    relevant = np.isin(truth.labels, labels)
    scored = relevant & inside(truth.boxes, view) & shot.seen
    distances = np.linalg.norm(truth.boxes[:, None, :2] - tracks.boxes[None, :, :2], axis=2)
    near = distances < REACH
    excused = near[relevant & ~scored].any(0) & ~near[scored].any(0)
    kept = np.isin(tracks.labels, labels) & inside(tracks.boxes, view) & ~excused
    return (
        truth.ids[scored],
        tracks.ids[kept],
        np.maximum(1 - distances[scored][:, kept] / REACH, 0),
    )


def score_snapshots(sequences: dict[str, list[Snapshot]], view: float) -> dict[str, Scores]:
    """Return the scores of each group of classes that has labels."""
    scores = {}
    for group, labels in GROUPS.items():
        data = {
            name: sequence_data([_compare(shot, labels, view) for shot in shots])
            for name, shots in sequences.items()
        }
        if any(sequence["num_gt_dets"] for sequence in data.values()):
            scores[group] = score_sequences(data)
    return scores


def recording_snapshots(
    path: Path, results: Path, config: Config, problems: Problems
) -> Iterator[Snapshot]:
    """Yield every frame of a labelled recording with what `mmmot track` wrote for it."""
    truths = read_labels(find_labels(path))
    tracks, frame_name, start = read_results(results)
    # An estimate of the vehicle's motion would cancel out between the results and the labels.
    config = config.updated({"images": "none", "ego_motion": False})
    bundles = BagFrames(path, config, Problems(lambda _: None)).bundles()
    if start is not None and not any(bundle.stamp == start for bundle in bundles):
        raise InputError(
            f"{results} was made from another recording: "
            f"no frame of {path} has its first stamp, {start / SECOND:.3f} s"
        )
    config = config.updated({"output_frame": frame_name or config.output_frame})
    hidden = read_hidden(results / "tracks.csv" if results.is_dir() else results)
    problems.ignored.add(NO_ODOMETRY)
    recording = Recording(path, config, problems)
    ((name, length),) = recording.lengths.items()
    for what, frames in (("labels", truths), ("results", tracks)):
        if max(frames, default=0) >= length:
            raise InputError(
                f"the {what} reach frame {max(frames)}, but {path} has only {length} frames"
            )
    for number, frame, bundle in recording.steps(name):
        assert bundle is not None
        own = tracks[number]
        to_lidar = invert(bundle.place.to_output @ frame.to_world)
        yield snapshot(
            frame,
            truths[number],
            replace(own, boxes=transform_boxes(to_lidar, own.boxes)),
            Hidden(*hidden.get(number, ())).moved(to_lidar),
        )
