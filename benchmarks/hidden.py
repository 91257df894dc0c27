"""Hidden objects in 3D: on the validation recordings with screens, and on simulated drives."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from common import data_folder, header, row

from mmmot_ros import Config, Frame, Pipeline, Tracker
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.evaluation.ground_plane import (
    FRONT_VIEW,
    Hidden,
    Snapshot,
    score_snapshots,
    snapshot,
    snapshot_of,
)
from mmmot_ros.evaluation.hidden import kept_identities, score_hidden
from mmmot_ros.geometry.poses import invert
from mmmot_ros.messages.problems import Problems
from mmmot_ros.simulation.drive import simulate_drive
from mmmot_ros.simulation.screens import with_screens

CONFIG = Config(images="none", association="mahalanobis")
RECORDINGS = {"kitti_0001": FRONT_VIEW, "lyft": np.pi}
SEEDS = (101, 102, 103)
Labelled = Sequence[tuple[Frame, Truth]]


def drives() -> Iterator[tuple[str, float, list[Labelled]]]:
    """Yield each set's name, labelled half angle and drives."""
    for name, view in RECORDINGS.items():
        recording = open_dataset(
            data_folder() / "recordings" / name / "bag", CONFIG, Problems(print)
        )
        (sequence,) = recording.lengths
        steps = list(recording.steps(sequence))
        labels = recording.truths(sequence)
        frames = [step.frame for step in steps]
        truths = [labels[step.number] for step in steps]
        yield name, view, [list(zip(frames, truths, strict=True))]
        screened = (with_screens(frames, np.random.default_rng(seed), view) for seed in SEEDS[:2])
        yield f"{name}, screened", view, [list(zip(own, truths, strict=True)) for own in screened]
    yield "simulated", np.pi, [list(simulate_drive(np.random.default_rng(n), 100)) for n in SEEDS]


def tracked(drive: Labelled, tracker: Tracker, forecasts: str) -> tuple[list[Snapshot], float]:
    """Track a drive, adding the `confirmed` or `all` forecasts as hidden. Also returns the time."""
    shots, seconds = [], 0.0
    for frame, truth in drive:
        start, moving = time.process_time(), frame.pose is None
        tracks = tracker.update(
            frame.detections, frame.stamp, frame.to_world, moving=moving, points=frame.points
        )
        seconds += time.process_time() - start
        shot = snapshot_of(frame, truth, tracks)
        if forecasts:
            table = tracker.table[~np.isin(tracker.table["id"], tracks.ids)]
            table = table[(table["misses"] > 0) & ((table["confirmed"] > 0) | (forecasts == "all"))]
            hidden = Hidden(tracker.classes.names[table["label"]], table["mean"][:, None, :3])
            local = hidden.moved(invert(frame.to_world))
            shot = replace(
                shot, hidden=snapshot(replace(frame, points=None), truth, truth, local).hidden
            )
        shots.append(shot)
    return shots, seconds


def main() -> None:
    """Print the table."""
    pipeline = Pipeline(CONFIG)
    header(
        "Data",
        "Hidden F1, Top-1",
        "Top-5",
        "Every forecast",
        "Every confirmed one",
        "Identities kept",
        "Vehicle HOTA",
        "Without `occlusion`",
        "Added time, %",
    )
    for name, view, own in drives():
        start = time.perf_counter()
        own = [
            [
                (replace(f, detections=pipeline.detect(replace(f, cameras=()))[0]), t)
                for f, t in drive
            ]
            for drive in own
        ]
        detecting = time.perf_counter() - start
        f1 = {}
        hota = {}
        seconds = {}
        kept = (0, 0)
        for forecasts in ("", "all", "confirmed"):
            config = CONFIG.updated({"occlusion": not forecasts})
            runs, times = zip(
                *(tracked(d, Tracker(config, pipeline.tracker.profile), forecasts) for d in own),
                strict=True,
            )
            f1[forecasts] = score_hidden((shot for run in runs for shot in run), view)["occluded"]
            hota[forecasts] = score_snapshots(dict(enumerate(runs)), view)["vehicle"]["HOTA"]
            seconds[forecasts] = sum(times)
            if not forecasts:
                period = own[0][1][0].stamp - own[0][0][0].stamp
                kept = np.sum([kept_identities(run, period) for run in runs], axis=0)
        row(
            name,
            f1[""]["Top-1"],
            f1[""]["Top-5"],
            f1["all"]["Top-1"],
            f1["confirmed"]["Top-1"],
            f"{kept[0]} of {kept[1]}",
            hota[""],
            hota["all"],
            100 * (seconds[""] - seconds["all"]) / (detecting + seconds["all"]),
        )


if __name__ == "__main__":
    main()
