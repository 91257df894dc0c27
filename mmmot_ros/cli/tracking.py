"""Track one data set into a folder, and keep what there is when that is cut short."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmmot_ros.cli.ahead import prepared
from mmmot_ros.datasets.dataset import Dataset, Tracked
from mmmot_ros.drawing.video import video_writer
from mmmot_ros.errors import InputError
from mmmot_ros.files import INCOMPLETE, is_incomplete, resulting
from mmmot_ros.pipeline import Pipeline


def check_sources(dataset: Dataset, folder: Path) -> None:
    """Refuse a folder in which the results would replace an input."""
    results = {folder.resolve() / name for name in dataset.result_names}
    for source in dataset.sources:
        if source.resolve() in results:
            raise InputError(
                f"the results would overwrite the input {source}; choose another --out"
            )


class Tracking:
    """One run over a data set's sequences; by default over all.

    A quiet run is one of many side by side: it shows no progress, and takes no second thread.
    """

    def __init__(
        self,
        dataset: Dataset,
        pipeline: Pipeline,
        offline: bool,
        video: bool,
        names: Sequence[str] | None = None,
        quiet: bool = False,
    ) -> None:
        self._dataset = dataset
        self._pipeline = pipeline
        self._names = names or [*dataset.lengths]
        self._offline, self._video, self._quiet = offline, video, quiet
        self._failures: list[BaseException] = []
        self.frames = 0

    def replace_results(self, folder: Path, tag: str = "") -> list[str]:
        """Replace a folder's results, and return their names."""
        try:
            with resulting(folder, lambda: self.frames > 0, tag) as new:
                before = set(new.iterdir())
                self.write(new)
                return sorted(entry.name for entry in set(new.iterdir()) - before)
        except BaseException:
            if self.frames and is_incomplete(folder / INCOMPLETE):
                print(f"warning: the results so far are in {folder / INCOMPLETE}", file=sys.stderr)
            raise

    def write(self, folder: Path) -> None:
        """Track, and write the results into an empty folder.

        A failure or Ctrl-C only ends the frames, so that the files are finished properly. Then it
        is raised.
        """
        total = sum(self._dataset.lengths[name] for name in self._names)
        with (
            tqdm(desc="tracking", total=total, unit="frame", disable=self._quiet) as progress,
            _deferring_signals(self._failures),
        ):
            self._dataset.write(folder, self._sequences(folder, progress))
        if self._failures:
            raise self._failures[0]

    def _sequences(self, folder: Path, progress: "tqdm[Any]") -> Iterator[tuple[str, Tracked]]:
        for name in self._names:
            if self._failures:
                return
            title = "tracks" if len(self._dataset.lengths) == 1 else Path(name).name
            tracked = self._tracked(name, progress)
            yield name, _filmed(tracked, folder / f"{title}.mp4") if self._video else tracked

    def _tracked(self, name: str, progress: "tqdm[Any]") -> Tracked:
        dataset, pipeline, before = self._dataset, self._pipeline, self.frames
        pipeline.restart()
        hindsight = pipeline.hindsight() if self._offline else None
        steps = dataset.steps(name)
        ready = (
            ((step, None) for step in steps)
            if self._quiet
            else prepared(steps, pipeline.perception)
        )
        try:
            for step, found in ready:
                if self._failures:
                    break
                tracks = pipeline.process(step.frame, found)
                self.frames += 1
                progress.update()
                if hindsight is None:
                    yield step, tracks
        except (Exception, KeyboardInterrupt) as error:
            if not self.frames:
                raise
            self._failures.append(error)
        finally:
            ready.close()
        if hindsight is not None and self.frames > before:  # the frames are read again, not kept
            for tracks, step in zip(hindsight(), dataset.steps(name), strict=False):
                yield step, tracks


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


def _filmed(tracked: Tracked, path: Path) -> Tracked:
    with video_writer(path) as add:
        for step, tracks in tracked:
            add(step.frame, tracks)
            yield step, tracks
