"""Find in each square tile of a cloud the point that is likeliest to lie on the ground."""

import numpy as np

from mmmot_ros.arrays import Array, compiled

TILE = 2.0  # m
_LAYER, _LAYERS = 0.15, 32  # m; how many are counted above a tile's lowest point
_MIN_FILL = 0.3  # of a tile's fullest layer
_OVERHEAD = 1.3  # m above the LiDAR
_BARE_LAYERS, _BARE_POINTS = 3, 3


@compiled
def lowest_points(points: Array, tiles: int) -> tuple[Array, Array]:
    """Return each tile's lowest point that is no reflection, and whether nothing stands on it.

    Wet roads and polished floors mirror some rays, whose returns seem to lie under the ground.
    They are far sparser than what they show, so a tile's thinly filled layers are passed over.
    Layers overhead set no standard for that, since a ceiling may be fuller than the floor.
    """
    floors, fills, firsts = _layers(points, tiles)
    occupied = np.flatnonzero(floors < np.inf)
    lowest, bare = np.empty((len(occupied), 3)), np.empty(len(occupied), np.bool_)
    for k, tile in enumerate(occupied):
        own, beneath = fills[tile], max(int((_OVERHEAD - floors[tile]) / _LAYER), 1)
        least, layer = _MIN_FILL * own[:beneath].max(), 0
        while own[layer] < least:
            layer += 1
        for axis in range(3):
            lowest[k, axis] = points[firsts[tile, layer], axis]
        top = layer + _BARE_LAYERS
        bare[k] = own[layer:top].sum() >= _BARE_POINTS and own[top:].sum() == 0
    return lowest, bare


@compiled
def _layers(points: Array, tiles: int) -> tuple[Array, Array, Array]:
    """Return each tile's least height and, by layer above that, its count and its lowest point."""
    homes = np.full(len(points), -1)
    floors, reach = np.full(tiles * tiles, np.inf), tiles * TILE / 2 - 1e-3
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        if abs(x) < reach and abs(y) < reach and abs(z) < reach:
            homes[n] = int(y / TILE + tiles / 2) * tiles + int(x / TILE + tiles / 2)
            floors[homes[n]] = min(floors[homes[n]], z)
    fills = np.zeros((tiles * tiles, _LAYERS), np.int32)
    firsts = np.empty_like(fills)
    for n, tile in enumerate(homes):
        z = points[n, 2]
        layer = int((z - floors[tile]) * (1 / _LAYER)) if tile >= 0 else _LAYERS
        if layer < _LAYERS:
            if not fills[tile, layer] or z < points[firsts[tile, layer], 2]:
                firsts[tile, layer] = n
            fills[tile, layer] += 1
    return floors, fills, firsts
