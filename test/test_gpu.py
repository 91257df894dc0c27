"""The GPU path: what can be checked without a GPU, and the rest on one. It needs no ROS or data."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from support.commands import mmmot
from support.scenes import share_found

from mmmot_ros import Config, Pipeline
from mmmot_ros.detection.gpu import Gpu, for_cuda
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.detection.search import Search, WholeSearch, open_search, whole_stage
from mmmot_ros.detection.stages import MAX_PEAKS, detector_stages
from mmmot_ros.fusion.images import ImageNetwork, image_stage
from mmmot_ros.fusion.regions import find_regions
from mmmot_ros.geometry.poses import pose_from
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.graphs import Graphs, Parcel

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
NEAR, GRID = Config(device="cpu", eager=True, detection_range=32.0), (-32.0, -32.0, 160)
MOUNT = pose_from(np.array([0, 0, 1.7]), np.array([0.01, 0.02, 0.1, 1]))


def all_stages():
    images = (image_stage(ImageNetwork(), whole, "") for whole in (False, True))
    return [*detector_stages(NEAR), whole_stage(detector_stages(NEAR), GRID), *images]


def clouds():
    (frame, _), rng = practice_frames(with_boxes=False), np.random.default_rng(0)
    points = frame.coordinates()
    faulty = np.resize(points, (40_000, 3)) + rng.normal(0, 0.02, (40_000, 3)).astype("f4")
    faulty[::7, 0], faulty[::11, 1], faulty[::13], faulty[::17] = np.nan, -np.inf, 0, 1e30
    return [points, faulty, points[:0]]


@pytest.fixture
def launches(monkeypatch):
    """Let the CPU play a GPU's threads, in random order. Lists the kernels and their arguments."""
    launched, rng = [], np.random.default_rng(0)

    def run(_, kernel, count, *arguments):
        arrays = tuple(own.numpy() if torch.is_tensor(own) else own for own in arguments)
        launched.append((kernel, arrays))
        for first in rng.permutation(37):
            kernel(first, 37, *arrays)

    monkeypatch.setattr(Gpu, "run", run)
    return launched


def whole_search_on_the_cpu():
    return WholeSearch(Device(NEAR).prepare(whole_stage(detector_stages(NEAR), GRID)))


def beside_the_cpus(search, tolerance):
    """Yield each cloud's candidates with those of the CPU's search, and compare the features."""
    reference = Search(detector_stages(NEAR), GRID, Device(NEAR))
    spots = np.random.default_rng(0).uniform(-8, 40, (MAX_PEAKS, 3))
    for points in clouds():
        (ground, ours), (expected, theirs) = (
            own.candidates(points, MOUNT) for own in (search, reference)
        )
        for part, wanted in zip(ground, expected, strict=True):
            np.testing.assert_allclose(part, wanted, atol=1e-4)
        assert len(theirs.peaks) >= 8 * (len(points) > 0)
        yield ours, theirs
        features = (own.features(points, MOUNT, spots) for own in (search, reference))
        np.testing.assert_allclose(*features, atol=tolerance, rtol=tolerance)


def test_the_static_search_finds_what_the_cpus_finds(launches):
    for ours, theirs in beside_the_cpus(whole_search_on_the_cpu(), 1e-3):
        for part, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(part, expected, atol=1e-3)
    assert launches


def test_every_kernel_compiles_for_a_gpu(launches, monkeypatch):
    pytest.importorskip("numba_cuda")
    monkeypatch.delattr(np, "row_stack", raising=False)  # as in NumPy 2.5
    from numba import cuda

    orin, points = SimpleNamespace(compute_capability=(8, 7)), clouds()[0]
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: orin)
    whole_search_on_the_cpu().candidates(points, MOUNT)
    for kernel, arguments in dict(launches).items():
        signature = (numba.typeof(arguments),)
        ptx, _ = cuda.compile_ptx(for_cuda(kernel).py_func, signature, cc=(8, 7))
        assert ".entry" in ptx and re.search(r"(st|atom)\.global", ptx)
        assert ".extern .func" not in ptx  # such as Numba's allocator, which a GPU lacks


def test_a_gpu_that_numba_cannot_use_still_runs_the_networks(monkeypatch, caplog):
    def prepare(stage):
        if stage.name == "search":
            raise OSError("libnvvm.so: cannot open shared object file")

    device = Device(NEAR)
    monkeypatch.setattr(device, "captures", True)
    monkeypatch.setattr(device, "prepare", prepare)
    assert isinstance(open_search(detector_stages(NEAR), GRID, device), Search)
    assert "libnvvm.so" in caplog.text and "numba-cuda" in caplog.text


def test_a_parcel_carries_arrays_of_any_type_and_size():
    rng, device = np.random.default_rng(0), Device(Config()).torch
    kinds = ((5, 3), "u1"), ((7,), "f8"), ((33, 2, 3), "f4"), ((3, 3), "i8")
    arrays = [rng.uniform(0, 99, shape).astype(kind) for shape, kind in kinds]
    parcel = Parcel([torch.from_numpy(array) for array in arrays], device)
    twin, staged = parcel.on_host()
    for target, array in zip(staged, arrays, strict=True):
        target[...] = array
    parcel.upload(twin)
    for tensor in parcel.tensors:
        tensor += 1
    received = parcel.download()
    parcel.upload(twin)
    parcel.download()
    for array, own in zip(arrays, received, strict=True):
        np.testing.assert_array_equal(own, array + 1)


def test_no_stage_reads_values_or_leaves_its_device(monkeypatch):
    """Either would break a CUDA graph. Tensors on the meta device have no values to read."""
    monkeypatch.setattr(Gpu, "run", lambda *_: None)
    for stage in all_stages():
        network = stage.network.eval().to("meta", torch.float16)
        inputs = [torch.from_numpy(array).to("meta") for array in stage.examples()[-1]]
        outputs = network(*inputs)
        assert len(outputs) == len(stage.outputs)
        for name, out in zip(stage.outputs, outputs, strict=True):
            double = name in ("from_sensor", "proposals", "mirrors")
            assert out.is_meta
            assert out.dtype in ((torch.float64,) if double else (torch.float32, torch.int64))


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
def test_the_search_runs_whole_on_a_gpu():
    pytest.importorskip("numba_cuda")
    device = Device(NEAR.updated({"device": "cuda", "eager": False}))
    search = WholeSearch(device.prepare(whole_stage(detector_stages(NEAR), GRID)))
    for ours, theirs in beside_the_cpus(search, 0.1):
        strong = theirs.proposals[theirs.first_logits > -2]
        assert not len(strong) or share_found(strong, ours.proposals, 0.3) > 0.85


@pytest.mark.parametrize("device", ["torch", "cuda", "tensorrt"])
def test_each_device_finds_what_the_cpu_finds_in_float32(device, tmp_path):
    config = Config()
    if device != "torch":
        runtime = pytest.importorskip("onnxruntime")
        if not any(name.lower().startswith(device) for name in runtime.get_available_providers()):
            pytest.skip(f"ONNX Runtime has no {device}")
        mmmot("export", "--out", tmp_path)
        config = Config(device=device, onnx=tmp_path)
    reference, tested = Pipeline(Config(device="cpu", eager=True)), Pipeline(config)
    for number, frame in enumerate(practice_frames(with_boxes=False) * 3):
        frame = replace(frame, stamp=number / 10, points=frame.points[:: 1 + number % 2])
        wanted, found = (own.perception.detect(frame).detections for own in (reference, tested))
        best = np.argsort(-wanted.scores)[:8]
        apart = np.linalg.norm(wanted.boxes[best, None, :3] - found.boxes[:, :3], axis=2)
        assert len(best) == 8 and (apart.min(1) < 0.3).mean() > 0.85
        assert np.median(np.abs(wanted.scores[best] - found.scores[apart.argmin(1)])) < 0.03
        regions = find_regions(frame.cameras, wanted, np.eye(4))
        features = (
            own.perception.fusion.describer(frame.cameras, regions) for own in (tested, reference)
        )
        assert len(regions.rows) >= 8
        np.testing.assert_allclose(*features, atol=0.1, rtol=0.05)
