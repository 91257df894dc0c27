"""`mmmot eval`."""

import argparse
import json
import math
from pathlib import Path

from mmmot_ros.cli.shared import config_from, printed_problems
from mmmot_ros.config import Config
from mmmot_ros.datasets.kitti.tracking import kitti_root
from mmmot_ros.datasets.mot.sequences import find_challenge
from mmmot_ros.datasets.nuscenes.tables import nuscenes_tables
from mmmot_ros.errors import InputError
from mmmot_ros.evaluation.challenge import score_challenge
from mmmot_ros.evaluation.ground_plane import labelled_view, recording_snapshots, score_snapshots
from mmmot_ros.evaluation.hidden import score_hidden
from mmmot_ros.evaluation.kitti import score_kitti
from mmmot_ros.evaluation.metrics import Scores
from mmmot_ros.evaluation.nuscenes import score_nuscenes

#: Scores by kind of measure, and by class.
Report = dict[str, dict[str, Scores]]


def run(options: argparse.Namespace) -> None:
    """Print the scores of one input's results."""
    config = config_from(options)
    for path in (options.input, options.results):
        if not path.exists():
            raise InputError(f"{path} does not exist")
    if clips := find_challenge(options.input, options.sequences, options.half):
        report = score_challenge(clips, options.results, options.sequences is not None)
    elif root := kitti_root(options.input):
        report = score_kitti(root, options.results, options.sequences)
    elif tables := nuscenes_tables(options.input):
        report = score_nuscenes(tables, options.results)
    else:
        report = score_recording(
            options.input, options.results, config, options.view, options.hidden
        )
    print(json.dumps(report, indent=1) if options.json else table(report))


def score_recording(
    path: Path, results: Path, config: Config, degrees: int | None = None, hidden: bool = False
) -> Report:
    """Score a recording within a half angle; by default, where it is labelled."""
    snapshots = list(recording_snapshots(path, results, config, printed_problems()))
    view = math.radians(degrees) if degrees else labelled_view(snapshots)
    scores = score_snapshots({"": snapshots}, view)
    if not scores:
        raise InputError(f"{path} has no labelled vehicle, pedestrian or cyclist within 50 m")
    title = "ground plane" + (f", ±{math.degrees(view):.0f}°" if view < math.pi else "")
    return {title: scores} | ({"F1": score_hidden(snapshots, view)} if hidden else {})


def table(report: Report) -> str:
    """Return scores as aligned text."""
    lines = []
    for measure, rows in report.items():
        lines.append(
            f"{measure:<20}" + "".join(f"{name:>9}" for name in next(iter(rows.values()), ()))
        )
        lines += [
            f"  {label:<18}" + "".join(f"{value:>9g}" for value in row.values())
            for label, row in rows.items()
        ]
    return "\n".join(lines)
