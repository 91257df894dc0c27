"""`mmmot demo`."""

import argparse
import json

import numpy as np
from tqdm import tqdm

from mmmot_ros.cli.eval import score_recording, table
from mmmot_ros.cli.shared import config_from, printed_problems
from mmmot_ros.cli.tracking import Tracking
from mmmot_ros.datasets.recordings import Recording
from mmmot_ros.errors import InputError, optional_import
from mmmot_ros.files import staging
from mmmot_ros.pipeline import Pipeline
from mmmot_ros.simulation.drive import DEMO_FRAMES, DEMO_SEED, record_drive, simulate_drive


def run(options: argparse.Namespace) -> None:
    """Simulate a drive, track its bag, and score the tracks."""
    config = config_from(options)
    frames = options.frames or DEMO_FRAMES
    for library in ("open3d", "av", "trackeval"):
        optional_import(library, "the demo")
    recorded = any((options.out / name).exists() for name in ("bag", "labels.csv"))
    if recorded and not (options.out / "scores.json").exists():
        raise InputError(
            f"{options.out} holds a recording that is no earlier demo; choose another --out"
        )
    with staging(options.out) as folder:
        drive = simulate_drive(np.random.default_rng(DEMO_SEED), frames)
        record_drive(folder, tqdm(drive, "simulating", frames, unit="frame"))
        recording = Recording(folder, config, printed_problems())
        Tracking(recording, Pipeline(config), offline=False, video=True).write(folder)
        report = score_recording(folder, folder, config, degrees=180)
        (folder / "scores.json").write_text(json.dumps(report, indent=1), "utf-8")
    print(table(report))
    print(f"wrote the bag, tracks and scores to {options.out}; watch tracks.mp4 there")
