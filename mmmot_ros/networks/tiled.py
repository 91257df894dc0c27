"""Put Winograd's convolution into a frozen network, for a CPU that works in float32."""

import ctypes

import numpy as np
import torch
from torch import Tensor, nn

from mmmot_ros.networks.lanes import WIDTH
from mmmot_ros.networks.winograd import JOB, transformed_weights, worker

_LAST = torch.channels_last
_FEWEST_TILES = 24  # with fewer, reading the larger weights costs more than it saves
# The job runs on torch's own threads. They spin between its calls, and would hold up any others.
_IN_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


class Tiled(nn.Module):
    """Gives the result of a 3x3 layer, if asked with something added and through a ReLU."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer, self._worker = layer, worker()
        self._weights = torch.from_numpy(transformed_weights(layer.weight.numpy()))
        self._bias = torch.zeros(layer.out_channels) if layer.bias is None else layer.bias

    def forward(self, x: Tensor, added: Tensor | None = None, rectified: bool = False) -> Tensor:
        """Convolve (images, channels, height, width)."""
        images, inputs, height, width = x.shape
        if images * -(-height // 4) * -(-width // 4) < _FEWEST_TILES:
            out = self.layer(x) if added is None else self.layer(x).add_(added)
            return out.relu_() if rectified else out
        assert _IN_PARALLEL and inputs == self.layer.in_channels
        shape = images, len(self._bias), height, width
        x, out = _packed(x), torch.empty(shape, dtype=torch.float32, memory_format=_LAST)
        added = None if added is None else _packed(added.expand(shape))
        tensors = x, self._weights, self._bias, added, out
        addresses = (0 if own is None else own.data_ptr() for own in tensors)
        job = np.array((0, *addresses, images, height, width, inputs, shape[1], rectified), JOB)
        _IN_PARALLEL(self._worker, ctypes.c_void_p(job.ctypes.data), torch.get_num_threads(), 0)
        return out


def _packed(tensor: Tensor) -> Tensor:
    return tensor.float().contiguous(memory_format=_LAST)


def _suits(layer: nn.Conv2d) -> bool:
    form = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
    even = layer.in_channels % WIDTH == layer.out_channels % WIDTH == 0
    return even and form == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and layer.padding_mode == "zeros"


def tile_convolutions(network: nn.Module) -> None:
    """Replace the layers that gain from it. It needs a torch with OpenMP, as on Linux."""
    for name, child in network.named_children() if _IN_PARALLEL else ():
        if isinstance(child, nn.Conv2d) and _suits(child):
            setattr(network, name, Tiled(child))
        elif not isinstance(child, Tiled):
            tile_convolutions(child)
