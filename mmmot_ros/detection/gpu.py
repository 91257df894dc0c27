"""Run the detector's kernels on a GPU, with shapes that depend on nothing in the data."""

import functools
import importlib
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmmot_ros.arrays import Array, cached
from mmmot_ros.detection.machine import Machine

_THREADS = 64  # in a block
_BODY: Any = None
_CUDA: Any = None


def _cuda() -> Any:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 needs it; NumPy 2.5 dropped it
    return importlib.import_module("numba.cuda")  # slow, and not needed on a CPU


@functools.cache
def _atomics() -> dict[str, Any]:
    cuda = _cuda()
    return {
        "add_to": cuda.jit(lambda a, i, value: cuda.atomic.add(a, i, value), device=True),
        "raise_to": cuda.jit(lambda a, i, value: cuda.atomic.max(a, i, value), device=True),
    }


def _thread(arguments: tuple[Any, ...]) -> None:
    _BODY(_CUDA.grid(1), _CUDA.gridsize(1), *arguments)


@functools.cache
def for_cuda(kernel: Any) -> Any:
    """Return a kernel as Numba compiles it for CUDA. It takes its arguments as one tuple."""
    cuda, source = _cuda(), kernel.py_func
    body = cuda.jit(FunctionType(source.__code__, source.__globals__ | _atomics()), device=True)
    # Numba cannot cache a closure over compiled code, so these come as globals.
    thread = FunctionType(_thread.__code__, globals() | {"_BODY": body, "_CUDA": cuda})
    thread.__qualname__ = f"{source.__module__}.{source.__name__}"  # names the cache's file
    return cached(cuda.jit, thread)


@functools.cache  # never dropped, since CUDA graphs go on reading them
def _constant(make: Callable[[int], Array], size: int, device: torch.device) -> Tensor:
    return torch.from_numpy(make(size)).to(device)


class Gpu(Machine):
    """Works on tensors, in torch's present stream, so that a CUDA graph can capture all of it."""

    lanes = 64

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def zeros(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        """Return a new tensor."""
        return torch.zeros(shape, dtype=getattr(torch, dtype), device=self._device)

    def constant(self, make: Callable[[int], Array], size: int) -> Tensor:
        """Return a tensor that is uploaded once."""
        return _constant(make, size, self._device)

    def run(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        """Launch a thread for each item."""
        cuda = _cuda()
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        shared = tuple(
            cuda.as_cuda_array(own, sync=False) if isinstance(own, Tensor) else own
            for own in arguments
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Grid size")  # some kernels have few items
            for_cuda(kernel)[-(-count // _THREADS), _THREADS, stream](shared)

    def select(self, flags: Tensor) -> tuple[Tensor, Tensor]:
        """Return as many rows as there are flags."""
        ranks = flags.cumsum(0)
        numbers = torch.arange(len(flags), device=self._device)
        return torch.searchsorted(ranks, numbers, right=True), ranks[-1:]

    def group(self, keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
        """Sort by keys. The rows that do not matter come last."""
        ordered, order = keys.sort(stable=True)
        numbers = torch.arange(groups + 1, dtype=keys.dtype, device=self._device)
        return order, torch.searchsorted(ordered, numbers)
