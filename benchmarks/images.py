"""Tracking in the image on MOT17, through the command line; on KITTI; and its speed.

Needs the peer: pip install trackers
usage: images.py [accuracy] [driving] [speed]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from common import VALIDATION, data_folder, header, mmmot, row, scores

from mmmot_ros import Config, Frame, ImageDetections, Pipeline, Tracker
from mmmot_ros.datasets.kitti.tracking import KittiTracking
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.evaluation.kitti import score_images
from mmmot_ros.messages.problems import Problems

PUBLISHED = Path(__file__).parents[1] / "config/khurana2021.yaml"
EVERY_FORECAST = ("--config", PUBLISHED, "--set", "occlusion=false")
SCORED = "car", "pedestrian"
#: A frame's identities, labels and boxes, and a tracker that gives them for a sequence.
Rows = list[tuple[int, str, np.ndarray]]
Follower = Callable[[Sequence[Frame]], Iterator[Rows]]


def accuracy() -> None:
    """Print HOTA on the second halves, and Top-k F1 on the whole sequences."""
    root = data_folder() / "MOT17"
    yolox, warps = ("--detections", root / "yolox"), ("--poses", root / "camera_motion")
    with tempfile.TemporaryDirectory() as out:

        def scored(
            half: tuple[str, ...], *options: object
        ) -> dict[str, dict[str, dict[str, float]]]:
            mmmot("track", root, *half, "--set", "images=none", *options, "--out", out)
            return dict(scores(root, out, *half))

        header("Detector", "Options", "HOTA", "IDF1", "MOTA", "Switches", "Occluded Top-5")
        for detector, files in (("YOLOX", yolox), ("Faster R-CNN", ())):
            for name, options in {
                "boxes only": (),
                "camera motion": warps,
                "camera motion, `--offline`": (*warps, "--offline"),
            }.items():
                found = scored(("--half", "second"), *files, *options)
                boxes, hidden = found["image boxes"]["pedestrian"], found["F1"]["occluded"]
                official = (boxes[key] for key in ("HOTA", "IDF1", "MOTA", "switches"))
                row(detector, name, *official, hidden["Top-5"])
        header("Faster R-CNN", "Occluded Top-5", "Occluded Top-1", "All Top-5", "All Top-1")
        for name, options in {
            "default, boxes only": (),
            "default": warps,
            "`khurana2021.yaml`": (*warps, "--config", PUBLISHED),
            "the same, reporting every forecast": (*warps, *EVERY_FORECAST),
        }.items():
            f1 = scored((), *options)["F1"]
            row(name, *(f1[kind][k] for kind in ("occluded", "all") for k in ("Top-5", "Top-1")))


def ours(offline: bool) -> Follower:
    """Return our tracker, which gives the boxes that MOTChallenge's results would hold."""
    pipeline = Pipeline(Config(detector="external"))

    def follow(frames: Sequence[Frame]) -> Iterator[Rows]:
        pipeline.restart()
        hindsight = pipeline.hindsight()
        online = [pipeline.process(frame) for frame in frames]
        for tracks in hindsight() if offline else online:
            kept = tracks.at(np.flatnonzero(~tracks.occluded | (tracks.scores >= 0.5)))
            yield list(zip(kept.ids, kept.labels, kept.boxes, strict=True))

    return follow


def peer(name: str, **options: object) -> Follower:
    """Return a tracker from `trackers`, run on each class apart and told the frame rate."""
    import supervision
    import trackers

    def follow(frames: Sequence[Frame]) -> Iterator[Rows]:
        each = [getattr(trackers, name)(frame_rate=10, **options) for _ in SCORED]
        for frame in frames:
            found, rows = frame.cameras[0].detections, []
            for n, (label, tracker) in enumerate(zip(SCORED, each, strict=True)):
                own = np.array(found.labels, str) == label
                given = supervision.Detections(found.boxes[own], confidence=found.scores[own])
                for box, _, _, _, identity, _ in tracker.update(given):
                    rows += [(len(each) * identity + n, label, box)] * int(identity >= 0)
            yield rows

    return follow


def driving() -> None:
    """Print KITTI's official scores for camera boxes alone, on the validation sequences."""
    root = data_folder() / "kitti_tracking"
    followers = {
        "Ours": ours(offline=False),
        "Ours, offline": ours(offline=True),
        "ByteTrack": peer("ByteTrackTracker"),
        "OC-SORT": peer("OCSORTTracker"),
        "BoT-SORT": peer("BoTSORTTracker", enable_cmc=False),
    }
    header("Boxes", "Tracker", "Car HOTA", "Switches", "Pedestrian HOTA", "Switches")
    for detector in ("rrc", "pointrcnn"):
        files = root / "pointrcnn", root / "poses", Problems(print), root / detector
        dataset = KittiTracking(root / "training", VALIDATION, *files)
        films = {
            name: [Frame(frame.stamp, cameras=frame.cameras) for _, frame, _ in dataset.steps(name)]
            for name in dataset.lengths
        }
        for title, follow in followers.items():
            with tempfile.TemporaryDirectory() as out:
                for name, frames in films.items():
                    with open(f"{out}/{name}.txt", "w") as file:
                        for number, rows in enumerate(follow(frames)):
                            for identity, label, box in rows:
                                print(number, identity, label, *[0] * 3, *box, *[1] * 8, file=file)
                found = score_images(root / "training", Path(out), dataset.lengths)
            row(
                detector,
                title,
                *(found[own][key] for own in SCORED for key in ("HOTA", "switches")),
            )


def speed() -> None:
    """Print the time of an update, including the making of each tracker's input."""
    import supervision
    from trackers import ByteTrackTracker

    root, config = data_folder() / "MOT17", Config(images="none")
    dataset = open_dataset(root, config, Problems(print), None, root / "yolox", half="second")
    films = [[step.frame for step in dataset.steps(name)] for name in dataset.lengths]

    def seconds(own: bool) -> float:
        total = 0.0
        for frames in films:
            tracker = Tracker() if own else ByteTrackTracker()
            start = time.process_time()
            for frame in frames:
                found = frame.cameras[0].detections
                if own:
                    found = ImageDetections(found.boxes, found.scores, found.labels)
                    tracker.update(found, frame.stamp, cameras=frame.cameras)
                else:
                    tracker.update(supervision.Detections(found.boxes, confidence=found.scores))
            total += time.process_time() - start
        return total

    times = np.median([[seconds(True), seconds(False)] for _ in range(3)], axis=0)
    mine, theirs = (1000 * times / sum(map(len, films))).tolist()
    header("Ours, ms a frame", "ByteTrack", "Ratio")
    row(mine, theirs, theirs / mine)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, driving, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
