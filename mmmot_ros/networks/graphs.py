"""Run a stage on a GPU as CUDA graphs: one launch for all of its kernels."""

from collections.abc import Sequence

import torch

from mmmot_ros.arrays import Array
from mmmot_ros.networks.stages import Stage


class _Graph:
    """A stage at one size, with fixed buffers on the host and on the device."""

    def __init__(self, stage: Stage, arrays: Sequence[Array]) -> None:
        self._sent = [torch.from_numpy(array).pin_memory() for array in arrays]
        self._inputs = [tensor.cuda() for tensor in self._sent]
        # cuDNN and cuBLAS set themselves up on first use, which must not be captured.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):
                stage.network(*self._inputs)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._outputs = stage.network(*self._inputs)
        self._received = [
            torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
            for tensor in self._outputs
        ]

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        for array, sent, tensor in zip(arrays, self._sent, self._inputs, strict=True):
            sent.numpy()[...] = array
            tensor.copy_(sent, non_blocking=True)
        self._graph.replay()
        for received, tensor in zip(self._received, self._outputs, strict=True):
            received.copy_(tensor, non_blocking=True)
        torch.cuda.current_stream().synchronize()
        return [received.numpy().copy() for received in self._received]


class Graphs:
    """Captures a stage at each of its sizes beforehand, so that no frame waits for that."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._graphs: dict[tuple[tuple[int, ...], ...], _Graph] = {}
        for arrays in stage.examples():
            self(*arrays)

    @torch.inference_mode()
    def __call__(self, *arrays: Array) -> list[Array]:
        """Return the stage's outputs."""
        inputs = self._stage.padded(arrays, doubling=True)
        shapes = tuple(array.shape for array in inputs)
        if shapes not in self._graphs:
            self._graphs[shapes] = _Graph(self._stage, inputs)
        return self._graphs[shapes](inputs)
