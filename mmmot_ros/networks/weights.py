"""Model files. Loading a file never runs code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from mmmot_ros.errors import ModelError
from mmmot_ros.files import SHIPPED, replacing

FORMAT_VERSION = 2


def save_weights(network: nn.Module, kind: str, path: Path, notes: Mapping[str, str]) -> None:
    """Write a network in half precision. The file is replaced whole or not at all."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    with replacing(path) as partial:
        partial.write_bytes(
            save(tensors, {**notes, "kind": kind, "format_version": str(FORMAT_VERSION)})
        )


def model_path(kind: str, name: str | Path) -> Path:
    """Return a model's file. No name or `shipped` means ours, and `simulated` its free variant."""
    variant = {"": "", "shipped": "", "simulated": "_simulated"}.get(str(name))
    return Path(name) if variant is None else SHIPPED / f"{kind}{variant}.safetensors"


def earlier_model(kind: str, digest: str | None) -> Path | None:
    """Return the file of an earlier release that we ship for the weights of a digest, if any."""
    return next((file for file in SHIPPED.iterdir() if file.stem == f"{kind}_{digest}"), None)


class Stored(NamedTuple):
    """The contents of a model file."""

    path: Path
    version: int
    notes: dict[str, str]  # with a `digest` that tells these weights from any others
    tensors: dict[str, Tensor]


def read_weights(kind: str, name: str | Path) -> Stored:
    """Read the file that `model_path` gives."""
    path = model_path(kind, name)
    try:
        with safe_open(path, "pt") as file:
            notes: dict[str, str] = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot load the {kind} model {path}: {error}") from error
    if notes.get("kind") != kind:
        raise ModelError(f"{path} is not a {kind} model from `mmmot train {kind}`")
    version = notes.get("format_version", "")
    if version not in [str(known) for known in range(1, FORMAT_VERSION + 1)]:
        raise ModelError(
            f"{path} has format version {version}, but this release reads 1 to {FORMAT_VERSION}"
        )
    return Stored(path, int(version), notes | {"digest": digest_of(tensors)}, tensors)


def digest_of(tensors: Mapping[str, Tensor]) -> str:
    """Return a short name for exactly these values."""
    values = b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))
    return hashlib.sha256(values).hexdigest()[:16]


def fill_strictly(network: nn.Module, tensors: Mapping[str, Tensor], complaint: str) -> None:
    """Load tensors into a network, or name every key that is missing, extra or of another shape."""
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ModelError(f"{complaint}: {' '.join(str(error).split())}") from error
