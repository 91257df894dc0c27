"""A bag as a data set. Its results are a bag of tracks and a table."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmmot_ros.config import Config
from mmmot_ros.datasets.bags import BagFrames, bag_messages
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import stack_detections
from mmmot_ros.datasets.hypotheses import HYPOTHESIS_COLUMNS, hypothesis_rows
from mmmot_ros.datasets.labels import BOX_COLUMNS, Truth, find_labels, read_boxes, read_labels
from mmmot_ros.datasets.storage import Bag, find_bag
from mmmot_ros.datasets.tables import as_text, read_columns
from mmmot_ros.datasets.track_bags import TRACKS_TOPIC, track_bag_writer
from mmmot_ros.errors import InputError
from mmmot_ros.files import check_complete
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.headers import SECOND, frame_of, stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.objects import Detections, Tracks, our_label

COLUMNS = ("frame", "stamp", "id", "label", "score", *BOX_COLUMNS, "vx", "vy", "vz", "occluded")
IMAGE_COLUMNS = (*COLUMNS[:5], "left", "top", "right", "bottom", "vx", "vy", "occluded")


class Recording(Dataset):
    """One bag, optionally with a table of detections for its clouds."""

    def __init__(
        self, path: Path, config: Config, problems: Problems, detections: Path | None = None
    ) -> None:
        self.path = path
        self.frames = BagFrames(path, config, problems)
        self.lengths = {path.resolve().name: len(self.frames)}
        self._detections = None if detections is None else _read_detections(detections)
        files = find_bag(path)
        self.sources = [*files, *(file.parent for file in files), *filter(None, [detections])]
        self.result_names = "tracks", "tracks.csv", "hypotheses.csv"
        self.has_detections = detections is not None or self.frames.inputs.of_detections

    def steps(self, name: str) -> Iterator[Step]:
        """Yield the frames that could be decoded."""
        for bundle, frame in self.frames:
            if self._detections is not None:
                frame = replace(frame, detections=self._detections[bundle.index])
            yield Step(bundle.index, frame, bundle)

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Return the labels.csv in or beside the bag."""
        return read_labels(find_labels(self.path))

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write tracks.csv, hypotheses.csv and the bag `tracks`."""
        with (
            (folder / "tracks.csv").open("w", newline="", encoding="utf-8") as file,
            (folder / "hypotheses.csv").open("w", newline="", encoding="utf-8") as beside,
            track_bag_writer(folder / "tracks") as record,
        ):
            table, places = (csv.writer(own, lineterminator="\n") for own in (file, beside))
            places.writerow(HYPOTHESIS_COLUMNS)
            table.writerow(IMAGE_COLUMNS if self.frames.inputs.in_image else COLUMNS)
            for (_, frame, bundle), in_world in (
                pair for _, tracked in results for pair in tracked
            ):
                assert bundle is not None
                to_output = bundle.place.to_output
                tracks = in_world if in_world.in_image else transform_tracks(to_output, in_world)
                table.writerows(_rows(bundle.index, bundle.stamp, tracks))
                places.writerows(() if tracks.in_image else hypothesis_rows(bundle.index, tracks))
                record(bundle, frame, in_world)


def _rows(number: int, stamp: int, tracks: Tracks) -> Iterator[list[object]]:
    time = f"{stamp // SECOND}.{stamp % SECOND:09d}"
    numbers = tracks.scores.tolist(), tracks.boxes.tolist(), tracks.velocities.tolist()
    for identity, label, occluded, score, box, velocity in zip(
        tracks.ids, tracks.labels, tracks.occluded, *numbers, strict=True
    ):
        yield [
            number,
            time,
            identity,
            as_text(label),
            *(f"{value:.4f}" for value in (score, *box, *velocity)),
            int(occluded),
        ]


class Results(NamedTuple):
    """The visible tracks of a tracks.csv, with what a bag beside it tells."""

    tracks: Mapping[int, Truth]
    frame: str = ""  # empty for the default, which follows the odometry
    start: int | None = None  # the first cloud's stamp


def read_results(path: Path) -> Results:
    """Read a tracks.csv, or the folder that holds it."""
    table = path / "tracks.csv" if path.is_dir() else path
    check_complete(table.parent)
    rows = read_columns(table, ("frame", "id", "label", *BOX_COLUMNS, "occluded"))
    tracks = read_boxes(row for row in rows if not row.whole(10, 0, 1))
    if not (table.parent / "tracks").is_dir():
        return Results(tracks)
    problems = Problems(lambda _: None)
    messages = bag_messages(Bag(table.parent / "tracks", problems), {TRACKS_TOPIC}, problems)
    headers = [(frame_of(message), stamp_of(message)) for _, message, _ in messages if message]
    if not headers:
        return Results(tracks)
    frame, start = headers[0]
    return Results(tracks, frame if all(own == frame for own, _ in headers) else "", start)


def _read_detections(path: Path) -> Mapping[int, Detections]:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but the detections for a bag are a topic or one CSV file"
        )
    rows = list(read_columns(path, ("frame", "label", "score", *BOX_COLUMNS)))
    entries = [
        (row, row.whole(0), our_label(row.name(1)), row.number(2), row.numbers(3)) for row in rows
    ]
    return stack_detections({"": entries})[""]
