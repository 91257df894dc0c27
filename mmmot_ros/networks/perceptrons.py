"""Run small perceptrons on arrays. On a few dozen rows, torch spends its time on dispatching."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from mmmot_ros.arrays import Array, compiled_loosely

_Network = TypeVar("_Network", bound=nn.Module)


def library_of(values: Any) -> Any:
    """Return NumPy or torch, for code that takes arrays as well as tensors."""
    return np if isinstance(values, np.ndarray) else torch


def on_arrays(network: _Network) -> _Network:
    """Return a twin for inference, whose layers take and give float32 arrays."""
    twin = copy.copy(network)
    for name, child in network.named_children():
        plain = isinstance(child, nn.Sequential | nn.Linear)
        vars(twin)[name] = _perceptron(child) if plain else on_arrays(child)
    for name, weight in network.named_parameters(recurse=False):
        vars(twin)[name] = weight.detach().numpy()
    return twin


def _perceptron(network: nn.Module) -> Callable[[Array], Array]:
    steps: list[list[Any]] = []
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.LayerNorm):
            weight = layer.weight.detach().numpy()
            bias = (
                np.zeros(len(weight), np.float32)
                if layer.bias is None
                else layer.bias.detach().numpy()
            )
            step = _linear if isinstance(layer, nn.Linear) else _normalised
            steps.append([step, weight, bias, getattr(layer, "eps", -np.inf)])
        elif isinstance(layer, nn.ReLU):
            steps[-1][-1] = 0.0
        elif not isinstance(layer, nn.Sequential | nn.Dropout):
            raise TypeError(f"{layer} cannot run on arrays")

    def run(rows: Array) -> Array:
        rows = np.ascontiguousarray(rows, np.float32)
        for step, weight, bias, constant in steps:
            rows = step(rows, weight, bias, constant)
        return rows

    return run


@compiled_loosely
def _linear(rows: Array, weight: Array, bias: Array, least: float) -> Array:
    """Return nothing below `least`. Four rows share each weight that is loaded."""
    result = np.empty((len(rows) + 3, len(weight)), np.float32)
    for n in range(0, len(rows), 4):
        last = len(rows) - 1
        second, third, fourth = min(n + 1, last), min(n + 2, last), min(n + 3, last)
        for j in range(len(weight)):
            a = b = c = d = bias[j]
            for i in range(weight.shape[1]):
                a += rows[n, i] * weight[j, i]
                b += rows[second, i] * weight[j, i]
                c += rows[third, i] * weight[j, i]
                d += rows[fourth, i] * weight[j, i]
            for k, value in enumerate((a, b, c, d)):
                result[n + k, j] = least if value < least else value
    return result[: len(rows)]


@compiled_loosely
def _normalised(rows: Array, weight: Array, bias: Array, eps: float) -> Array:
    result, width = np.empty_like(rows), rows.shape[1]
    for n in range(len(rows)):
        total = squares = np.float32(0)
        for i in range(width):
            total += rows[n, i]
        mean = np.float32(total / width)
        for i in range(width):
            squares += (rows[n, i] - mean) * (rows[n, i] - mean)
        scale = np.float32((squares / width + eps) ** -0.5)
        for i in range(width):
            result[n, i] = (rows[n, i] - mean) * scale * weight[i] + bias[i]
    return result
