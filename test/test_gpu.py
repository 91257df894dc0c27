"""Everything that needs a GPU. It needs no ROS, bag, simulator or real data."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.commands import mmmot
from support.scenes import share_found

from mmmot_ros import Config, Pipeline
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.detection.stages import detector_stages
from mmmot_ros.fusion.images import ImageNetwork, image_stage
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.graphs import Graphs

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def all_stages():
    images = (image_stage(ImageNetwork(), whole, "") for whole in (False, True))
    return [*detector_stages(Config()), *images]


def test_no_stage_reads_values_or_leaves_its_device():
    """Either would break a CUDA graph. Tensors on the meta device have no values to read."""
    for stage in all_stages():
        network = stage.network.eval().to("meta", torch.float16)
        inputs = [torch.from_numpy(array).to("meta") for array in stage.examples()[-1]]
        outputs = network(*inputs)
        assert len(outputs) == len(stage.outputs)
        assert all(out.is_meta and out.dtype in (torch.float32, torch.int64) for out in outputs)


def test_every_count_of_rows_is_padded_to_a_prepared_size():
    for stage in all_stages():
        prepared = {tuple(map(np.shape, arrays)) for arrays in stage.examples()}
        most = max(port.most for port in stage.inputs)
        for count in (0, 1, 17, most // 3, most):
            arrays = [
                np.resize(port.example, (count, *port.example.shape[1:]))
                if port.most
                else port.example
                for port in stage.inputs
            ]
            assert tuple(map(np.shape, stage.padded(arrays, doubling=True))) in prepared


@needs_gpu
@torch.inference_mode()
def test_a_replayed_graph_gives_what_its_network_gives():
    rng, stage = np.random.default_rng(0), detector_stages(Config())[1]
    Device(Config(device="cuda")).freeze(stage.network)
    graphs = Graphs(stage)
    for count in (5, 100, 7):
        arrays = [rng.random((count, *port.example.shape[1:]), np.float32) for port in stage.inputs]
        eager = stage.network(*(torch.from_numpy(array).cuda() for array in arrays))
        for replayed, expected in zip(graphs(*arrays), eager, strict=True):
            np.testing.assert_allclose(replayed[:count], expected.cpu(), atol=0.05)


@needs_gpu
@pytest.mark.parametrize("device", ["torch", "cuda", "tensorrt"])
def test_the_gpu_finds_what_the_cpu_finds(device, tmp_path):
    config = Config(device="cuda")
    if device != "torch":
        runtime = pytest.importorskip("onnxruntime")
        if not any(name.lower().startswith(device) for name in runtime.get_available_providers()):
            pytest.skip(f"ONNX Runtime has no {device}")
        mmmot("export", "--out", tmp_path)
        config = Config(device=device, onnx=tmp_path)
    on_cpu, on_gpu = Pipeline(Config(device="cpu")), Pipeline(config)
    for number, frame in enumerate(practice_frames(with_boxes=False) * 3):
        frame = replace(frame, stamp=number / 10, points=frame.points[:: 1 + number % 2])
        on_cpu.process(frame), on_gpu.process(frame)
        ours, theirs = on_cpu.detections, on_gpu.detections
        assert (ours.scores > 0.1).sum() >= 5
        assert share_found(ours.boxes[ours.scores > 0.1], theirs.boxes, 0.3) > 0.85
