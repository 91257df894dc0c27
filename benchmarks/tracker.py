"""The time and memory of `Tracker.update`, including the making of `Detections`.

Needs the peer: pip install pure-ab-3d-mot
"""

import resource
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from common import VALIDATION, data_folder, header, row
from pure_ab_3d_mot.tracker import Ab3DMot

from mmmot_ros import Config, Detections, Tracker
from mmmot_ros.datasets.kitti.calibration import NOMINAL_RIG
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.messages.problems import Problems

Frames = list[tuple[np.ndarray, np.ndarray, list[str], float, Any]]


def ours(frames: Frames) -> float:
    """Return the seconds that a new tracker takes."""
    tracker, start = Tracker(), time.perf_counter()
    for boxes, scores, labels, stamp, pose in frames:
        tracker.update(Detections(boxes, scores, labels), stamp, pose)
    return time.perf_counter() - start


def peer(frames: Frames) -> float:
    """Return the seconds that pure-ab-3d-mot takes, with its defaults."""
    inputs = [
        {"dets": NOMINAL_RIG.to_kitti(boxes), "info": np.zeros((len(boxes), 7))}
        for boxes, *_ in frames
    ]
    tracker, start = Ab3DMot(), time.perf_counter()
    for detections in inputs:
        tracker.track(detections)
    return time.perf_counter() - start


def read(*arguments: Any) -> Iterator[Frames]:
    """Yield the sequences of a data set."""
    dataset = open_dataset(arguments[0], Config(), Problems(print), *arguments[1:])
    for name in dataset.lengths:
        frames = [step.frame for step in dataset.steps(name)]
        yield [
            (f.detections.boxes, f.detections.scores, f.detections.labels, f.stamp, f.pose)
            for f in frames
        ]


def crowd(count: int, frames: int) -> Frames:
    """Return lanes of cars, 10 m by 4 m apart, with noise, 10% misses and 10% clutter."""
    rng = np.random.default_rng(0)
    lane, place = np.divmod(np.arange(count), int(count**0.5))
    speeds, scene = rng.uniform(-10, 10, lane.max() + 1)[lane], []
    for stamp in np.arange(frames) / 10:
        boxes = np.tile([0, 0, 0.8, 4.4, 1.8, 1.5, 0], (count, 1)) + rng.normal(0, 0.06, (count, 7))
        boxes[:, :2] += np.column_stack([10 * place + speeds * stamp, 4 * lane])
        false = rng.random(count) < 0.1
        boxes[false, :2] = rng.uniform(0, (10 * place.max(), 4 * lane.max()), (false.sum(), 2))
        scores = np.where(false, rng.uniform(0.05, 0.4, count), rng.uniform(0.6, 1, count))
        scene.append((boxes, scores, ["car"] * count, float(stamp), None))
    return scene


def per_frame(run: Callable[[Frames], float], sequences: Sequence[Frames], repeats: int) -> float:
    """Return the median over repeats of the mean milliseconds a frame."""
    return (
        1000
        * float(np.median([sum(map(run, sequences)) for _ in range(repeats)]))
        / sum(map(len, sequences))
    )


def memory() -> None:
    """Print the peak memory along a million frames."""
    header("Frames", "Peak memory, MB")
    tracker, frames = Tracker(), crowd(10, 1000)
    for n in range(1, 1_000_001):
        tracker.update(Detections(*frames[n % 1000][:3]), n / 10)
        if n in (10_000, 100_000, 1_000_000):
            row(n, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)


def main() -> None:
    """Print every table."""
    memory()
    root = data_folder() / "kitti_tracking"
    inputs = {
        "KITTI validation, PointRCNN cars": list(
            read(root / "training", VALIDATION, root / "pointrcnn/Car", root / "poses")
        ),
        "nuScenes, CenterPoint, one scene": list(
            read(
                data_folder() / "nuscenes",
                None,
                data_folder() / "nuscenes/centerpoint/scene-0003.txt",
            )
        ),
        **{f"{count} objects": [crowd(count, 60)] for count in (50, 200, 1000, 10_000)},
    }
    peer(crowd(5, 5))  # lets it compile
    header("Input", "Boxes a frame", "Ours, ms", "pure-ab-3d-mot, ms", "Ratio")
    for name, sequences in inputs.items():
        boxes = round(np.mean([len(frame[0]) for frames in sequences for frame in frames]))
        own = per_frame(ours, sequences, 5)
        theirs = per_frame(peer, sequences, 1) if boxes < 150 else None
        row(name, boxes, own, theirs or "", f"{theirs / own:.0f}" if theirs else "")


if __name__ == "__main__":
    main()
