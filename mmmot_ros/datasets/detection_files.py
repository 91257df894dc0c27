"""Read the text files that 3D detectors write for KITTI, in their several layouts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.tables import Row, read_rows
from mmmot_ros.errors import InputError
from mmmot_ros.objects import BOX_FAULTS, Detections, box_faults, our_label

#: A line, with its frame, label, score and seven box values.
Entry = tuple[Row, int, str, float, list[float]]

_NUMBERED = (
    "unknown",
    "pedestrian",
    "car",
    "cyclist",
    "motorcycle",
    "bus",
    "trailer",
    "truck",
    "construction_vehicle",
    "barrier",
    "traffic_cone",
)
_MAX_LOGIT = 50.0


def find_sequences(path: Path) -> dict[str, list[Path]]:
    """Return the files of each sequence: NAME.txt, CLASS/NAME.txt, or a folder NAME of frames."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    found = defaultdict(list)
    files = [path] if path.is_file() else sorted([*path.glob("*.*"), *path.glob("*/*.*")])
    for file in files:
        is_table = file == path or file.suffix.lower() in (".txt", ".csv")
        if is_table and not file.name.startswith("."):
            found[file.absolute().parent.name if is_one_frame(file) else file.stem].append(file)
    if not found:
        raise InputError(f"{path} holds no .txt files of detections")
    return dict(found)


def is_one_frame(file: Path) -> bool:
    """Say whether a file is named as a frame, not as a sequence."""
    return file.stem.isdecimal() and len(file.stem) >= 6


def read_entries(files: Sequence[Path]) -> list[Entry]:
    """Read one sequence. Box values are KITTI's: h, w, l, x, y, z and ry."""
    entries = []
    for file in files:
        for n, row in enumerate(read_rows(file)):
            if (
                n == 0
                and len(row.cells) >= 15
                and all(cell[:1].isalpha() for cell in row.cells[-8:])
            ):
                continue  # a header
            if len(row.cells) in (6, 7, 10):
                raise row.error("these are image boxes, but 3D detections are needed")
            if is_one_frame(file):
                row.expect(16)
                frame = int(file.stem)
                label = label_in(row, 0)
                score = row.number(15)
                first = 8
            elif len(row.cells) == 15:
                frame = row.whole(0)
                label = label_in(row, 1)
                score = row.number(6)
                first = 7
            else:
                row.expect(15, 17, 18)
                frame = row.whole(0)
                label = label_in(row, len(row.cells) - 16)
                score = row.number(len(row.cells) - 1)
                first = len(row.cells) - 8
            if label != "dontcare":
                entries.append((row, frame, label, score, row.numbers(first, first + 7)))
    return entries


def label_in(row: Row, column: int) -> str:
    """Return the class that a cell names or numbers."""
    if row.cells[column][:1].isdecimal():
        return _NUMBERED[row.whole(column, 0, len(_NUMBERED) - 1)]
    return our_label(row.name(column))


def as_probabilities(scores: Sequence[Array]) -> list[Array]:
    """Return one detector's scores in 0..1. If any lies outside, all of them are logits."""
    values = np.concatenate([np.zeros(0), *scores])
    for wild in values[~(np.abs(values) <= _MAX_LOGIT)]:
        raise InputError(f"the score {wild:g} is neither a probability nor a logit")
    are_logits = ((values < 0) | (values > 1)).any()
    return [1 / (1 + np.exp(-own)) if are_logits else own for own in scores]


def entry_scores(sequences: Mapping[str, Sequence[Entry]]) -> list[Array]:
    """Return each sequence's scores as probabilities."""
    for row, _, _, score, _ in (entry for entries in sequences.values() for entry in entries):
        if abs(score) > _MAX_LOGIT:
            raise row.error(f"the score {score:g} is neither a probability nor a logit")
    return as_probabilities([np.array([entry[3] for entry in own]) for own in sequences.values()])


def rows_by_frame(entries: Sequence[Entry]) -> dict[int, list[int]]:
    """Return the indices of each frame's entries."""
    members = defaultdict(list)
    for index, entry in enumerate(entries):
        members[entry[1]].append(index)
    return members


def check_frames(entries: Sequence[Entry], length: int) -> None:
    """Refuse entries beyond the end of their sequence."""
    for row, frame, *_ in entries:
        if frame >= length:
            raise row.error(f"frame {frame} lies beyond the sequence's {length} frames")


def stack_detections(
    sequences: Mapping[str, Sequence[Entry]],
    to_boxes: Callable[[str, Array], Array] = lambda _, values: values,
) -> dict[str, dict[int, Detections]]:
    """Return each sequence's detections by frame. A frame without any gives an empty set."""
    stacked: dict[str, dict[int, Detections]] = {}
    for (name, entries), scores in zip(sequences.items(), entry_scores(sequences), strict=True):
        rows, _, labels, _, values = zip(*entries, strict=True) if entries else ((),) * 5
        boxes = to_boxes(name, np.array(values, float).reshape(-1, 7))
        faults, _ = box_faults(np.ascontiguousarray(boxes), scores)
        for n in np.flatnonzero(faults):
            raise rows[n].error(BOX_FAULTS[faults[n]])
        stacked[name] = defaultdict(lambda: Detections([], [], []))
        for frame, own in rows_by_frame(entries).items():
            stacked[name][frame] = Detections(boxes[own], scores[own], [labels[n] for n in own])
    return stacked
