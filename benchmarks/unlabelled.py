"""kitti_0001 with and without the tracks in the parts of the image that KITTI left unlabelled.

PointRCNN's boxes go through our tracker on the same frames, with a profile fitted on other drives.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import TRAINING, data_folder, header, listed, mmmot, row

from mmmot_ros import Config, Frame, Pipeline
from mmmot_ros.datasets.labelled import labelled_drives
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.evaluation.ground_plane import (
    FRONT_VIEW,
    REACH,
    Snapshot,
    score_snapshots,
    snapshot_of,
)
from mmmot_ros.geometry.projection import project_boxes
from mmmot_ros.geometry.rectangles import covered_shares
from mmmot_ros.messages.problems import Problems


def excused(shot: Snapshot) -> Snapshot:
    """Drop the tracks without a label that lie mostly in a DontCare region, as KITTI does."""
    tracks, truth = shot.tracks, shot.truth
    shares = covered_shares(project_boxes(truth.view, tracks.boxes)[0], truth.unlabelled)
    apart = np.linalg.norm(tracks.boxes[:, None, :2] - truth.boxes[:, :2], axis=2)
    kept = (shares.max(1, initial=0) <= 0.5) | (apart < REACH).any(1)
    return replace(shot, tracks=Truth(tracks.ids[kept], tracks.boxes[kept], tracks.labels[kept]))


def main(profile: Path) -> None:
    """Print the table."""
    root, problems = data_folder() / "kitti_tracking", Problems(print)
    files = root / "pointrcnn", root / "poses"
    inputs = root / "training", "--detections", files[0], "--poses", files[1]
    mmmot("fit", *inputs, "--sequences", listed(TRAINING), "--out", profile)
    drive = list(next(labelled_drives(root / "training", [1], Config(), problems)))
    theirs = open_dataset(root, Config(), problems, [1], *files).steps("0001")
    runs: dict[str, tuple[Config, list[Frame]]] = {
        "Ours, LiDAR only": (Config(), [replace(frame, cameras=()) for frame, _ in drive]),
        "Ours, with the camera": (Config(), [frame for frame, _ in drive]),
        "PointRCNN": (Config(detector="external", profile=profile), [own.frame for own in theirs]),
    }
    header("Detector", "HOTA", "False", "Missed", "HOTA without DontCare", "False")
    for name, (config, frames) in runs.items():
        pipeline = Pipeline(config)
        shots = [
            snapshot_of(replace(frame, points=scan.points), truth, pipeline.process(frame))
            for frame, (scan, truth) in zip(frames, drive, strict=False)
        ]
        every, fewer = (
            score_snapshots({"": own}, FRONT_VIEW)["vehicle"]
            for own in (shots, list(map(excused, shots)))
        )
        row(name, every["HOTA"], every["false"], every["missed"], fewer["HOTA"], fewer["false"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "profile.yaml"))
