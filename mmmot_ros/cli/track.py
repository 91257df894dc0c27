"""`mmmot track`."""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmmot_ros.cli.shared import config_from, open_input, pipeline_for, printed_problems
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.drawing.video import video_writer
from mmmot_ros.errors import InputError
from mmmot_ros.files import staging
from mmmot_ros.objects import Tracks
from mmmot_ros.pipeline import Pipeline
from mmmot_ros.tracking.hindsight import Hindsight


def run(options: argparse.Namespace) -> None:
    """Track each input into its own results."""
    config, problems = config_from(options), printed_problems()
    datasets = [open_input(path, options, config, problems) for path in options.inputs]
    folders = (
        [options.out / name for name in _folder_names(options.inputs)]
        if len(datasets) > 1
        else [options.out]
    )
    for dataset, folder in zip(datasets, folders, strict=True):
        results = {folder.resolve() / name for name in dataset.result_names}
        for source in dataset.sources:
            if source.resolve() in results:
                raise InputError(
                    f"the results would overwrite the input {source}; choose another --out"
                )
    pipeline = pipeline_for(datasets, config)
    for dataset, folder in zip(datasets, folders, strict=True):
        with staging(folder) as scratch:
            track_dataset(dataset, pipeline, scratch, options.offline, options.video)
            written = sorted(entry.name for entry in scratch.iterdir())
        names = ", ".join(written) if len(written) < 5 else f"{len(written)} files"
        print(f"wrote {names} to {folder}")


def _folder_names(paths: Sequence[Path]) -> list[str]:
    """Name each input by the end of its path, as briefly as tells them all apart."""
    parts = [
        path.resolve().with_suffix("" if path.is_file() else path.resolve().suffix).parts[1:]
        for path in paths
    ]
    if all(own[-1] == "bag" for own in parts):
        parts = [own[:-1] for own in parts]
    for length in range(1, max(map(len, parts)) + 1):
        names = ["_".join(own[-length:]) for own in parts]
        if len(set(names)) == len(names):
            return names
    raise InputError("the same input is named twice")


def track_dataset(
    dataset: Dataset, pipeline: Pipeline, folder: Path, offline: bool, video: bool
) -> None:
    """Track every sequence, and write the results into an empty folder."""
    with tqdm(desc="tracking", total=sum(dataset.lengths.values()), unit="frame") as progress:

        def sequence(name: str) -> Tracked:
            tracked = _track(dataset, name, pipeline, offline, progress)
            title = "tracks" if len(dataset.lengths) == 1 else Path(name).name
            return _filmed(tracked, folder / f"{title}.mp4") if video else tracked

        dataset.write(folder, ((name, sequence(name)) for name in dataset.lengths))


def _track(
    dataset: Dataset, name: str, pipeline: Pipeline, offline: bool, progress: "tqdm[Any]"
) -> Iterator[tuple[Step, Tracks]]:
    pipeline.restart()
    hindsight = Hindsight(pipeline.tracker) if offline else None
    for step in _read_ahead(dataset.steps(name)):
        tracks = pipeline.process(step.frame)
        progress.update()
        if hindsight is None:
            yield step, tracks
    if hindsight is not None:
        yield from zip(dataset.steps(name), hindsight.tracks(), strict=True)  # read again, not kept


def _read_ahead(steps: Iterator[Step]) -> Iterator[Step]:
    """Read and decode each frame while the one before it is tracked."""
    with ThreadPoolExecutor(1, "reading") as reader:
        following = reader.submit(next, steps, None)
        while step := following.result():
            following = reader.submit(next, steps, None)
            yield step


def _filmed(tracked: Tracked, path: Path) -> Iterator[tuple[Step, Tracks]]:
    with video_writer(path) as add:
        for step, tracks in tracked:
            add(step.frame, tracks)
            yield step, tracks
