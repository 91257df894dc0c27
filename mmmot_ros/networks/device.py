"""The device that networks run on."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.errors import ConfigError
from mmmot_ros.networks.graphs import Graphs
from mmmot_ros.networks.onnx import exported_run
from mmmot_ros.networks.stages import Run, Stage
from mmmot_ros.networks.tiled import tile_layers


class Device:
    """Where networks run, in the narrowest float type that is native there."""

    def __init__(self, config: Config) -> None:
        self._config = config
        name = "cpu" if config.onnx else config.device  # ONNX Runtime finds its own device
        if config.threads:
            self.use_threads(config.threads)
        if name == "tensorrt":
            raise ConfigError(
                "device is tensorrt, which needs `onnx`: a folder from `mmmot export`"
            )
        if name == "cuda" and not torch.cuda.is_available():
            cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
            raise ConfigError(
                f"device is cuda, but torch {torch.__version__} {cause}; use device=cpu or auto"
            )
        self.torch = torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
        #: Whether stages run as CUDA graphs.
        self.captures = self.torch.type == "cuda" and not config.eager
        if config.eager:
            self.dtype = torch.float32
        elif self.torch.type == "cuda":
            self.dtype = torch.float16
        else:
            native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
            self.dtype = torch.bfloat16 if native else torch.float32
        #: Whether our own kernels run the layers.
        self.tiles = self.dtype == torch.float32 and not config.eager

    def __str__(self) -> str:
        if self._config.onnx:
            return f"ONNX Runtime ({self._config.device})"
        return f"{self.torch.type} in {str(self.dtype).removeprefix('torch.')}"

    def spare_threads(self) -> int:
        """Return the CPU threads that several callers may share; 0 if they must take turns."""
        return torch.get_num_threads() * (self.torch.type == "cpu" and not self._config.onnx)

    @staticmethod
    def use_threads(count: int) -> None:
        """Set how many threads work on the calling thread's networks."""
        torch.set_num_threads(count)

    def put(self, array: Array) -> Tensor:
        """Return an array as a tensor on the device."""
        return torch.from_numpy(array).to(
            self.torch, self.dtype if array.dtype.kind == "f" else None
        )

    @staticmethod
    def get(tensor: Tensor) -> Array:
        """Return a tensor as a float32 array."""
        return tensor.float().cpu().numpy()

    def mixed_precision(self) -> torch.autocast:
        """Return the context in which to train here."""
        return torch.autocast(self.torch.type, torch.bfloat16, self.dtype != torch.float32)

    def freeze(self, network: nn.Module) -> None:
        """Move a network here for inference."""
        fold_normalisation(network)
        network.to(self.torch, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.tiles:
            tile_layers(network)

    def prepare(self, stage: Stage) -> Run:
        """Return a function that runs a stage here. The stage's network is frozen for that."""
        if self._config.onnx:
            return exported_run(
                stage, Path(self._config.onnx), self._config.device, self._config.threads
            )
        self.freeze(stage.network)
        if self.captures:
            return Graphs(stage)

        @torch.inference_mode()
        def run(*arrays: Array) -> Sequence[Array]:
            inputs = stage.padded(arrays, doubling=False)
            outputs = stage.network(*(torch.from_numpy(array).to(self.torch) for array in inputs))
            return [tensor.cpu().numpy() for tensor in outputs]

        return run


def fold_normalisation(network: nn.Module) -> None:
    """Fix a network for inference, with each batch normalisation folded into its layer."""
    network.eval().requires_grad_(False)
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for i, (layer, norm) in enumerate(itertools.pairwise(list(layers))):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                layers[i] = fuse_conv_bn_eval(layer, norm)
                layers[i + 1] = nn.Identity()
            elif isinstance(layer, nn.Linear) and isinstance(norm, nn.BatchNorm1d):
                layers[i] = fuse_linear_bn_eval(layer, norm)
                layers[i + 1] = nn.Identity()
