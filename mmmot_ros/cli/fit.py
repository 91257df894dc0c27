"""`mmmot fit`."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

from tqdm import tqdm

from mmmot_ros.cli.shared import config_from, open_input, pipeline_for, printed_problems
from mmmot_ros.datasets.dataset import Dataset
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.errors import InputError
from mmmot_ros.fitting.examples import Example
from mmmot_ros.fitting.images.films import read_films
from mmmot_ros.fitting.images.profile import fit_images
from mmmot_ros.fitting.profile import fit_profile
from mmmot_ros.pipeline import Pipeline


def run(options: argparse.Namespace) -> None:
    """Fit a profile, starting from the general one or from --profile."""
    config, problems = config_from(options), printed_problems()
    datasets = [open_input(path, options, config, problems) for path in options.inputs]
    pipeline = pipeline_for(datasets, config)
    prior = pipeline.tracker.profile
    if challenges := [dataset for dataset in datasets if isinstance(dataset, Challenge)]:
        if len(challenges) < len(datasets):
            raise InputError("fit MOTChallenge folders apart from 3D data")
        films = [film for own in challenges for film in read_films(own, config)]
        fit_images(films, config, prior).save(options.out)
        print(f"wrote {options.out}, fitted for tracking in images")
        return
    examples = [example for dataset in datasets for example in read_examples(dataset, pipeline)]
    profile = fit_profile(examples, config, prior)
    profile.save(options.out)
    fitted = [
        label
        for label, entry in profile.classes.items()
        if entry["error"] is not prior.of(label)["error"]
    ]
    print(f"wrote {options.out}, fitted for: {', '.join(fitted)}")
    if (
        profile.existence is prior.existence
        and profile.vehicle_existence is prior.vehicle_existence
    ):
        print("there were too few wrong tracks to learn from, so the existence model is unchanged")


def read_examples(dataset: Dataset, pipeline: Pipeline) -> Iterator[Example]:
    """Yield each sequence with its labels and its detections, its own or the built-in ones."""
    for name in tqdm(dataset.lengths, "reading", unit="sequence"):
        truths = dataset.truths(name)
        frames = {
            number: replace(
                frame,
                points=None,
                intensities=None,
                cameras=tuple(
                    replace(camera, image=None)
                    for camera in frame.cameras
                    if camera.detections is not None
                ),
                detections=pipeline.detect(frame)[0],
            )
            for number, frame, _ in dataset.steps(name)
        }
        if frames:
            yield Example(list(frames.values()), [truths[number] for number in frames])
