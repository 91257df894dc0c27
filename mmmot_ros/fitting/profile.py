"""Fit a whole profile: noise, then the models of existence, then the spread of covariances."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.fitting.classifier import fit_network
from mmmot_ros.fitting.examples import Example
from mmmot_ros.fitting.runs import Run, run_offline, run_tracker
from mmmot_ros.fitting.statistics import MIN_MATCHES, fit_class
from mmmot_ros.objects import our_label
from mmmot_ros.tracking.profile import Network, Profile
from mmmot_ros.tracking.records import HINDSIGHT_INPUTS, INPUTS, VX, X

_ROUNDS = 2  # existence sways matching, which changes what the model is asked
_MIN_ERRORS = 200  # examples each of right and wrong tracks, below which the prior's model stays
_BALANCE = 0.25  # how far people are weighed up against the more common vehicles
_COVERAGE, _CHI_SQUARED = 0.94, 5.991  # the share to hold, and the 95% ellipse


def fit_profile(examples: Sequence[Example], config: Config, prior: Profile) -> Profile:
    """Return a profile for the examples' detector. Where they say too little, `prior` stays."""
    profile = replace(prior, classes={**prior.classes, **fit_classes(examples, prior)})
    return fit_judgement(examples, config, profile)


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
        # Vehicles are common enough to be learned alone. Other classes borrow from them.
        vehicle = values[:, INPUTS.index("vehicle")] > 0
        of_vehicles = _fit(values[vehicle], right[vehicle], INPUTS, (*unused, "vehicle", "company"))
        profile = replace(
            profile,
            vehicle_existence=of_vehicles or profile.vehicle_existence,
            existence=(not vehicle.all() and _fit(values, right, INPUTS, unused))
            or profile.existence,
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


def _outcomes(examples: Sequence[Example], runs: Sequence[Run]) -> tuple[Array, Array]:
    """Return the inputs of every track that the labels can judge, and whether it was right."""
    known = [
        example.judged(run.boxes, run.matches) for example, run in zip(examples, runs, strict=True)
    ]
    values = np.concatenate([run.inputs[rows] for run, rows in zip(runs, known, strict=True)])
    return values, np.concatenate(
        [run.matches[rows] >= 0 for run, rows in zip(runs, known, strict=True)]
    )


def _fit(
    values: Array, right: Array, names: Sequence[str], unused: Sequence[str]
) -> Network | None:
    if min(right.sum(), (~right).sum()) < _MIN_ERRORS:
        return None
    vehicle = (values[:, names.index("vehicle")] > 0).astype(np.intp)
    weights = (np.bincount(vehicle, right, 2)[vehicle] + _MIN_ERRORS) ** -_BALANCE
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
