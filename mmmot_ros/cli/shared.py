"""What the commands share: settings, inputs, the pipeline, and a way to warn."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from mmmot_ros.config import Config
from mmmot_ros.datasets.dataset import Dataset
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.errors import ConfigError
from mmmot_ros.messages.problems import Problems
from mmmot_ros.pipeline import Pipeline


def config_from(options: argparse.Namespace) -> Config:
    """Return the defaults, changed by --config and then by --set."""
    config = Config.load(options.config) if options.config else Config()
    if options.profile:
        config = config.updated({"profile": options.profile})
    for assignment in options.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ConfigError(f"--set needs NAME=VALUE, not {assignment!r}")
        config = config.updated({name.strip().removesuffix(":"): value})
    return config


def printed_problems() -> Problems:
    """Return a collector whose warnings appear above the progress bar."""
    return Problems(lambda text: tqdm.write(f"warning: {text}", file=sys.stderr))


def open_input(
    path: Path, options: argparse.Namespace, config: Config, problems: Problems
) -> Dataset:
    """Open one input as the options say."""
    return open_dataset(
        path,
        config,
        problems,
        options.sequences,
        options.detections,
        options.poses,
        options.camera_detections,
        options.half,
    )


def pipeline_for(datasets: Sequence[Dataset], config: Config) -> Pipeline:
    """Return a pipeline, which loads the networks only if some input needs them."""
    supplied = all(dataset.has_detections for dataset in datasets)
    return Pipeline(config.updated({"detector": "external"}) if supplied else config)
