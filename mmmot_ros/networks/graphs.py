"""Run a stage on a GPU as CUDA graphs: one upload, one launch and one download."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmmot_ros.arrays import Array
from mmmot_ros.networks.stages import Stage

_ALIGNMENT = 256  # bytes


class Parcel:
    """Tensors of any types in one buffer on a device, so that one copy moves them all."""

    def __init__(self, examples: Sequence[Tensor], device: torch.device) -> None:
        sizes = (-(-example.nbytes // _ALIGNMENT) * _ALIGNMENT for example in examples)
        *starts, total = accumulate(sizes, initial=0)
        self._buffer = torch.empty(total, dtype=torch.uint8, device=device)
        self.tensors = [
            self._buffer[start : start + own.nbytes].view(own.dtype).view(own.shape)
            for start, own in zip(starts, examples, strict=True)
        ]
        self._layout = [
            (tuple(own.shape), torch.empty(0, dtype=own.dtype).numpy().dtype, start)
            for start, own in zip(starts, examples, strict=True)
        ]

    def on_host(self) -> tuple[Tensor, list[Array]]:
        """Return a new twin of the buffer, from torch's cache of pinned memory, and its arrays."""
        twin = torch.empty(len(self._buffer), dtype=torch.uint8, pin_memory=self._buffer.is_cuda)
        memory = twin.numpy()
        return twin, [np.ndarray(shape, kind, memory, start) for shape, kind, start in self._layout]

    def upload(self, twin: Tensor) -> None:
        """Start to copy a twin into `tensors`."""
        self._buffer.copy_(twin, non_blocking=True)

    def download(self) -> list[Array]:
        """Wait for the device, and return copies of `tensors`."""
        twin, arrays = self.on_host()
        twin.copy_(self._buffer)
        return arrays


class _Graph:
    """A stage at one size."""

    def __init__(self, stage: Stage, arrays: Sequence[Array], pool: Any) -> None:
        device, self._ports = torch.device("cuda"), stage.inputs
        self._sent = Parcel([torch.from_numpy(array) for array in arrays], device)
        self._twin, self._staged = self._sent.on_host()
        self._send(arrays)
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

    def _send(self, arrays: Sequence[Array]) -> None:
        for port, target, array in zip(self._ports, self._staged, arrays, strict=True):
            port.fill(target, array)
        self._sent.upload(self._twin)

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        self._send(arrays)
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
        ports = zip(self._stage.inputs, arrays, strict=True)
        shapes = tuple(port.shape_for(array, doubling=True) for port, array in ports)
        if shapes not in self._graphs:
            inputs = self._stage.padded(arrays, doubling=True)
            self._graphs[shapes] = _Graph(self._stage, inputs, self._pool)
        return self._graphs[shapes](arrays)
