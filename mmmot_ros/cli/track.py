"""`mmmot track`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mmmot_ros.cli.shared import config_from, open_input, pipeline_for, printed_problems
from mmmot_ros.cli.tracking import check_sources, track_into
from mmmot_ros.errors import InputError


def run(options: argparse.Namespace) -> None:
    """Track each input into its own results."""
    config, problems = config_from(options), printed_problems()
    datasets = [open_input(path, options, config, problems) for path in options.inputs]
    folders = (
        [options.out / name for name in _folder_names(options.inputs)]
        if len(datasets) > 1
        else [options.out]
    )
    for dataset, folder in zip(datasets, folders, strict=True):
        check_sources(dataset, folder)
    pipeline = pipeline_for(datasets, config)
    for dataset, folder in zip(datasets, folders, strict=True):
        written = track_into(folder, dataset, pipeline, options)
        names = ", ".join(written) if len(written) < 5 else f"{len(written)} files"
        print(f"wrote {names} to {folder}")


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
