"""Tracking in the image on MOT17: accuracy through the command line, and speed.

Needs the peer: pip install trackers
usage: images.py [accuracy] [speed]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import data_folder, header, mmmot, row, scores

from mmmot_ros import Config, ImageDetections, Tracker
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.messages.problems import Problems

PUBLISHED = Path(__file__).parents[1] / "config/khurana2021.yaml"
EVERY_FORECAST = ("--config", PUBLISHED, "--set", "occlusion=false")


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


def speed() -> None:
    """Print the time of an update, including the making of each tracker's input."""
    import supervision
    from trackers import ByteTrackTracker

    root, config = data_folder() / "MOT17", Config(images="none")
    dataset = open_dataset(root, config, Problems(print), None, root / "yolox", half="second")
    films = [[step.frame for step in dataset.steps(name)] for name in dataset.lengths]

    def seconds(ours: bool) -> float:
        total = 0.0
        for frames in films:
            tracker = Tracker() if ours else ByteTrackTracker()
            start = time.process_time()
            for frame in frames:
                found = frame.cameras[0].detections
                if ours:
                    found = ImageDetections(found.boxes, found.scores, found.labels)
                    tracker.update(found, frame.stamp, cameras=frame.cameras)
                else:
                    tracker.update(supervision.Detections(found.boxes, confidence=found.scores))
            total += time.process_time() - start
        return total

    times = np.median([[seconds(True), seconds(False)] for _ in range(3)], axis=0)
    own, peer = (1000 * times / sum(map(len, films))).tolist()
    header("Ours, ms a frame", "ByteTrack", "Ratio")
    row(own, peer, peer / own)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "speed"):
        {"accuracy": accuracy, "speed": speed}[part]()
