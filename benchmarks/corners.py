"""Every feature through each interface, on a small and a large input, in one table.

usage: corners.py [library] [command] [topics]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from common import data_folder, header, mmmot, row

from mmmot_ros import Camera, Config, Detections, Frame, ImageDetections, Pipeline
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.geometry.projection import project_boxes
from mmmot_ros.memory import keep_freed_memory
from mmmot_ros.messages.problems import Problems

FRAMES = 12
Line = tuple[str, str, float, str, float]  # a feature, then each input with its figure


def timed(call: Callable[..., object], *arguments: object) -> float:
    """Return the seconds of one call."""
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def per_frame(pipeline: Pipeline, frames: Sequence[Frame]) -> float:
    """Return the median milliseconds of a frame."""
    pipeline.restart()
    return 1000 * float(np.median([timed(pipeline.process, frame) for frame in frames]))


def resampled(frames: Sequence[Frame], points: int) -> list[Frame]:
    """Return real frames with another number of points."""
    rng = np.random.default_rng(0)
    rows = [np.linspace(0, len(frame.points) - 1, points).astype(int) for frame in frames]
    noise = rng.normal(0, 0.02, (points, 3)).astype(np.float32)
    return [
        replace(frame, points=frame.points[own] + noise, intensities=None)
        for frame, own in zip(frames, rows, strict=True)
    ]


def car_park(real: Frame, count: int, boxes: bool, rectangles: bool) -> list[Frame]:
    """Return frames of many cars ahead: as 3D boxes, as a camera detector's boxes, or both."""
    column, line = np.divmod(np.arange(count), int(count**0.5))
    cars = np.column_stack([15 + 7.0 * column, 3.5 * (line - line.mean()), np.ones(count)])
    cars = np.hstack([cars, np.tile([4.2, 1.8, 1.5, 0], (count, 1))])
    seen, shares = project_boxes(real.cameras[0], cars)
    seen = seen[shares > 0.5]
    rng = np.random.default_rng(0)
    scores = np.full(len(seen), 0.9)
    labels = ["car"] * len(seen)

    def cameras() -> tuple[Camera, ...]:  # boxes that never change would count as frozen
        found = ImageDetections(seen + rng.normal(0, 0.1, seen.shape), scores, labels)
        return (replace(real.cameras[0], image=None, detections=found),) * rectangles

    given = Detections(cars, np.full(count, 0.9), ["car"] * count) if boxes else None
    return [Frame(n / 10, None, cameras(), pose=np.eye(4), detections=given) for n in range(FRAMES)]


def library(folder: Path) -> Iterator[Line]:
    """Yield the milliseconds of `Pipeline.process`."""
    bag = BagFrames(data_folder() / "recordings/argoverse/bag", Config(), Problems(lambda _: None))
    real = list(islice((frame for _, frame in bag if frame.cameras), FRAMES))
    clouds = [resampled(real, points) for points in (30_000, 300_000)]
    mmmot("export", "--out", folder / "onnx")
    variants = {
        "Default, with a camera": {},
        "`obstacles=true`": {"obstacles": True},
        "`detector=cluster`": {"detector": "cluster"},
        "`eager=true`": {"eager": True},
        "`onnx`": {"onnx": folder / "onnx"},
    } | {f"`association={own}`": {"association": own} for own in ("switcher", "transmot", "dman")}
    for name, settings in variants.items():
        small, large = map(partial(per_frame, Pipeline(Config(**settings))), clouds)
        yield name, "30,000 points", small, "300,000", large
    pipeline = Pipeline(Config(detector="external"))
    for name, kinds in {
        "3D boxes": (True, False),
        "3D boxes and a camera detector": (True, True),
        "Image boxes": (False, True),
    }.items():
        small, large = (per_frame(pipeline, car_park(real[0], n, *kinds)) for n in (9, 900))
        yield name, "9 cars", small, "900", large


def first_frame(bag: Path, out: Path) -> float:
    """Return the seconds until the progress bar counts a frame."""
    arguments = [sys.executable, "-m", "mmmot_ros", "track", bag, "--out", out]
    start, text = time.perf_counter(), b""
    eager_bar = os.environ | {"TQDM_MININTERVAL": "0"}
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=eager_bar
    ) as child:
        while b"| 1/" not in text and (more := child.stderr.read1()):
            text += more
        seconds = time.perf_counter() - start
        child.communicate()
    return seconds


def command(folder: Path) -> Iterator[Line]:
    """Yield the seconds of whole commands, start-up included."""
    data, out = data_folder(), ("--out", folder / "out")
    demo = [timed(mmmot, "demo", "--frames", n, "--out", folder / f"demo{n}") for n in (10, 100)]
    bags = folder / "demo10", data / "recordings/argoverse"
    yield "`--help`", "alone", timed(mmmot, "--help"), "of `track`", timed(mmmot, "track", "--help")
    yield "`demo`", "10 frames", demo[0], "100", demo[1]
    first = [first_frame(bag, folder / "out") for bag in bags]
    yield "`track`, to its first frame", "10 frames", first[0], "157", first[1]
    for name, arguments in {
        "`track --video`": lambda bag: (
            "track",
            bag,
            "--video",
            "--out",
            folder / bag.name / "video",
        ),
        "`track --offline`": lambda bag: ("track", bag, "--offline", *out),
        "`track`": lambda bag: ("track", bag, "--out", folder / bag.name / "plain"),
        "`eval`": lambda bag: ("eval", bag, folder / bag.name / "plain"),
        "`doctor`": lambda bag: ("doctor", bag, "--out", folder / "doctor"),
    }.items():
        small, large = (timed(mmmot, *arguments(bag)) for bag in bags)
        yield name, "10 frames", small, "157", large
    root = data / "kitti_tracking"
    kitti = root / "training", "--detections", root / "pointrcnn", "--poses", root / "poses"
    for name, arguments in {
        "`track` on KITTI boxes": ("track", *kitti, "--out", folder / "kitti"),
        "`fit` on them": ("fit", *kitti, "--out", folder / "profile.yaml"),
    }.items():
        small, large = (
            timed(mmmot, *arguments, "--sequences", n) for n in ("0", "0,2,3,4,5,7,9,11,17,20")
        )
        yield name, "154 frames", small, "4,100", large
    mot = "track", data / "MOT17", "--set", "images=none", "--out", folder / "mot", "--sequences"
    small, large = (timed(mmmot, *mot, n) for n in ("9", "2,4,5,9,10,11,13"))
    yield "`track` on MOT17 boxes", "525 frames", small, "5,316", large


def topics(folder: Path) -> Iterator[Line]:
    """Yield the node's median milliseconds from a cloud's publication to its tracks."""
    import rclpy
    from node import replay

    rclpy.init()
    mmmot("demo", "--frames", 40, "--out", folder / "short")
    bags = folder / "short/bag", data_folder() / "recordings/argoverse/bag"
    small, large = (replay(bag, 1.0)[3] for bag in bags)
    yield "Cloud and camera to tracks", "the demo", float(small), "`argoverse`", float(large)


if __name__ == "__main__":
    keep_freed_memory()
    header("Interface", "Feature", "Small input", "Time", "Large input", "Time")
    for part, unit in ((library, "ms"), (command, "s"), (topics, "ms")):
        with tempfile.TemporaryDirectory() as scratch:
            wanted = part.__name__ in sys.argv or not sys.argv[1:]
            for feature, small, first, large, second in part(Path(scratch)) if wanted else ():
                row(
                    part.__name__,
                    feature,
                    small,
                    f"{first:.3g} {unit}",
                    large,
                    f"{second:.3g} {unit}",
                )
