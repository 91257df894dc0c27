"""Score MOTChallenge results by its own rules, and by Top-k F1."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.mot.boxes import Labelled, read_boxes, read_labelled
from mmmot_ros.datasets.mot.challenge import HYPOTHESES
from mmmot_ros.datasets.mot.sequences import Clip
from mmmot_ros.errors import InputError
from mmmot_ros.evaluation.metrics import Comparison, Scores, score_sequences, sequence_data
from mmmot_ros.evaluation.top_k import TopK
from mmmot_ros.geometry.rectangles import rectangle_ious

_MIN_OVERLAP = 0.5


def assigned(overlaps: Array) -> tuple[Array, Array]:
    """Return the rows and columns of the best one-to-one matches that overlap enough."""
    overlaps = np.where(overlaps >= _MIN_OVERLAP - 1e-12, overlaps, 0)
    rows, columns = linear_sum_assignment(-overlaps)
    kept = overlaps[rows, columns] > 0
    return rows[kept], columns[kept]


def _undistracted(truth: Labelled, overlaps: Array) -> Array:
    rows, columns = assigned(overlaps)
    return np.delete(np.arange(overlaps.shape[1]), columns[truth.distracting[rows]])


def compare(truth: Labelled, ids: Array, boxes: Array) -> Comparison:
    """Return one frame's scored labels and results, with their overlaps."""
    overlaps = rectangle_ious(truth.boxes, boxes)
    kept = _undistracted(truth, overlaps)
    return truth.ids[truth.scored], ids[kept], overlaps[truth.scored][:, kept]


def count_sets(tally: TopK, truth: Labelled, ids: Array, boxes: Array) -> None:
    """Count one frame. The boxes of one identity are its hypotheses, best first."""
    known, sets = np.unique(ids, return_inverse=True)
    order = np.argsort(sets, kind="stable")
    ranks = np.empty(len(ids), int)
    ranks[order] = np.arange(len(ids)) - np.searchsorted(sets[order], sets[order])
    overlaps = np.zeros((len(truth.ids), len(known), ranks.max(initial=0) + 1))
    overlaps[:, sets, ranks] = rectangle_ious(truth.boxes, boxes)
    for k in tally.sizes:
        best = overlaps[..., :k].max(2)
        best = best[truth.scored][:, _undistracted(truth, best)]
        tally.add(k, truth.occluded[truth.scored], assigned(best)[0], best.shape[1])


def score_challenge(
    clips: Sequence[Clip], results: Path, all_needed: bool = False
) -> dict[str, dict[str, Scores]]:
    """Score the sequences that have a file in `results`, or else the one whose file it is."""
    if results.is_file():
        clips = [clip for clip in clips if len(clips) == 1 or clip.name == results.stem]
    files = {c.name: results if results.is_file() else results / f"{c.name}.txt" for c in clips}
    clips = [clip for clip in clips if all_needed or files[clip.name].exists()]
    if not clips:
        raise InputError(f"{results} holds no results named after these sequences")
    data, tally = {}, TopK()
    for clip in clips:
        file = files[clip.name]
        truths = read_labelled(clip.folder, clip.length)
        tracks = sets = read_boxes(file, clip.length)
        if (file.parent / HYPOTHESES / file.name).exists():
            sets = read_boxes(file.parent / HYPOTHESES / file.name, clip.length, unique=False)
        data[clip.name] = sequence_data(
            [compare(truths[n], *_split(tracks, n)) for n in clip.frames]
        )
        for n in clip.frames:
            count_sets(tally, truths[n], *_split(sets, n))
    return {"image boxes": {"pedestrian": score_sequences(data)}, "F1": tally.scores()}


def _split(frames: Mapping[int, Array], number: int) -> tuple[Array, Array]:
    return frames[number][:, 0].astype(np.int64), frames[number][:, 1:5]
