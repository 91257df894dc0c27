"""HOTA, CLEAR and identity scores, as trackeval computes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import optional_import

#: One frame: the labels' identities, the tracks' identities, and their similarities in 0..1.
Comparison = tuple[Array, Array, Array]
Scores = dict[str, float]


def sequence_data(frames: Sequence[Comparison]) -> dict[str, Any]:
    """Return one sequence in trackeval's form."""
    data: dict[str, Any] = {
        "num_timesteps": len(frames),
        "similarity_scores": [frame[2] for frame in frames],
    }
    for side, name in enumerate(("gt", "tracker")):
        known = np.unique(np.concatenate([np.zeros(0, int), *(frame[side] for frame in frames)]))
        data[f"{name}_ids"] = [np.searchsorted(known, frame[side]) for frame in frames]
        data[f"num_{name}_ids"] = len(known)
        data[f"num_{name}_dets"] = sum(len(frame[side]) for frame in frames)
    return data


def _ghosts(data: dict[str, Any]) -> int:
    """Count the tracks that have most of their boxes on no label, by CLEAR's threshold."""
    lead = np.zeros(data["num_tracker_ids"])
    for ids, similarities in zip(data["tracker_ids"], data["similarity_scores"], strict=True):
        np.add.at(lead, ids, np.where(similarities.max(0, initial=0) >= 0.5, -1, 1))
    return int((lead > 0).sum())


def score_sequences(sequences: Mapping[str, dict[str, Any]]) -> Scores:
    """Return the combined scores of sequences in trackeval's form. Ratios are in percent."""
    metrics = optional_import("trackeval.metrics", "scoring")
    quiet = {"PRINT_CONFIG": False}
    results: dict[str, Any] = {}
    for metric in (metrics.HOTA(), metrics.CLEAR(dict(quiet)), metrics.Identity(dict(quiet))):
        results |= metric.combine_sequences(
            {name: metric.eval_sequence(data) for name, data in sequences.items()}
        )
    ratios = {
        name: round(100 * float(np.mean(results[name])), 2)
        for name in ("HOTA", "DetA", "AssA", "LocA", "MOTA", "IDF1")
    }
    counts = {
        "switches": results["IDSW"],
        "false": results["CLR_FP"],
        "missed": results["CLR_FN"],
        "labels": results["CLR_TP"] + results["CLR_FN"],
        "ghosts": sum(map(_ghosts, sequences.values())),
    }
    return ratios | {name: int(count) for name, count in counts.items()}
