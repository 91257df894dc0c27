"""Fit a whole profile: noise, then the models of existence, then the spread of covariances."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.fitting.classifier import MIN_ERRORS, fit_network
from mmmot_ros.fitting.examples import Example
from mmmot_ros.fitting.runs import Run, run_offline, run_tracker
from mmmot_ros.fitting.statistics import MIN_MATCHES, fit_class
from mmmot_ros.objects import our_label
from mmmot_ros.tracking.inputs import (
    CAMERA_HINDSIGHT_INPUTS,
    CAMERA_INPUTS,
    HINDSIGHT_INPUTS,
    INPUTS,
)
from mmmot_ros.tracking.profile import Network, Profile
from mmmot_ros.tracking.records import VX, X

_ROUNDS = 2  # existence sways matching, which changes what the model is asked
_BALANCE = 0.25  # how far people are weighed up against the more common vehicles
_COVERAGE, _CHI_SQUARED = 0.94, 5.991  # the share to hold, and the 95% ellipse


def fit_profile(examples: Sequence[Example], config: Config, prior: Profile) -> Profile:
    """Return a profile for the examples' detector. Where they say too little, `prior` stays."""
    profile = replace(prior, classes={**prior.classes, **fit_classes(examples, prior)})
    profile = fit_judgement([example.without_cameras() for example in examples], config, profile)
    named = {
        our_label(str(label))
        for example in examples
        for frame in example.frames
        for camera in frame.cameras
        for label in (camera.detections.labels if camera.detections else ())
    }
    if not named:
        return profile
    return fit_cameras(examples, config, replace(profile, camera_labels=tuple(sorted(named))))


def fit_classes(examples: Sequence[Example], prior: Profile) -> dict[str, Mapping[str, Array]]:
    """Return the entry of every class with enough matches."""
    found = sorted(
        {str(label) for example in examples for label in np.unique(example.found.labels)}
    )
    classes = {
        our_label(label): entry
        for label in found
        if (entry := fit_class(examples, label, prior.of(label)))
    }
    if not classes:
        raise InputError(
            f"no class has {MIN_MATCHES} detections that match a label (the detections are: "
            f"{', '.join(found) or 'none'}); check that they belong to these sequences"
        )
    return dict(classes)


def fit_judgement(
    examples: Sequence[Example], config: Config, profile: Profile, unused: Sequence[str] = ()
) -> Profile:
    """Return a profile with its models of existence and the covariances' spread fitted anew."""
    for _ in range(_ROUNDS):
        values, right = _outcomes(
            examples, [run_tracker(example, config, profile) for example in examples]
        )
        of_vehicles, of_others = _fit_existence(values, right, INPUTS, unused)
        profile = replace(
            profile,
            vehicle_existence=of_vehicles or profile.vehicle_existence,
            existence=of_others or profile.existence,
        )
    runs = [run_tracker(example, config, profile) for example in examples]
    classes = {
        label: {**entry, "spread": _spread(examples, runs, label, config, entry["spread"])}
        for label, entry in profile.classes.items()
    }
    values, right = _outcomes(
        examples, [run_offline(example, config, profile) for example in examples]
    )
    return replace(
        profile,
        classes=classes,
        hindsight=_fit(values, right, HINDSIGHT_INPUTS, unused) or profile.hindsight,
    )


def fit_cameras(examples: Sequence[Example], config: Config, profile: Profile) -> Profile:
    """Return a profile with its models of tracks in a camera detector's view fitted anew.

    They know the 3D detector only by the other models' verdict, and so suit any profile.
    """
    unused = [name for name in INPUTS if name not in ("vehicle", "missed", "log_spread")]
    for _ in range(_ROUNDS):
        runs = [run_tracker(example, config, profile) for example in examples]
        values, right = _outcomes(examples, runs, in_view=True)
        of_vehicles, of_others = _fit_existence(values, right, CAMERA_INPUTS, unused)
        profile = replace(
            profile,
            camera_vehicle_existence=of_vehicles or profile.camera_vehicle_existence,
            camera_existence=of_others or profile.camera_existence,
        )
    runs = [run_offline(example, config, profile) for example in examples]
    hindsight = _fit(*_outcomes(examples, runs, in_view=True), CAMERA_HINDSIGHT_INPUTS, unused)
    return replace(profile, camera_hindsight=hindsight or profile.camera_hindsight)


def _fit_existence(
    values: Array, right: Array, names: Sequence[str], unused: Sequence[str]
) -> tuple[Network | None, Network | None]:
    """Vehicles are common enough to be learned alone. Other classes borrow from them."""
    vehicle = values[:, names.index("vehicle")] > 0
    return (
        _fit(values[vehicle], right[vehicle], names, (*unused, "vehicle", "company")),
        None if vehicle.all() else _fit(values, right, names, unused),
    )


def _outcomes(
    examples: Sequence[Example], runs: Sequence[Run], in_view: bool = False
) -> tuple[Array, Array]:
    """Return the inputs of every track that the labels can judge, and whether it was right."""
    known = [
        example.judged(run.boxes, run.matches) & (run.judged == in_view)
        for example, run in zip(examples, runs, strict=True)
    ]
    values = np.concatenate([run.inputs[rows] for run, rows in zip(runs, known, strict=True)])
    return values, np.concatenate(
        [run.matches[rows] >= 0 for run, rows in zip(runs, known, strict=True)]
    )


def _fit(
    values: Array, right: Array, names: Sequence[str], unused: Sequence[str]
) -> Network | None:
    if min(right.sum(), (~right).sum()) < MIN_ERRORS:
        return None
    vehicle = (values[:, names.index("vehicle")] > 0).astype(np.intp)
    weights = (np.bincount(vehicle, right, 2)[vehicle] + MIN_ERRORS) ** -_BALANCE
    used = [name for name in names if name not in unused]
    return fit_network(values, names, used, 1.0 * right, weights)


def _squared_errors(example: Example, run: Run, label: str, config: Config) -> list[Array]:
    """Return the squared Mahalanobis errors of reported positions and velocities."""
    rows = np.flatnonzero(
        (run.matches >= 0) & (run.boxes.labels == label) & (run.existence >= config.min_existence)
    )
    squares = []
    for block, (first, truth) in enumerate(((X, example.truth.boxes), (VX, example.velocities))):
        errors = run.means[rows, first : first + 2] - truth[run.matches[rows], :2]
        values = np.einsum(
            "ni,nij,nj->n", errors, np.linalg.inv(run.planar[rows, block].astype(float)), errors
        )
        squares.append(values[np.isfinite(values)])
    return squares


def _spread(
    examples: Sequence[Example], runs: Sequence[Run], label: str, config: Config, prior: Array
) -> Array:
    pairs = zip(
        *(
            _squared_errors(example, run, label, config)
            for example, run in zip(examples, runs, strict=True)
        ),
        strict=True,
    )
    squares = [np.concatenate(parts) for parts in pairs]
    if min(map(len, squares)) < MIN_MATCHES:
        return prior
    return np.sqrt([max(np.quantile(values, _COVERAGE) / _CHI_SQUARED, 0.01) for values in squares])
