"""Run a stage on a GPU as CUDA graphs: one upload, one launch and one download."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from mmmot_ros.arrays import Array
from mmmot_ros.networks.stages import Stage

_ALIGNMENT = 256  # bytes


class Parcel:
    """Tensors of any types in one buffer, with its twin on the host, so one copy moves them all."""

    def __init__(self, examples: Sequence[Tensor], device: torch.device) -> None:
        sizes = (-(-example.nbytes // _ALIGNMENT) * _ALIGNMENT for example in examples)
        *starts, total = accumulate(sizes, initial=0)
        self._here = torch.empty(total, dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._there = torch.empty(total, dtype=torch.uint8, device=device)

        def parts(buffer: Tensor) -> list[Tensor]:
            return [
                buffer[start : start + example.nbytes].view(example.dtype).view(example.shape)
                for start, example in zip(starts, examples, strict=True)
            ]

        self.arrays = [part.numpy() for part in parts(self._here)]
        self.tensors = parts(self._there)

    def upload(self, arrays: Sequence[Array]) -> None:
        """Start to copy arrays into `tensors`."""
        for own, array in zip(self.arrays, arrays, strict=True):
            own[...] = array
        self._there.copy_(self._here, non_blocking=True)

    def download(self) -> list[Array]:
        """Wait for the device, and return copies of `tensors`."""
        self._here.copy_(self._there)
        return [array.copy() for array in self.arrays]


class _Graph:
    """A stage at one size."""

    def __init__(self, stage: Stage, arrays: Sequence[Array], pool: Any) -> None:
        device = torch.device("cuda")
        self._sent = Parcel([torch.from_numpy(array) for array in arrays], device)
        self._sent.upload(arrays)
        # cuDNN, cuBLAS and Numba set themselves up on first use, which must not be captured.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):
                outputs = stage.network(*self._sent.tensors)
        torch.cuda.synchronize()
        self._received = Parcel(outputs, device)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, pool, capture_error_mode="thread_local"):
            outputs = stage.network(*self._sent.tensors)
            for own, output in zip(self._received.tensors, outputs, strict=True):
                own.copy_(output)

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        self._sent.upload(arrays)
        self._graph.replay()
        return self._received.download()


class Graphs:
    """Captures a stage at each of its usual sizes beforehand, so that no frame waits for that."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._graphs: dict[tuple[tuple[int, ...], ...], _Graph] = {}
        # The graphs run one at a time and keep nothing outside their parcels, so they share memory.
        self._pool = torch.cuda.graph_pool_handle()
        for arrays in reversed(stage.examples()):
            self(*arrays)

    @torch.inference_mode()
    def __call__(self, *arrays: Array) -> list[Array]:
        """Return the stage's outputs."""
        inputs = self._stage.padded(arrays, doubling=True)
        shapes = tuple(array.shape for array in inputs)
        if shapes not in self._graphs:
            self._graphs[shapes] = _Graph(self._stage, inputs, self._pool)
        return self._graphs[shapes](inputs)
