"""Track one data set into a folder, and keep what there is when that is cut short."""

import argparse
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.drawing.video import video_writer
from mmmot_ros.errors import InputError
from mmmot_ros.files import INCOMPLETE, is_incomplete, resulting
from mmmot_ros.pipeline import Pipeline
from mmmot_ros.tracking.hindsight import Hindsight


def check_sources(dataset: Dataset, folder: Path) -> None:
    """Refuse a folder in which the results would replace an input."""
    results = {folder.resolve() / name for name in dataset.result_names}
    for source in dataset.sources:
        if source.resolve() in results:
            raise InputError(
                f"the results would overwrite the input {source}; choose another --out"
            )


def track_into(
    folder: Path, dataset: Dataset, pipeline: Pipeline, options: argparse.Namespace
) -> list[str]:
    """Replace a folder's results with those of a data set, and return their names."""
    with progress_bar(dataset) as progress:
        try:
            with resulting(folder, lambda: progress.n > 0) as new:
                before = set(new.iterdir())
                track_dataset(dataset, pipeline, new, options.offline, options.video, progress)
                return sorted(entry.name for entry in set(new.iterdir()) - before)
        except BaseException:
            if progress.n and is_incomplete(folder / INCOMPLETE):
                tqdm.write(f"warning: the results so far are in {folder / INCOMPLETE}", sys.stderr)
            raise


def progress_bar(dataset: Dataset) -> "tqdm[Any]":
    """Return a bar that counts a data set's frames."""
    return tqdm(desc="tracking", total=sum(dataset.lengths.values()), unit="frame")


def track_dataset(
    dataset: Dataset,
    pipeline: Pipeline,
    folder: Path,
    offline: bool,
    video: bool,
    progress: "tqdm[Any]",
) -> None:
    """Track every sequence, and write the results into an empty folder.

    A failure or Ctrl-C only ends the frames, so that the files are finished properly. Then it is
    raised.
    """
    failures: list[BaseException] = []

    def tracked(name: str) -> Tracked:
        pipeline.restart()
        hindsight, count = Hindsight(pipeline.tracker) if offline else None, 0
        try:
            for step in _read_ahead(dataset.steps(name)):
                if failures:
                    break
                tracks, count = pipeline.process(step.frame), count + 1
                progress.update()
                if hindsight is None:
                    yield step, tracks
        except (Exception, KeyboardInterrupt) as error:
            if not progress.n:
                raise
            failures.append(error)
        if hindsight is not None and count:  # the frames are read again, not kept
            yield from (
                (b, a) for a, b in zip(hindsight.tracks(), dataset.steps(name), strict=False)
            )

    def sequences() -> Iterator[tuple[str, Tracked]]:
        for name in dataset.lengths:
            title = "tracks" if len(dataset.lengths) == 1 else Path(name).name
            if not failures:
                yield (
                    name,
                    _filmed(tracked(name), folder / f"{title}.mp4") if video else tracked(name),
                )

    with _deferring_signals(failures):
        dataset.write(folder, sequences())
    if failures:
        raise failures[0]


@contextmanager
def _deferring_signals(failures: list[BaseException]) -> Iterator[None]:
    """Note the first Ctrl-C or SIGTERM as a failure. A second one stops at once."""

    def note(*_: object) -> None:
        if failures:
            raise KeyboardInterrupt
        failures.append(KeyboardInterrupt())

    numbers = (signal.SIGINT, signal.SIGTERM)
    in_charge = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, note) for number in numbers if in_charge}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _read_ahead(steps: Iterator[Step]) -> Iterator[Step]:
    """Read and decode each frame while the one before it is tracked."""
    with ThreadPoolExecutor(1, "reading") as reader:
        following = reader.submit(next, steps, None)
        while step := following.result():
            following = reader.submit(next, steps, None)
            yield step


def _filmed(tracked: Tracked, path: Path) -> Tracked:
    with video_writer(path) as add:
        for step, tracks in tracked:
            add(step.frame, tracks)
            yield step, tracks
