"""Score KITTI results: by the official image-box rules, and on the ground plane."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from mmmot_ros.datasets.kitti.calibration import read_rig
from mmmot_ros.datasets.kitti.labels import read_tracking_labels
from mmmot_ros.datasets.kitti.tracking import listed_lengths, sequence_names
from mmmot_ros.datasets.tables import read_rows
from mmmot_ros.errors import InputError, optional_import
from mmmot_ros.evaluation.ground_plane import FRONT_VIEW, score_snapshots, snapshot
from mmmot_ros.evaluation.metrics import Scores, score_sequences
from mmmot_ros.frame import Frame

_KNOWN = ("car", "van", "truck", "pedestrian", "person", "cyclist", "tram", "misc", "dontcare")


def score_kitti(
    root: Path, results: Path, numbers: Sequence[int] | None
) -> dict[str, dict[str, Scores]]:
    """Score the chosen sequences, or all that have a file in `results`."""
    names = sequence_names(root, numbers, [file.stem for file in results.glob("*.txt")])
    if not names:
        raise InputError(f"{results} holds no results such as 0000.txt")
    listed, lengths, shots = listed_lengths(root), {}, {}
    for name in names:
        rig = read_rig(root / "calib" / f"{name}.txt")
        truths, tracks = (
            read_tracking_labels(folder / f"{name}.txt", rig)
            for folder in (root / "label_02", results)
        )
        lengths[name] = listed.get(name, max([0, *truths, *tracks]) + 1)
        if max([0, *truths, *tracks]) >= lengths[name]:
            raise InputError(
                f"sequence {name} has {lengths[name]} frames, but its files go further"
            )
        shots[name] = [snapshot(Frame(0.0), truths[n], tracks[n]) for n in range(lengths[name])]
    return {
        "image boxes": score_images(root, results, lengths),
        "ground plane": score_snapshots(shots, FRONT_VIEW),
    }


def score_images(root: Path, results: Path, lengths: dict[str, int]) -> dict[str, Scores]:
    """Score by the official rules. trackeval reads one spelling only, so it gets tidy copies."""
    trackeval = optional_import("trackeval", "scoring")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "evaluate_tracking.seqmap.training").write_text(
            "".join(f"{name} empty 000000 {n:06d}\n" for name, n in lengths.items())
        )
        for source, copies in (
            (root / "label_02", folder / "label_02"),
            (results, folder / "ours"),
        ):
            copies.mkdir()
            for name in lengths:
                (copies / f"{name}.txt").write_text("".join(_tidy_lines(source / f"{name}.txt")))
        options = {
            "GT_FOLDER": scratch,
            "TRACKERS_FOLDER": scratch,
            "TRACKERS_TO_EVAL": ["ours"],
            "TRACKER_SUB_FOLDER": "",
            "PRINT_CONFIG": False,
        }
        dataset = trackeval.datasets.Kitti2DBox(options)
        raw = {name: dataset.get_raw_seq_data("ours", name) for name in lengths}
    return {
        label: score_sequences(
            {name: dataset.get_preprocessed_seq_data(data, label) for name, data in raw.items()}
        )
        for label in ("car", "pedestrian")
    }


def _tidy_lines(path: Path) -> Iterable[str]:
    for row in read_rows(path):
        if row.name(2) in _KNOWN:
            numbers = " ".join(map(str, row.numbers(3)))
            yield f"{row.whole(0)} {row.whole(1, -1)} {row.name(2)} {numbers}\n"
