"""`mmmot track`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mmmot_ros.cli.fleet import track_all
from mmmot_ros.cli.shared import config_from, open_input, pipeline_for, printed_problems
from mmmot_ros.cli.tracking import Tracking, check_sources
from mmmot_ros.errors import InputError


def run(options: argparse.Namespace) -> None:
    """Track each input into its own results."""
    config = config_from(options)
    inputs = options.inputs
    out = options.out
    if len(inputs) > 1:
        track_all([out / name for name in _folder_names(inputs)], options, config)
    elif options.jobs or options.cluster:
        track_all([out], options, config)
    else:
        dataset = open_input(inputs[0], options, config, printed_problems())
        check_sources(dataset, out)
        pipeline = pipeline_for([dataset], config)
        written = Tracking(dataset, pipeline, options.offline, options.video).replace_results(out)
        names = ", ".join(written) if len(written) < 5 else f"{len(written)} files"
        print(f"wrote {names} to {out}")


def _folder_names(paths: Sequence[Path]) -> list[str]:
    """Name each input by the end of its path, as briefly as tells them all apart."""
    parts = [
        path.resolve().with_suffix("" if path.is_file() else path.resolve().suffix).parts[1:]
        for path in paths
    ]
    if all(own[-1] == "bag" for own in parts):
        parts = [own[:-1] for own in parts]
    for length in range(1, max(map(len, parts)) + 1):
        names = ["_".join(own[-length:]) for own in parts]
        if len(set(names)) == len(names):
            return names
    raise InputError("the same input is named twice")
