"""Profiles: what the tracker knows about one detector, as a versioned text file."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmmot_ros.arrays import Array
from mmmot_ros.errors import ModelError
from mmmot_ros.files import SHIPPED, replacing
from mmmot_ros.tracking.existence import evaluate_rows
from mmmot_ros.tracking.images.records import (
    IMAGE_INPUTS,
    LURKING_INPUTS,
    NOISE,
    PAIR_INPUTS,
    PLACE_INPUTS,
)
from mmmot_ros.tracking.inputs import (
    CAMERA_HINDSIGHT_INPUTS,
    CAMERA_INPUTS,
    HINDSIGHT_INPUTS,
    INPUTS,
)
from mmmot_ros.tracking.records import CLASS

FORMAT_VERSION = 3  # 2 lacks `image_places` and some inputs, and 1 all optional parts
CLASS_FIELDS = {name: CLASS[name].shape for name in (CLASS.names or ())[:-2]}
_NOISE_FIELDS = {name: NOISE[name].shape for name in NOISE.names or ()}
_NETWORKS = {"vehicle_existence": INPUTS, "existence": INPUTS, "hindsight": HINDSIGHT_INPUTS}
#: Where a file lacks one of these, the general profile's stands in.
_OPTIONAL_NETWORKS = {
    "camera_vehicle_existence": CAMERA_INPUTS,
    "camera_existence": CAMERA_INPUTS,
    "camera_hindsight": CAMERA_HINDSIGHT_INPUTS,
    "image_matching": PAIR_INPUTS,
    "image_existence": IMAGE_INPUTS,
    "image_places": PLACE_INPUTS,
    "image_lurking": LURKING_INPUTS,
}
_GENERAL = SHIPPED / "general.yaml"
_POSITIVE = ("error", "initial_rate", "spread")


@dataclass(frozen=True)
class Network:
    """A classifier with one hidden layer of rectified units, over named inputs."""

    inputs: tuple[str, ...]
    limits: Array  # (inputs, 2): values are clipped to the range seen in training
    weights: Array  # (inputs + 1, units); the last row holds the biases
    output: Array  # (units + 1,); the last value is the bias

    def packed(self, names: Sequence[str]) -> Array:
        """Return one array for compiled code, which passes all of `names` in order.

        It has a row of weights and two limits for each name, a row of biases, and the output row.
        """
        units = self.weights.shape[1]
        packed = np.zeros((len(names) + 2, units + 2))
        rows = [names.index(name) for name in self.inputs]
        packed[[*rows, len(names)], :units] = self.weights
        packed[rows, units:] = self.limits
        packed[-1, : units + 1] = self.output
        return packed

    def logits(self, values: Array, names: Sequence[str]) -> Array:
        """Return the logits of rows that hold all of `names`."""
        return evaluate_rows(np.ascontiguousarray(values), self.packed(names))


@dataclass(frozen=True)
class Profile:
    """Noise and score calibration by class, and the models that decide which tracks are real."""

    classes: Mapping[str, Mapping[str, Array]]
    vehicle_existence: Network
    existence: Network  # of every other class
    hindsight: Network  # of any class, knowing each track's future
    # The same three, for tracks in the view of a camera detector.
    camera_vehicle_existence: Network
    camera_existence: Network
    camera_hindsight: Network
    # For tracking in an image.
    image_noise: Mapping[str, Array]
    image_matching: Network
    image_existence: Network
    image_places: Network
    image_lurking: Network
    #: The classes that the camera detector is known to find, before it has named any.
    camera_labels: tuple[str, ...] = ()

    def of(self, label: str) -> Mapping[str, Array]:
        """Return a class's entry, or else that of `unknown`."""
        return self.classes.get(label, self.classes["unknown"])

    def save(self, path: Path) -> None:
        """Write the profile. The file is replaced whole or not at all."""
        content = {
            "format_version": FORMAT_VERSION,
            "classes": {
                label: {name: _rounded(entry[name]) for name in CLASS_FIELDS}
                for label, entry in self.classes.items()
            },
        }
        if self.camera_labels:
            content["camera_labels"] = list(self.camera_labels)
        if path == _GENERAL or self.image_noise is not _general().image_noise:
            content["image_noise"] = {name: _rounded(own) for name, own in self.image_noise.items()}
        for name in _NETWORKS | _OPTIONAL_NETWORKS:
            network = getattr(self, name)
            if (
                name in _OPTIONAL_NETWORKS
                and path != _GENERAL
                and network is getattr(_general(), name)
            ):
                continue
            arrays = {
                key: _rounded(getattr(network, key)) for key in ("limits", "weights", "output")
            }
            content[name] = {"inputs": list(network.inputs), **arrays}
        with replacing(path) as partial:
            partial.write_text(
                yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=400),
                "utf-8",
            )

    @staticmethod
    def load(path: str | Path = "") -> "Profile":
        """Read a profile. No path means the general one, and `builtin` that of our detector."""
        if str(path) == "builtin":
            return _builtin()
        return _read(Path(path)) if path else _general()


def _builtin() -> Profile:
    general = _general()
    known = yaml.safe_load((SHIPPED / "builtin.yaml").read_bytes())
    own = {
        label: _entry(label, {**general.of(label), **known[label]}, CLASS_FIELDS) for label in known
    }
    return replace(general, classes={**general.classes, **own})


@functools.cache
def _general() -> Profile:
    return _read(_GENERAL)


def _rounded(values: Array) -> Any:
    return np.vectorize(lambda value: float(f"{value:.5g}"))(values).tolist()


def _read(path: Path) -> Profile:
    try:
        content = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except OSError as error:
        raise ModelError(f"cannot read the profile {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise ModelError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict) or "format_version" not in content:
        raise ModelError(f"{path} is not a profile from `mmmot fit`: it has no format_version")
    if content["format_version"] not in range(1, FORMAT_VERSION + 1):
        version = content["format_version"]
        raise ModelError(
            f"{path} has format version {version}, but this release reads up to {FORMAT_VERSION}"
        )
    try:
        classes = {
            str(label): _entry(str(label), entry, CLASS_FIELDS)
            for label, entry in content["classes"].items()
        }
        if "unknown" not in classes:  # it stands in for every class that has no entry
            raise KeyError("unknown")
        networks: dict[str, Any] = {
            name: _network(content[name], known)
            if name in content or name in _NETWORKS or path == _GENERAL
            else getattr(_general(), name)
            for name, known in (_NETWORKS | _OPTIONAL_NETWORKS).items()
        }
        labels = tuple(map(str, content.get("camera_labels", ())))
        own = "image_noise" in content or path == _GENERAL
        noise = _entry("image_noise", content["image_noise"], _NOISE_FIELDS) if own else None
        return Profile(
            classes, **networks, image_noise=noise or _general().image_noise, camera_labels=labels
        )
    except KeyError as error:
        raise ModelError(f"the profile {path} has no {error} entry") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise ModelError(f"the profile {path} is damaged: {error}") from error


def _array(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(values, float)
    if array.shape != shape or not (np.abs(array) < 1e6).all():
        raise ValueError(f"{name} must hold {' x '.join(map(str, shape))} finite numbers")
    return array


def _entry(
    label: str, entry: Mapping[str, Any], fields: Mapping[str, tuple[int, ...]]
) -> dict[str, Array]:
    arrays = {name: _array(f"{label}.{name}", entry[name], shape) for name, shape in fields.items()}
    for name, values in arrays.items():
        if name in _POSITIVE and values.min() <= 0:
            raise ValueError(f"{label}.{name} must be above 0")
        if name in ("size_correlation", "error_slope") and np.abs(values).max() >= 1:
            raise ValueError(f"{label}.{name} must lie between -1 and 1")
    return arrays


def _network(entry: Mapping[str, Any], known: Sequence[str]) -> Network:
    inputs = tuple(entry["inputs"])
    units = len(entry["output"]) - 1
    for name in inputs:
        if name not in known:
            raise ValueError(f"there is no input {name!r}")
    return Network(
        inputs,
        _array("limits", entry["limits"], (len(inputs), 2)),
        _array("weights", entry["weights"], (len(inputs) + 1, units)),
        _array("output", entry["output"], (units + 1,)),
    )
