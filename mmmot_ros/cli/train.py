"""`mmmot train`."""

import argparse
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from mmmot_ros.association.model import AssociationModel
from mmmot_ros.cli.shared import config_from, printed_problems
from mmmot_ros.config import Config
from mmmot_ros.datasets.labelled import Drive, labelled_cutouts, labelled_drives
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.datasets.mot.sequences import find_challenge
from mmmot_ros.detection.detector import Detector
from mmmot_ros.errors import ConfigError
from mmmot_ros.networks.device import Device
from mmmot_ros.perception import Perception
from mmmot_ros.training.cues import appearance
from mmmot_ros.training.cues import train as association
from mmmot_ros.training.cues.imagined import ImaginedDetector
from mmmot_ros.training.cues.lessons import Lesson, challenge_lesson, drive_lesson
from mmmot_ros.training.detector import train as detector
from mmmot_ros.training.detector.teacher import with_doubts
from mmmot_ros.training.fusion import train as fusion
from mmmot_ros.training.images import pretrained_images
from mmmot_ros.training.pictures import Picture, challenge_pictures, pictures_of
from mmmot_ros.viewing.viewer import Viewer


class _Inputs:
    """The labelled data, in each form that some training takes."""

    def __init__(self, options: argparse.Namespace, config: Config) -> None:
        self._options = options
        self._config = config
        self._problems = printed_problems()
        self._teacher = options.teacher and Detector(
            config.updated({"detector_model": options.teacher})
        )
        filmed = [path for path in options.inputs if find_challenge(path, None, None)]
        self._paths = [path for path in options.inputs if path not in filmed]
        self._challenges = [
            Challenge(find_challenge(path, None, options.half), None, None, config, self._problems)
            for path in filmed
        ]

    def drives(self) -> Iterator[Drive]:
        for path in self._paths:
            for drive in labelled_drives(
                path, self._options.sequences, self._config, self._problems
            ):
                yield with_doubts(drive, self._teacher) if self._teacher else drive

    def films(self) -> Iterator[Iterable[Picture]]:
        return (challenge_pictures(own, name) for own in self._challenges for name in own.clips)

    def lessons(self) -> Iterator[Lesson]:
        viewer = Viewer(self._config.camera_motion)
        perception = Perception(self._config.updated({"association": "mahalanobis"}))
        rng = np.random.default_rng(self._options.seed)
        for own in self._challenges:
            for name in own.clips:
                yield challenge_lesson(own, name, viewer)
                yield challenge_lesson(own, name, viewer, ImaginedDetector(rng))
        yield from (drive_lesson(drive, perception) for drive in self.drives())


def run(options: argparse.Namespace) -> None:
    """Train one model."""
    part, out, seed, start = options.part, options.out, options.seed, options.start
    config = config_from(options).updated({"onnx": ""})
    for name in set(options.without) - set(association.PARTS.get(part, ())):
        known = ", ".join(association.PARTS.get(part, ())) or "nothing"
        raise ConfigError(f"{part} can be trained without {known}, but not without {name}")
    inputs = _Inputs(options, config.updated({"images": "none"}) if part == "detector" else config)
    if part == "detector":
        drives = inputs.drives() if options.inputs else None
        cutouts = (cutout for path in options.inputs for cutout in labelled_cutouts(path))
        steps = options.steps or detector.STEPS
        losses = detector.train_detector(
            drives,
            cutouts,
            out,
            Device(config),
            steps,
            seed,
            start,
            options.batch or detector.BATCH,
        )
    elif part == "fusion":
        steps = options.steps or fusion.STEPS
        losses = fusion.train_fusion(inputs.drives, inputs.films(), out, config, steps, seed, start)
    else:
        losses = _train_association(options, config, inputs)
    print(f"wrote {out}; last losses: {losses}")


def _train_association(
    options: argparse.Namespace, config: Config, inputs: _Inputs
) -> dict[str, float]:
    rng, part = np.random.default_rng(options.seed), options.part
    torch.manual_seed(options.seed)
    if part != "appearance":
        model = AssociationModel.load(options.start or "")
        steps = options.steps or association.STEPS
        model.without[part] = tuple(options.without)
        losses = association.train_cue(
            rng, model, inputs.lessons, config.updated({"association": part}), steps
        )
    else:
        # The cues read the backbone's features, so those that were trained on the old ones go.
        if options.start:
            model = AssociationModel(AssociationModel.load(options.start).networks)
        else:
            model = AssociationModel()
            model.networks.appearance.backbone = pretrained_images(blocks=4)
        sequences = [*inputs.films(), *map(pictures_of, inputs.drives())]
        steps = options.steps or appearance.STEPS
        losses = {
            part: appearance.train_appearance(rng, model.networks, sequences, Device(config), steps)
        }
    model.save(options.out)
    return losses
