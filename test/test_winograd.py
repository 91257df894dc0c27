"""The float32 convolution of CPUs without bfloat16 gives torch's results."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mmmot_ros import Config, Pipeline
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.tiled import Tiled, tile_convolutions

channels, sides = st.sampled_from([16, 48, 80]), st.integers(1, 41)


@given(st.integers(0, 30), channels, channels, sides, sides, st.integers(1, 3), st.data())
def test_any_shape_on_any_count_of_threads(images, inputs, outputs, height, width, threads, data):
    bias, adding, rectified, last = (data.draw(st.booleans()) for _ in range(4))
    torch.manual_seed(0)
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias).requires_grad_(False)
    x, added = (torch.randn(images, count, height, width) for count in (inputs, outputs))
    x = x.contiguous(memory_format=torch.channels_last) if last else x
    expected, before = layer(x) + added * adding, torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        found = Tiled(layer)(x, added if adding else None, rectified)
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(found, expected.relu() if rectified else expected, atol=1e-4, rtol=0)


def test_only_the_layers_that_it_can_do_are_replaced_and_only_once():
    odd = {"stride": 2}, {"groups": 2}, {"dilation": 2}, {"padding_mode": "reflect"}, {}
    layers = [nn.Conv2d(32, 32, 3, padding=1, **own) for own in odd]
    plain = nn.Sequential(*layers, nn.Conv2d(32, 32, 3), nn.Conv2d(32, 8, 3, padding=1))
    network, x = copy.deepcopy(plain.requires_grad_(False)), torch.randn(1, 32, 60, 60)
    tile_convolutions(network)
    tile_convolutions(network)
    assert [name for name, own in network.named_modules() if isinstance(own, Tiled)] == ["4"]
    torch.testing.assert_close(network(x), plain(x), atol=1e-4, rtol=0)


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
