"""Model files, and the device that networks run on. Loading a file never runs code."""

import hashlib
import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from mmmot_ros.arrays import Array
from mmmot_ros.errors import ConfigError, ModelError
from mmmot_ros.files import SHIPPED, replacing

FORMAT_VERSION = 2


class Device:
    """Where networks run, in the narrowest float type that is native there."""

    def __init__(self, name: str, threads: int = 0) -> None:
        if threads:
            torch.set_num_threads(threads)
        if name == "cuda" and not torch.cuda.is_available():
            cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
            raise ConfigError(
                f"device is cuda, but torch {torch.__version__} {cause}; use device=cpu or auto"
            )
        self.torch = torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
        if self.torch.type == "cuda":
            self.dtype = torch.float16
        else:
            native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
            self.dtype = torch.bfloat16 if native else torch.float32

    def __str__(self) -> str:
        return f"{self.torch.type} in {str(self.dtype).removeprefix('torch.')}"

    def put(self, array: Array) -> Tensor:
        """Return an array as a tensor on the device."""
        return torch.from_numpy(array).to(
            self.torch, self.dtype if array.dtype.kind == "f" else None
        )

    @staticmethod
    def get(tensor: Tensor) -> Array:
        """Return a tensor as a float32 array."""
        return tensor.float().cpu().numpy()

    def freeze(self, network: nn.Module) -> None:
        """Move a network here for inference, folding each normalisation into its layer."""
        network.eval().requires_grad_(False)
        for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
            for i, (layer, norm) in enumerate(itertools.pairwise(list(layers))):
                if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    layers[i], layers[i + 1] = fuse_conv_bn_eval(layer, norm), nn.Identity()
                elif isinstance(layer, nn.Linear) and isinstance(norm, nn.BatchNorm1d):
                    layers[i], layers[i + 1] = fuse_linear_bn_eval(layer, norm), nn.Identity()
        network.to(self.torch, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def padded(rows: Array, multiple: int) -> Array:
    """Repeat rows up to a round count, since each new shape makes the CPU compile a kernel."""
    return np.resize(rows, (max(-(-len(rows) // multiple), 1) * multiple, *rows.shape[1:]))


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


def load_weights(network: nn.Module, kind: str, path: str | Path) -> dict[str, str]:
    """Fill a network from the file that `model_path` gives.

    Returns the file's notes, with a `digest` that tells its weights from any others.
    """
    path = model_path(kind, path)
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
    current = getattr(network, "migrated", lambda same, _: same)(tensors, int(version))
    fill_strictly(network, current, f"{path} does not fit the {kind}")
    values = b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))
    return notes | {"digest": hashlib.sha256(values).hexdigest()[:16]}


def fill_strictly(network: nn.Module, tensors: Mapping[str, Tensor], complaint: str) -> None:
    """Load tensors into a network, or name every key that is missing, extra or of another shape."""
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ModelError(f"{complaint}: {' '.join(str(error).split())}") from error
