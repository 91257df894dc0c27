"""Find in each square tile of a cloud the point that is likeliest to lie on the ground."""

from typing import NamedTuple

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.detection.machine import Buffer, Machine, add_to, raise_to
from mmmot_ros.detection.returns import Returns, sampling
from mmmot_ros.geometry.poses import turn_point

TILE = 2.0  # m
#: What a tile holds: no point, points with or without something standing on the lowest, or points
#: of which even the lowest may be off the ground, as when a sparse LiDAR draws stripes on a car.
EMPTY, COVERED, BARE, AFLOAT = range(4)
_ENOUGH_POINTS, _SAMPLE_BITS = 100_000, 19  # the bits that number up to three times as many
_TICKS = 10_000  # of depth in a metre
_LAYER, _LAYERS = 1500, 32  # ticks; how many are counted above a tile's lowest point
_MIN_FILL = 0.3  # of a tile's fullest layer
_OVERHEAD = 1.3  # m above the LiDAR
_BARE_LAYERS, _BARE_POINTS = 3, 3


class Tiles(NamedTuple):
    """A square of tiles around the sensor, row by row."""

    side: int
    lowest: Buffer  # (side * side, 3) in the mount's axes
    kinds: Buffer  # (side * side,)


def find_tiles(machine: Machine, returns: Returns, mount: Buffer, side: int) -> Tiles:
    """Return each tile's lowest point that is no reflection.

    Wet roads and polished floors mirror some rays, whose returns seem to lie under the ground.
    They are far sparser than what they show, so a tile's thinly filled layers are passed over.
    Layers overhead set no standard for that, since a ceiling may be fuller than the floor.
    """
    most, count = returns.most_samples(_ENOUGH_POINTS), side * side
    samples, floors = machine.zeros((most, 2), "int32"), machine.zeros((count,), "int32")
    machine.run(_find_floors, most, *returns, mount, side, samples, floors)
    layers = machine.zeros((count, _LAYERS, 2), "int32")
    machine.run(_fill_layers, most, samples, floors, layers)
    tiles = Tiles(side, machine.zeros((count, 3), "float64"), machine.zeros((count,), "uint8"))
    machine.run(_choose_layers, count, *returns, mount, floors, layers, *tiles)
    return tiles


@compiled
def _find_floors(
    first: int,
    step: int,
    points: Array,
    rows: Array,
    total: Array,
    mount: Array,
    side: int,
    samples: Array,
    floors: Array,
) -> None:
    """Note each sample's tile and depth, and each tile's greatest depth. A depth of 0 is none."""
    (count, apart), reach = sampling(total, _ENOUGH_POINTS), side * TILE / 2 - 1e-3
    for k in range(first, count, step):
        n = rows[k * apart]
        x, y, z = turn_point(mount, points[n, 0], points[n, 1], points[n, 2])
        if max(abs(x), abs(y), abs(z)) < reach:
            tile = int(y / TILE + side / 2) * side + int(x / TILE + side / 2)
            samples[k, 0], samples[k, 1] = tile, int((side * TILE - z) * _TICKS)
            raise_to(floors, tile, samples[k, 1])


@compiled
def _fill_layers(first: int, step: int, samples: Array, floors: Array, layers: Array) -> None:
    """Note each layer's count and lowest sample. One maximum keeps the depth and the number."""
    for k in range(first, len(samples), step):
        tile, depth = samples[k, 0], samples[k, 1]
        above = floors[tile] - depth
        if depth and above < _LAYERS * _LAYER:
            layer = above // _LAYER
            add_to(layers, (tile, layer, 0), 1)
            raise_to(layers, (tile, layer, 1), (_LAYER * (layer + 1) - above) << _SAMPLE_BITS | k)


@compiled
def _choose_layers(
    first: int,
    step: int,
    points: Array,
    rows: Array,
    total: Array,
    mount: Array,
    floors: Array,
    layers: Array,
    side: int,
    lowest: Array,
    kinds: Array,
) -> None:
    apart = sampling(total, _ENOUGH_POINTS)[1]
    for tile in range(first, len(floors), step):
        if not floors[tile]:
            continue
        beneath = (floors[tile] - int((side * TILE - _OVERHEAD) * _TICKS)) // _LAYER
        fullest = chosen = low = high = 0
        for layer in range(min(max(beneath, 1), _LAYERS)):
            fullest = max(fullest, layers[tile, layer, 0])
        while layers[tile, chosen, 0] < _MIN_FILL * fullest:
            chosen += 1
        for layer in range(chosen, _LAYERS):
            low += layers[tile, layer, 0] * (layer < chosen + _BARE_LAYERS)
            high += layers[tile, layer, 0] * (layer >= chosen + _BARE_LAYERS)
        kinds[tile] = BARE if low >= _BARE_POINTS and not high else COVERED
        if high and low == layers[tile, chosen, 0]:
            kinds[tile] = AFLOAT
        n = rows[(layers[tile, chosen, 1] & ((1 << _SAMPLE_BITS) - 1)) * apart]
        point = turn_point(mount, points[n, 0], points[n, 1], points[n, 2])
        lowest[tile, 0], lowest[tile, 1], lowest[tile, 2] = point
