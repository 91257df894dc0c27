"""A stage is one network call from arrays to arrays, whose shapes depend on nothing in the data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from mmmot_ros.arrays import Array

#: Runs a stage. Floats come back as float32.
Run = Callable[..., Sequence[Array]]
_USUAL_STEPS = 20


class Port(NamedTuple):
    """One input of a stage."""

    name: str
    example: Array  # its length is the step in which inputs are padded
    most: int = 0  # rows that are prepared for; 0 if the shape is fixed
    blank: bool = False  # whether it is padded with zeros, and not with its own rows

    def shape_for(self, array: Array, doubling: bool) -> tuple[int, ...]:
        """Return an input's shape with a round count of rows."""
        rows = _rounded(len(array), len(self.example), doubling) if self.most else len(array)
        return rows, *array.shape[1:]

    def fill(self, target: Array, array: Array) -> Array:
        """Copy an input into a longer array, pad it, and return that."""
        target[: len(array)] = array
        if rest := target[len(array) :].size:
            padding = target.reshape(-1)[-rest:]
            padding[:] = 0 if self.blank else np.resize(array.reshape(-1)[:rest], rest)
        return target

    def padded(self, array: Array, doubling: bool) -> Array:
        """Return an input with a round count of rows."""
        if not self.most:
            return array
        return self.fill(np.empty(self.shape_for(array, doubling), array.dtype), array)


class Stage(NamedTuple):
    """A network, with all that padding, capturing and exporting it need to know."""

    name: str
    network: nn.Module
    inputs: tuple[Port, ...]
    outputs: tuple[str, ...]
    digest: str  # tells its weights and settings from any others

    def padded(self, arrays: Sequence[Array], doubling: bool) -> list[Array]:
        """Add rows up to a round count, since each new shape needs its own kernels."""
        return [port.padded(own, doubling) for own, port in zip(arrays, self.inputs, strict=True)]

    def examples(self) -> list[list[Array]]:
        """Return inputs of every size that doubling can give, smallest first."""
        doublings = max(_doublings(port.most, len(port.example)) for port in self.inputs)
        return [
            [
                padded(port.example, len(port.example) << n) if port.most else port.example
                for port in self.inputs
            ]
            for n in range(doublings + 1)
        ]

    def rehearse(self, run: Run) -> None:
        """Run every usual size, since a CPU makes kernels for each on its first use."""
        for steps in range(1, _USUAL_STEPS + 1):
            run(
                *(
                    padded(port.example, min(steps * len(port.example), port.most))
                    if port.most
                    else port.example
                    for port in self.inputs
                )
            )


def _doublings(count: int, step: int) -> int:
    return max(-(-count // step) - 1, 0).bit_length()


def _rounded(count: int, step: int, doubling: bool) -> int:
    return step * (1 << _doublings(count, step) if doubling else max(-(-count // step), 1))


def padded(rows: Array, step: int, doubling: bool = False) -> Array:
    """Repeat rows up to a multiple of a step or, with `doubling`, to the step times 1, 2, 4..."""
    return np.resize(rows, (_rounded(len(rows), step, doubling), *rows.shape[1:]))
