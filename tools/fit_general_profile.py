"""Make mmmot_ros/models/general.yaml from the training parts of KITTI tracking and MOT17.

usage: fit_general_profile.py DATA_FOLDER [boxes] [cameras] [images] [hiding]

The noise is set wider than that of the two detectors, and their scores are calibrated first. What
is learned is therefore how a track of true probabilities turns out, at 2 to 10 Hz, with and
without odometry. Inputs that depend on the frame or the scene are left out.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from mmmot_ros import Config, Detections, ImageDetections, Pipeline
from mmmot_ros.cli.fit import read_examples
from mmmot_ros.cli.shared import printed_problems
from mmmot_ros.datasets.kitti.tracking import KittiTracking
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.datasets.mot.sequences import find_challenge
from mmmot_ros.files import SHIPPED
from mmmot_ros.fitting.examples import Example
from mmmot_ros.fitting.images.films import Film, read_films
from mmmot_ros.fitting.images.hiding import fit_hiding
from mmmot_ros.fitting.images.profile import fit_models
from mmmot_ros.fitting.profile import fit_cameras, fit_classes, fit_judgement
from mmmot_ros.tracking.observations import logit_of
from mmmot_ros.tracking.profile import Network, Profile

TRAINING = (0, 2, 3, 4, 5, 7, 9, 11, 17, 20)
CONFIG = Config(detector="external", self_calibration=False)
UNUSED = ("log_range", "bottom", "log_speed", "company")

# Errors along, across and up, and in yaw and velocity; acceleration along, across and in yaw;
# initial rates along, across and in yaw.
CLASSES = {
    "car": ((0.36, 0.2, 0.16, 0.12, 0.9), (1.8, 1.3, 0.2), (11, 5, 0.25)),
    "truck": ((0.7, 0.25, 0.22, 0.12, 1.0), (1.5, 1.1, 0.15), (11, 5, 0.2)),
    "bus": ((0.9, 0.28, 0.22, 0.1, 1.0), (1.5, 1.1, 0.15), (11, 5, 0.2)),
    "trailer": ((1.0, 0.3, 0.25, 0.1, 1.0), (1.5, 1.1, 0.15), (11, 5, 0.2)),
    "motorcycle": ((0.22, 0.16, 0.13, 0.3, 1.0), (1.8, 1.5, 0.4), (10, 5, 0.4)),
    "cyclist": ((0.18, 0.14, 0.12, 0.25, 0.7), (1.0, 1.0, 0.4), (4.5, 2.5, 0.4)),
    "pedestrian": ((0.13, 0.13, 0.11, 0.6, 0.5), (0.7, 0.7, 0.6), (1.6, 1.4, 0.5)),
    "unknown": ((0.3, 0.3, 0.2, 0.8, 1.0), (1.5, 1.5, 0.5), (7, 7, 0.4)),
}
IMAGE_NOISE = {
    "bias": (0, 0, 0, 0),
    "error": (0.034, 0.042, 0.075, 0.14),
    "error_slope": (0.35, 0.35, 0.35, 0.35),
    "error_when_covered": (2, 2, 2, 2),
    "drift": (0.07, 0.07, 0.045, 0.18),
    "acceleration": (0.11, 0.04, 0.014),
    "initial_rate": (0.6, 0.15, 0.08),
}


def starting_profile(general: Profile) -> Profile:
    """Return the noise of CLASSES, with models that believe a track as much as its detections."""
    classes = {}
    for label, (errors, (ahead, aside, turn), (forward, sideways, spin)) in CLASSES.items():
        along, across, up, yaw, speed = errors
        entry = {
            "calibration": (1, 0),
            "bias": (0,) * 6,
            "error": (along, across, up, 1.5 * along, across, up, yaw, speed, speed),
            "error_slope": (0.1,) * 9,
            "size_correlation": (0, 0, 0),
            "acceleration": (ahead, aside, 0.15, turn),
            "drift": (0.08, 0.07, 0.1, 0.03, 0.015, 0.015, 0.02),
            "initial_rate": (forward, sideways, 0.3, spin),
            "spread": (1, 1),
        }
        classes[label] = {name: np.array(values, float) for name, values in entry.items()}
    limits = np.array([[-9.0, 9.0]])
    weights = np.array([[1.0], [9.0]])
    output = np.array([1.0, -9.0])
    believing = Network(("mean_logit",), limits, weights, output)
    return replace(
        general,
        classes=classes,
        vehicle_existence=believing,
        existence=believing,
        hindsight=believing,
    )


def calibrated(example: Example, profile: Profile) -> Example:
    """Return an example whose scores are probabilities of being right."""
    frames = []
    for frame, found in zip(example.frames, example.detections, strict=True):
        logits = [
            profile.of(label)["calibration"] @ (logit_of(score), 1)
            for label, score in zip(found.labels, found.scores, strict=True)
        ]
        frames.append(
            replace(frame, detections=Detections(found.boxes, expit(logits), found.labels))
        )
    return Example(frames, example.truths)


def degraded(example: Example) -> Example:
    """Return an example with a poorer and less confident camera detector."""
    rng, frames = np.random.default_rng(0), []
    for frame in example.frames:
        (camera,) = frame.cameras
        found = camera.detections
        assert found is not None
        sides = np.tile(found.boxes[:, 2:] - found.boxes[:, :2], 2)
        boxes = found.boxes + sides * rng.normal(0, 0.025, sides.shape)
        scores = found.scores * rng.uniform(0.4, 0.95, len(found))
        kept = rng.random(len(found)) < 0.8
        found = ImageDetections(boxes[kept], scores[kept], np.array(found.labels)[kept])
        frames.append(replace(frame, cameras=(replace(camera, detections=found),)))
    return Example(frames, example.truths)


def kitti_examples(folder: Path, start: Profile) -> Iterator[Example]:
    """Yield the training sequences with each 3D detector's calibrated boxes, and RRC's."""
    for detector in ("pointrcnn", "pvrcnn"):
        files = folder / detector, folder / "poses", printed_problems(), folder / "rrc"
        dataset = KittiTracking(folder / "training", TRAINING, *files)
        own = list(read_examples(dataset, Pipeline(CONFIG)))
        fitted = replace(start, classes={**start.classes, **fit_classes(own, start)})
        yield from (calibrated(example, fitted) for example in own)


def fit_boxes(data: Path, general: Profile) -> Profile:
    """Fit the models that need 3D boxes alone."""
    start, examples = starting_profile(general), []
    for example in map(Example.without_cameras, kitti_examples(data / "kitti_tracking", start)):
        examples += [example, example.thinned(2).without_poses(), example.thinned(5)]
    # The spread of covariances stays at 1: an unknown detector may be noisier than these.
    return replace(fit_judgement(examples, CONFIG, start, UNUSED), classes=start.classes)


def fit_witnesses(data: Path, general: Profile) -> Profile:
    """Fit the models of tracks in a camera detector's view."""
    examples = []
    for example in kitti_examples(data / "kitti_tracking", general):
        examples += [example, degraded(example).thinned(2)]
    return fit_cameras(examples, CONFIG, general)


def unfamiliar(film: Film) -> Film:
    """Return a film as if its detector had not trained on it: worse where people are hidden."""
    rng, cameras, wander = np.random.default_rng(0), [], {}
    for n, (found, truth) in enumerate(zip(film.detections, film.truths, strict=True)):
        boxes, scores = found.boxes.copy(), found.scores.copy()
        for row in np.flatnonzero(film.matches[n] >= 0):
            person = truth.ids[film.matches[n][row]]
            hidden = 1 - truth.visibility[film.matches[n][row]]
            earlier = wander.get(person, rng.normal(size=5))
            noise = wander[person] = 0.9 * earlier + 0.44 * rng.normal(size=5)
            sides = np.tile(boxes[row, 2:] - boxes[row, :2], 2) * (1, 0.5, 1, 0.7)
            boxes[row] += sides * (0.02 + 0.06 * hidden**2) * (noise[:4] + 0.4 * rng.normal(size=4))
            scores[row] = expit(logit_of(scores[row]) - hidden**3 * (2.5 + 1.5 * noise[4]) - 0.1)
        found = ImageDetections(boxes, scores, found.labels)
        cameras.append(replace(film.cameras[n], detections=found))
    return Film(film.stamps, cameras, film.truths)


def training_films(data: Path) -> list[Film]:
    """Return the first halves of MOT17, with several detectors and rates."""
    root = data / "MOT17"
    config = CONFIG.updated({"images": "none"})
    films = []
    clips = find_challenge(root, None, "first")
    sharp, plain = (
        read_films(
            Challenge(clips, files, root / "camera_motion", config, printed_problems()), config
        )
        for files in (root / "yolox", None)
    )
    for yolox, frcnn in zip(sharp, plain, strict=True):
        worse = unfamiliar(yolox)
        films += [
            yolox,
            worse.without_warps(),
            worse.thinned(3),
            frcnn,
            frcnn.without_warps(),
            frcnn.thinned(5),
        ]
    return films


def fit_films(data: Path, general: Profile) -> Profile:
    """Fit the models of matching and existence in images."""
    noise = {name: np.array(values, float) for name, values in IMAGE_NOISE.items()}
    return fit_models(training_films(data), CONFIG, replace(general, image_noise=noise))


def fit_hidden(data: Path, general: Profile) -> Profile:
    """Fit the models of tracks that are hidden in images."""
    return fit_hiding(training_films(data), CONFIG, general)


PARTS = {"boxes": fit_boxes, "cameras": fit_witnesses, "images": fit_films, "hiding": fit_hidden}

if __name__ == "__main__":
    profile = Profile.load()
    for part in sys.argv[2:] or PARTS:
        profile = PARTS[part](Path(sys.argv[1]), profile)
    profile.save(SHIPPED / "general.yaml")
