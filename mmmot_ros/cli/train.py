"""`mmmot train`."""

import argparse

from mmmot_ros.cli.shared import config_from, printed_problems
from mmmot_ros.datasets.labelled import labelled_cutouts, labelled_drives
from mmmot_ros.training import detector, fusion
from mmmot_ros.weights import Device


def run(options: argparse.Namespace) -> None:
    """Train one model."""
    config, problems = config_from(options), printed_problems()
    if options.part == "detector":
        config = config.updated({"images": "none"})
    drives = (
        d
        for path in options.inputs
        for d in labelled_drives(path, options.sequences, config, problems)
    )
    if options.part == "detector":
        cutouts = (cutout for path in options.inputs for cutout in labelled_cutouts(path))
        steps = options.steps or detector.STEPS
        losses = detector.train_detector(
            drives if options.inputs else None,
            cutouts,
            options.out,
            Device(config.device, config.threads),
            steps,
            options.seed,
            options.start,
        )
    else:
        losses = fusion.train_fusion(
            drives, options.out, config, options.steps or fusion.STEPS, options.seed, options.start
        )
    print(f"wrote {options.out}; last losses: {losses}")
