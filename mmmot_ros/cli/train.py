"""`mmmot train`."""

import argparse
from collections.abc import Iterator

from mmmot_ros.cli.shared import config_from, printed_problems
from mmmot_ros.datasets.labelled import Drive, labelled_cutouts, labelled_drives
from mmmot_ros.detection.detector import Detector
from mmmot_ros.networks.device import Device
from mmmot_ros.training import detector, fusion
from mmmot_ros.training.teacher import with_doubts


def run(options: argparse.Namespace) -> None:
    """Train one model."""
    config, problems = config_from(options).updated({"onnx": ""}), printed_problems()
    if options.part == "detector":
        config = config.updated({"images": "none"})

    teacher = options.teacher and Detector(config.updated({"detector_model": options.teacher}))

    def drives() -> Iterator[Drive]:
        for path in options.inputs:
            for drive in labelled_drives(path, options.sequences, config, problems):
                yield with_doubts(drive, teacher) if teacher else drive

    if options.part == "detector":
        losses = detector.train_detector(
            drives() if options.inputs else None,
            (cutout for path in options.inputs for cutout in labelled_cutouts(path)),
            options.out,
            Device(config),
            options.steps or detector.STEPS,
            options.seed,
            options.start,
        )
    else:
        steps = options.steps or fusion.STEPS
        losses = fusion.train_fusion(
            drives, (), options.out, config, steps, options.seed, options.start
        )
    print(f"wrote {options.out}; last losses: {losses}")
