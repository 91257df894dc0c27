"""Run the detector's kernels on a GPU, with shapes that depend on nothing in the data."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mmmot_ros.detection.machine import Machine

_THREADS, _MIN_BLOCKS = 32, 128  # Numba warns of fewer blocks


def _cuda() -> Any:
    return importlib.import_module("numba.cuda")  # slow, and not needed on a CPU


@functools.cache
def for_cuda(kernel: Callable[..., None]) -> Any:
    """Return a kernel as Numba compiles it for CUDA. It takes its arguments as one tuple."""
    cuda = _cuda()

    def thread(arguments: tuple[Any, ...]) -> None:
        kernel(cuda.grid(1), cuda.gridsize(1), *arguments)

    return cuda.jit(thread)


class Gpu(Machine):
    """Works on tensors, in torch's present stream, so that a CUDA graph can capture all of it."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        """Return a new tensor."""
        return torch.zeros(shape, dtype=getattr(torch, dtype), device=self._device)

    def run(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Launch a thread for each item."""
        cuda = _cuda()
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        shared = tuple(
            cuda.as_cuda_array(own, sync=False) if isinstance(own, Tensor) else own
            for own in arguments
        )
        for_cuda(kernel)[max(-(-count // _THREADS), _MIN_BLOCKS), _THREADS, stream](shared)

    def group(self, keys: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
        """Sort by keys. The last one that occurs repeats, up to the most that there could be."""
        ordered, order = keys.sort(stable=True)
        numbers = torch.arange(groups + 1, dtype=keys.dtype, device=self._device)
        starts = torch.searchsorted(ordered, numbers)
        ranks = (starts.diff() > 0).cumsum(0)
        wanted = numbers[1 : min(len(keys), groups) + 1]
        return order, starts, torch.searchsorted(ranks, torch.minimum(wanted, ranks[-1:]))
