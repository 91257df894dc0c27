"""Put our own kernels into a frozen network, for a CPU that works in float32."""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.networks import direct, winograd
from mmmot_ros.networks.jobs import JOB, worker
from mmmot_ros.networks.lanes import WIDTH

_LAST = torch.channels_last
_FEWEST_TILES = 24  # with fewer, reading Winograd's larger weights costs more than it saves
_SMALLEST_MAP = 16  # pixels; a smaller one leaves too much of its tile unused
# The job runs on torch's own threads. They spin between its calls, and would hold up any others.
_IN_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


class _Layer(nn.Module):
    def __init__(self, weights: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._outputs, self._inputs = weights.shape[:2]
        self._weights = _aligned(direct.packed_weights(weights.numpy()))
        self._bias = torch.zeros(self._outputs) if bias is None else bias.contiguous()
        worker(direct.work)  # so that no frame waits for the compiler

    def _run(
        self,
        work: Callable[[Any], None],
        tensors: Sequence[Tensor | None],
        sizes: Sequence[int],
        rest: Sequence[int],
    ) -> None:
        """Run a JOB of these fields."""
        assert _IN_PARALLEL
        addresses = (0 if own is None else own.data_ptr() for own in tensors)
        job = np.array((0, *addresses, *sizes, self._inputs, self._outputs, *rest), JOB)
        _IN_PARALLEL(worker(work), ctypes.c_void_p(job.ctypes.data), torch.get_num_threads(), 0)


class TiledLinear(_Layer):
    """A linear layer, with the ReLU that follows it if there is one."""

    def __init__(self, layer: nn.Linear, rectified: bool = False) -> None:
        super().__init__(layer.weight[..., None, None], layer.bias)
        self._rectified, self._source = rectified, np.zeros(1, np.int64)

    def forward(self, x: Tensor) -> Tensor:
        """Transform the last axis."""
        assert x.shape[-1] == self._inputs
        out = torch.empty((*x.shape[:-1], self._outputs), dtype=torch.float32)
        tensors = x.float().contiguous(), self._weights, self._bias, None, out
        rest = self._rectified, self._source.ctypes.data, 1, 1, self._inputs
        self._run(direct.work, tensors, (x.numel() // self._inputs, 1, 1), rest)
        return out


class Tiled(_Layer):
    """Gives the result of a convolution, if asked with something added and through a ReLU."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__(layer.weight, layer.bias)
        self._form = layer.kernel_size[0], layer.stride[0], int(layer.padding[0])
        self._transformed = None
        if self._form == (3, 1, 1) and self._inputs % WIDTH == 0:
            self._transformed = _aligned(winograd.transformed_weights(layer.weight.numpy()))
            worker(winograd.work)

    def forward(self, x: Tensor, added: Tensor | None = None, rectified: bool = False) -> Tensor:
        """Convolve (images, channels, height, width)."""
        images, inputs, height, width = x.shape
        assert inputs == self._inputs
        size, stride, padding = self._form
        tiles = images * -(-height // 4) * -(-width // 4)
        if self._transformed is None or tiles < _FEWEST_TILES or height * width < _SMALLEST_MAP:
            if by_rows := inputs < WIDTH:  # one pixel's channels make too short a loop
                x, padding = functional.pad(x, (padding,) * 4), 0
            sources = direct.sources(*x.shape[2:], size, stride, padding, by_rows)
            height, width, taps = sources.shape
            windows = sources.ctypes.data, height * width, taps, inputs * size * size // taps
            work, weights = direct.work, self._weights
        else:
            work, weights, windows = winograd.work, self._transformed, (0, 0, 0, 0)
        shape = images, self._outputs, height, width
        out = torch.empty(shape, dtype=torch.float32, memory_format=_LAST)
        added = None if added is None else _packed(added.expand(shape))
        tensors = _packed(x), weights, self._bias, added, out
        self._run(work, tensors, (images, *x.shape[2:]), (rectified, *windows))
        return out


def _aligned(weights: np.ndarray) -> Tensor:
    """Unlike NumPy, torch starts its memory on a cache line."""
    return torch.tensor(weights)


def _packed(tensor: Tensor) -> Tensor:
    return tensor.float().contiguous(memory_format=_LAST)


def _suits(layer: nn.Conv2d) -> bool:
    pairs = layer.kernel_size, layer.stride, layer.padding
    square = all(isinstance(own, tuple) and own[0] == own[1] for own in pairs)
    plain = (layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), 1, "zeros")
    return square and plain and layer.out_channels % WIDTH == 0


def tile_layers(network: nn.Module) -> None:
    """Replace the layers that gain from it. It needs a torch with OpenMP, as on Linux."""
    children = [own for own in network.named_children() if not isinstance(own[1], nn.Identity)]
    pairs = itertools.pairwise([*children, ("", None)]) if _IN_PARALLEL else ()
    for (name, child), (next_name, following) in pairs:
        if isinstance(child, nn.Conv2d) and _suits(child):
            setattr(network, name, Tiled(child))
        elif isinstance(child, nn.Linear) and child.out_features % WIDTH == 0:
            rectified = type(network) is nn.Sequential and isinstance(following, nn.ReLU)
            setattr(network, name, TiledLinear(child, rectified))
            if rectified:
                setattr(network, next_name, nn.Identity())
        elif child is not None:
            tile_layers(child)
