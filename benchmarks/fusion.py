"""What the camera and each learned module add on the validation recordings.

usage: fusion.py [FUSION_MODEL...]   Figures are means over the models, such as of several seeds.
"""

import logging
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from common import EQUAL_RECALL, at_equal_recall, data_folder, header, row

from mmmot_ros import Camera, Config, Frame, Pipeline
from mmmot_ros.datasets.labelled import labelled_drives
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.detection.found import Found
from mmmot_ros.evaluation.ground_plane import labelled_view, score_snapshots, snapshot, snapshot_of
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.messages.problems import Problems

RATES = {"kitti_0001": 10, "lyft": 5}
Fault = Callable[[Camera, Camera], Camera | None]  # from a camera and its first view
SOUND: Fault = lambda camera, _: camera  # noqa: E731
ABSENT: Fault = lambda *_: None  # noqa: E731
DISTANCE = {"learned_birth": "none"}
PLAIN = DISTANCE | {"learned_distance": False}
ABLATION = {
    "Mahalanobis alone": (PLAIN, ABSENT),
    "With the distance of LiDAR features": (DISTANCE, ABSENT),
    "With the distance of fused features": (DISTANCE, SOUND),
    "With birth from fused features too (default)": ({}, SOUND),
    "Birth as a probability, LiDAR features": ({"learned_birth": "probability"}, ABSENT),
    "Birth as a probability, fused features": ({"learned_birth": "probability"}, SOUND),
}
_FOUND: dict[int, Found] = {}  # every variant has the same detector


def turned(degrees: float) -> Fault:
    """Return a fault that turns each camera about the vertical."""
    turn = planar_pose(0, 0, 0, math.radians(degrees))
    return lambda camera, _: replace(camera, extrinsic=camera.extrinsic @ turn)


FAULTS = {
    "No camera": ABSENT,
    "Black": lambda camera, _: replace(camera, image=np.zeros_like(camera.image)),
    "Frozen": lambda camera, first: replace(camera, image=first.image),
    "Turned by 2°": turned(2),
    "Turned by 10°": turned(10),
}


@cache
def drive_of(name: str) -> list[tuple[Frame, Truth, object]]:
    """Return a recording's frames and labels, each with a snapshot that has no tracks yet."""
    path = data_folder() / "recordings" / name
    (drive,) = labelled_drives(path, None, Config(), Problems(lambda _: None))
    return [(frame, truth, snapshot(frame, truth, Truth.of([]))) for frame, truth in drive]


def pipeline_of(model: str, settings: dict[str, object]) -> Pipeline:
    """Return a pipeline that detects only once in each scan."""
    pipeline = Pipeline(Config(fusion_model=model, **settings))
    find = pipeline.perception.finder.find

    def remembering(frame: Frame, digest: str) -> Found:
        if id(frame.points) not in _FOUND:
            _FOUND[id(frame.points)] = find(frame, digest)
        return _FOUND[id(frame.points)]

    pipeline.perception.finder.find = remembering
    return pipeline


def score(pipeline: Pipeline, name: str, fault: Fault, step: int = 1) -> dict[str, float]:
    """Return the vehicles' scores, over every way of keeping one frame in `step`."""
    drive, firsts, sequences = drive_of(name), {}, {}
    for start in range(step):
        pipeline.restart()
        shots = sequences[str(start)] = []
        for frame, truth, empty in drive[start::step]:
            cameras = (fault(own, firsts.setdefault(own.name, own)) for own in frame.cameras)
            tracks = pipeline.process(replace(frame, cameras=tuple(filter(None, cameras))))
            # Counting the labels' points once is enough.
            shot = snapshot_of(replace(frame, points=None), truth, tracks)
            shots.append(replace(shot, seen=empty.seen))
    return score_snapshots(sequences, labelled_view([empty for *_, empty in drive]))["vehicle"]


def false_at_equal_recall(model: str, name: str) -> list[float]:
    """Return what is false without the camera, and with it where as much is missed."""
    pipeline = pipeline_of(model, {})
    alone, curve = score(pipeline, name, ABSENT), []
    for least in (0.35, 0.5, 0.65, 0.8, 0.9):
        pipeline.retune(pipeline.config.updated({"min_existence": least}))
        curve.append(score(pipeline, name, SOUND))
    return at_equal_recall(alone, curve)


def main(models: Sequence[str]) -> None:
    """Print the tables."""
    logging.disable(logging.WARNING)
    columns = "HOTA", "false", "missed", "switches at 2.5 Hz"
    header("Matching and birth", *(f"{name} {column}" for name in RATES for column in columns))
    for variant, (settings, fault) in ABLATION.items():
        figures = []
        for pipeline in (pipeline_of(model, settings) for model in models):
            for name, rate in RATES.items():
                full, slow = (score(pipeline, name, fault, step) for step in (1, round(rate / 2.5)))
                figures.append([full["HOTA"], full["false"], full["missed"], slow["switches"]])
        table = np.reshape(figures, (len(models), -1))
        cells = [f"{mean:.1f}" for mean in table.mean(0)]
        for n in (0, len(columns)) if len(models) > 1 else ():
            cells[n] += f" ± {table[:, n].std(ddof=1):.1f}"
        row(variant, *cells)

    header("Camera", *(f"{name} HOTA" for name in RATES))
    pipeline = pipeline_of(models[0], {})
    for variant, fault in FAULTS.items():
        row(variant, *(score(pipeline, name, fault)["HOTA"] for name in RATES))

    header("At equal recall", *EQUAL_RECALL)
    for name in RATES:
        row(name, *false_at_equal_recall(models[0], name))


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
