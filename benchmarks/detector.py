"""The detector without a camera: speed beside a baseline, large clouds, fewer beams, weather."""

import resource
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from common import data_folder, header, row

from mmmot_ros import Config, Frame, Pipeline
from mmmot_ros.datasets.labelled import labelled_drives
from mmmot_ros.detection.public.pcdet_networks import PointPillars
from mmmot_ros.evaluation.ground_plane import FRONT_VIEW, score_snapshots, snapshot_of
from mmmot_ros.memory import keep_freed_memory
from mmmot_ros.messages.problems import Problems
from mmmot_ros.simulation.weather import snowy, wet


@torch.inference_mode()
def baseline() -> float:
    """Return the milliseconds of PointPillars' KITTI backbone alone, for the front view."""
    backbone = PointPillars().backbone_2d.eval().to(memory_format=torch.channels_last)
    canvas = torch.rand(1, 64, 496, 432).to(memory_format=torch.channels_last)
    times = []
    for _ in range(12):
        start = time.perf_counter()
        backbone(canvas)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times[2:]))


def milliseconds(pipeline: Pipeline, frames: list[Frame]) -> float:
    """Return the mean time from a cloud to its tracks."""
    pipeline.restart()
    start = time.perf_counter()
    for frame in frames:
        pipeline.process(frame)
    return 1000 * (time.perf_counter() - start) / len(frames)


def fewer_beams(frame: Frame, step: int) -> Frame:
    """Keep every `step`-th beam. KITTI stores beam after beam, each from straight ahead."""
    azimuths = np.arctan2(frame.points[:, 1], frame.points[:, 0]) % (2 * np.pi)
    beams = np.cumsum(np.diff(azimuths, prepend=0) < -np.pi)
    return replace(frame, points=frame.points[beams % step == 0])


def main() -> None:
    """Print every table."""
    keep_freed_memory()
    config = Config(images="none", device="cpu")
    pipeline = Pipeline(config)
    drive = list(
        next(
            labelled_drives(data_folder() / "recordings/kitti_0001", None, config, Problems(print))
        )
    )
    frames = [frame for frame, _ in drive]
    rng = np.random.default_rng(0)

    header("Points", "ms a frame", "Peak memory so far, MB")
    for count in (30_000, 300_000, 3_000_000):
        times = []
        for frame in frames[::20]:
            points = frame.points[np.linspace(0, len(frame.points) - 1, count).astype(int)]
            noisy = replace(
                frame, points=points + rng.standard_normal(points.shape, np.float32) / 50
            )
            times.append(milliseconds(pipeline, [noisy, replace(noisy, stamp=noisy.stamp + 0.1)]))
        row(
            count,
            float(np.median(times)),
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        )

    header("kitti_0001", "ms a frame", "Times faster")
    theirs = baseline()
    row("PointPillars' backbone alone, front view", theirs, 1)
    for name, own in (
        ("Cloud to tracks, all round", pipeline),
        ("`detector=cluster`", Pipeline(config.updated({"detector": "cluster"}))),
    ):
        ours = milliseconds(own, frames)
        row(name, ours, theirs / ours)

    header("Cloud", "Ground-plane HOTA, against the labels of the whole dry scan")
    for name, change in {
        "64 beams": lambda frame: frame,
        "32 beams": partial(fewer_beams, step=2),
        "16 beams": partial(fewer_beams, step=4),
        "Simulated wet road": partial(wet, rng),
        "Simulated snowfall": partial(snowy, rng),
    }.items():
        pipeline.restart()
        shots = [
            snapshot_of(frame, truth, pipeline.process(change(frame))) for frame, truth in drive
        ]
        row(name, score_snapshots({"": shots}, FRONT_VIEW)["vehicle"]["HOTA"])


if __name__ == "__main__":
    main()
