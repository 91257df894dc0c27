"""Our own kernels for a CPU without bfloat16, against torch's."""

import contextlib
import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mmmot_ros import Config, Pipeline
from mmmot_ros.detection.network import load_detector
from mmmot_ros.detection.point_sets import DistinctPointSets
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.networks.device import Device, fold_normalisation
from mmmot_ros.networks.tiled import Tiled, TiledLinear, tile_layers

channels, sides = st.sampled_from([16, 48, 80]), st.integers(1, 41)


@contextlib.contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("form", [(3, 1, 1), (3, 2, 1), (1, 2, 0), (7, 2, 3), (2, 1, 2)])
@given(st.integers(0, 14), st.sampled_from([3, 16, 21, 48]), channels, sides, sides, st.data())
def test_any_convolution_on_any_count_of_threads(
    form, images, inputs, outputs, rows, columns, data
):
    bias, adding, rectified, last = (data.draw(st.booleans()) for _ in range(4))
    torch.manual_seed(0)
    layer = nn.Conv2d(inputs, outputs, *form, bias=bias).requires_grad_(False)
    x = torch.randn(images, inputs, rows, columns)
    x = x.contiguous(memory_format=torch.channels_last) if last else x
    expected = layer(x)
    added = torch.randn(expected.shape)
    expected += added * adding
    with threads(data.draw(st.integers(1, 3))):
        found = Tiled(layer)(x, added if adding else None, rectified)
    torch.testing.assert_close(found, expected.relu() if rectified else expected, atol=1e-4, rtol=0)


@given(st.integers(1, 3), st.integers(1, 150), st.integers(0, 30), st.integers(1, 3))
def test_single_values_in_an_empty_map_are_all_noticed(images, side, spots, count):
    torch.manual_seed(side + spots)
    layer = nn.Conv2d(32, 16, 3, padding=1).requires_grad_(False)
    x, added = torch.randn(32, 1, 1).repeat(images, 1, 30, side), torch.randn(images, 16, 30, side)
    x.view(-1)[torch.randint(x.numel(), (spots,))] = 9
    with threads(count):
        torch.testing.assert_close(Tiled(layer)(x, added), layer(x) + added, atol=1e-4, rtol=0)


@given(st.integers(0, 500), st.integers(1, 100), channels, st.booleans(), st.integers(1, 3))
def test_any_linear_layer_on_any_count_of_threads(rows, inputs, outputs, rectified, count):
    torch.manual_seed(0)
    layer, x = nn.Linear(inputs, outputs).requires_grad_(False), torch.randn(inputs, rows, 2)
    x = x.permute(2, 1, 0)
    with threads(count):
        found = TiledLinear(layer, rectified)(x)
    torch.testing.assert_close(found, layer(x).relu() if rectified else layer(x), atol=1e-4, rtol=0)


def test_only_the_layers_that_it_can_do_are_replaced_and_only_once():
    odd = {"stride": (1, 2)}, {"groups": 2}, {"dilation": 2}, {"padding_mode": "reflect"}, {}
    layers = [nn.Conv2d(32, 32, 3, padding=1, **own) for own in odd]
    layers += [nn.Conv2d(32, 32, 3, padding="same"), nn.Conv2d(32, 8, 3), nn.Linear(26, 16)]
    layers += [nn.Identity(), nn.ReLU(), nn.Linear(16, 16), nn.Tanh(), nn.ReLU(), nn.Linear(16, 5)]
    plain = nn.Sequential(*layers).requires_grad_(False)
    network, x = copy.deepcopy(plain), torch.randn(1, 32, 60, 60)
    tile_layers(network)
    tile_layers(network)
    ours = [n for n, own in enumerate(network) if isinstance(own, Tiled | TiledLinear)]
    assert ours == [4, 7, 10]
    torch.testing.assert_close(network(x), plain(x), atol=1e-4, rtol=0)


def test_leaving_out_repeated_points_changes_no_verdict():
    torch.manual_seed(0)
    plain = load_detector("")[0].refine.eval().requires_grad_(False)
    network, counts = copy.deepcopy(plain), torch.tensor([1, 1, 2, 7, 33, 63, 64])
    fold_normalisation(network)
    tile_layers(network)
    picks = torch.arange(64) * counts[:, None] // 64
    points, context = torch.randn(7, 64, 6)[torch.arange(7)[:, None], picks], torch.randn(7, 8)
    points[:2] = 0  # as in two empty boxes
    assert len(DistinctPointSets(points).rows) == counts.sum()
    torch.testing.assert_close(network(points, context), plain(points, context), atol=1e-3, rtol=0)


@pytest.mark.parametrize("eager", [False, True])
def test_it_serves_a_cpu_without_bfloat16_unless_eager(monkeypatch, eager):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False, raising=False)
    network = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1))
    Device(Config(device="cpu", eager=eager)).freeze(network)
    assert isinstance(network[0], Tiled) != eager


def test_the_pipeline_finds_the_same_boxes_with_it(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False, raising=False)
    frame, _ = practice_frames(with_boxes=False)
    (tiled, _), (plain, _) = (
        Pipeline(Config(device="cpu", eager=eager)).detect(frame) for eager in (False, True)
    )
    assert len(plain) >= 8
    np.testing.assert_allclose(tiled.boxes, plain.boxes, atol=1e-3)
    np.testing.assert_allclose(tiled.scores, plain.scores, atol=1e-3)
