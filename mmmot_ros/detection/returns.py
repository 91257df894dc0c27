"""Pick a cloud's real returns, however its driver marks the missing ones."""

from typing import NamedTuple

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.machine import Buffer, Machine


class Returns(NamedTuple):
    """A cloud, and which of its points were measured."""

    points: Buffer  # (N, 3) float32
    rows: Buffer
    total: Buffer  # (1,) of those rows

    def most_samples(self, wanted: int) -> int:
        """Return the largest count that `sampling` could give."""
        return min(len(self.rows), 3 * wanted)


def find_returns(machine: Machine, points: Buffer) -> Returns:
    """Look through (N, 3) float32 points."""
    flags = machine.zeros((len(points),), "uint8")
    machine.run(_mark_returns, len(points), points, flags)
    return Returns(points, *machine.select(flags))


@compiled
def is_return(x: float, y: float, z: float) -> bool:
    """Say whether a point was measured. Drivers write missing returns as NaN or as zeros."""
    size = abs(x) + abs(y) + abs(z)
    return (size > 0) & (size < 1e9)


@compiled
def _mark_returns(first: int, step: int, points: Array, flags: Array) -> None:
    for n in range(first, len(points), step):
        flags[n] = is_return(points[n, 0], points[n, 1], points[n, 2])


@compiled
def sampling(total: Array, wanted: int) -> tuple[int, int]:
    """Return how many returns to take, at least `wanted` of them, and how far apart."""
    # An odd step passes through every beam of a LiDAR that has a power of two of them.
    apart = max((total[0] // wanted - 1) | 1, 1)
    return (total[0] + apart - 1) // apart, apart
