"""Throughput on a local Dask cluster with one worker and with two, each of one thread.

With `memory`, the peak memory of `mmmot track` on a bag and on one ten times as long.
usage: fleet.py [memory]
"""

import contextlib
import io
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import data_folder, header, mmmot, row
from distributed import LocalCluster

from mmmot_ros.cli.main import main
from mmmot_ros.datasets.bag_writing import bag_writer
from mmmot_ros.datasets.bags import bag_messages
from mmmot_ros.datasets.storage import Bag
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import Problems

COPIES, FRAMES, LENGTH = 4, 157, 15.7  # of the bag, in seconds too
MEASURED = "from mmmot_ros.cli.main import main; main(); print(open('/proc/self/status').read())"


def throughput(bag: Path, folder: Path) -> None:
    """Print the frames a second, once the workers have loaded their models."""
    bags = [shutil.copytree(bag, folder / str(n), copy_function=_link) for n in range(COPIES)]
    header("Workers", "Frames a second", "Times one worker", "Core hours for 1,000 hours")
    rates = []
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        memory_limit=None,
    ) as cluster:
        for workers in (1, 2):
            cluster.scale(workers)
            cluster.wait_for_workers(workers)
            options = "--cluster", cluster.scheduler_address, "--out"
            track(*bags[:workers], *options, folder / f"warm{workers}")
            start = time.monotonic()
            track(*bags, *options, folder / f"out{workers}")
            rates.append(COPIES * FRAMES / (time.monotonic() - start))
            hours = round(1000 * FRAMES / LENGTH / rates[-1] * workers)
            row(workers, rates[-1], f"{rates[-1] / rates[0]:.2f}", hours)


def track(*arguments: object) -> None:
    """Run the command in this process, so that Python's start is not timed."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        code = main(["track", *map(str, arguments)])
    if code:
        sys.exit(log.getvalue())


def _link(source: str, target: str) -> None:
    Path(target).symlink_to(source)


def memory(bag: Path, folder: Path) -> None:
    """Print the peaks. The long bag repeats the short one with later stamps."""
    opened = Bag(bag, Problems(print))
    with bag_writer(folder / "long") as record:
        for later in range(0, 160, 16):
            for topic, message, arrival in bag_messages(opened, opened.types, Problems(print)):
                for stamped in getattr(message, "transforms", [message]):
                    stamped.header.stamp.sec += later
                record(topic, round((arrival + later) * SECOND), message)
    header("Frames", "Peak memory, MB")
    mmmot("track", bag, "--out", folder / "out")  # so that compiling is not measured
    for path, frames in ((bag, FRAMES), (folder / "long", 10 * FRAMES)):
        command = [sys.executable, "-c", MEASURED, "track", path, "--out", folder / "out"]
        status = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        row(frames, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure = memory if sys.argv[1:] == ["memory"] else throughput
        measure(data_folder() / "recordings/argoverse/bag", Path(scratch))
