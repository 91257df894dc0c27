"""The time of each stage on real bags, and of `mmmot track` as a whole.

usage: stages.py [DEVICE]
"""

import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import data_folder, header, mmmot, row

from mmmot_ros import Config, Pipeline
from mmmot_ros.datasets.recordings import Recording
from mmmot_ros.memory import keep_freed_memory
from mmmot_ros.messages.problems import Problems

BAGS = ("kitti_0001", "lyft", "argoverse")
DEVICE = sys.argv[1] if len(sys.argv) > 1 else "auto"


def measure(bag: Path, pipeline: Pipeline) -> dict[str, float]:
    """Return the mean milliseconds a frame of each stage, run one after the other."""
    seconds: dict[str, float] = defaultdict(float)

    def timed(stage: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds[stage] += time.perf_counter() - start
        return result

    problems, results = Problems(lambda _: None), []
    recording = Recording(bag, pipeline.config, problems)
    steps = recording.steps("")
    detector = pipeline.perception.finder.builtin
    fusion = pipeline.perception.fusion
    pipeline.restart()
    while step := timed("Read, decode and, without poses, estimate motion", next, steps, None):
        frame = step.frame
        found = timed("Level and detect", detector.detect, frame.points, frame.mount)
        detections = timed("Fuse", fusion.fuse, found, frame, None)
        tracks = timed(
            "Track, with the feature distance and free space",
            pipeline.tracker.update,
            detections,
            frame.stamp,
            frame.to_world,
            moving=frame.pose is None,
            cues=fusion.cues,
            points=frame.points,
        )
        results.append((step, tracks))
    with tempfile.TemporaryDirectory() as folder:
        timed("Write CSV and bag", recording.write, Path(folder), [("", results)])
        # A second input, made of links to the same files, adds its frames and nothing else.
        again = shutil.copytree(bag, Path(folder, "again"), copy_function=os.symlink)
        once, twice = (whole_run(bags, Path(folder, "out")) for bags in ([bag], [bag, again]))
    figures = {stage: 1000 * total / len(results) for stage, total in seconds.items()}
    return figures | {
        "`mmmot track`, without start-up": 1000 * (twice - once) / len(results),
        "Its start-up, once": 1000 * (2 * once - twice),
    }


def whole_run(bags: list[Path], out: Path) -> float:
    """Return the seconds of one command."""
    start = time.perf_counter()
    mmmot("track", *bags, "--set", f"device={DEVICE}", "--out", out)
    return time.perf_counter() - start


if __name__ == "__main__":
    keep_freed_memory()
    loaded = Pipeline(Config(device=DEVICE))
    columns = [measure(data_folder() / "recordings" / name / "bag", loaded) for name in BAGS]
    header(f"ms a frame, on {loaded.perception.finder.builtin.device}", *BAGS)
    for name in columns[0]:
        row(name, *(f"{column[name]:.1f}" for column in columns))
